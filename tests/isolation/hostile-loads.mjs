// The loads with which a tenant, an app or a user tries to exhaust each resource of the server. The
// test of isolation and the benchmark both run them.
//
// A load has a `name`, the `boundaries` across which it can be applied, and a function
// `prepare(context)`. The context has the properties of the platform, the hostile `user`, and
// `getRandomInteger(minimum, maximum)`. `prepare` verifies that the load's request works on an idle
// server, and returns:
//
//   workerCount   how many requests the hostile users have in progress, in total
//   sendRequest   sends one request, given an `AbortSignal`, and returns whether it was accepted
//   start, stop   optional functions that run before the first request and after the last

import assert from "node:assert/strict";
import { once, setMaxListeners } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import { expectFailure, expectSuccess } from "../sandbox/apps.mjs";
import { encodeLeb128 } from "../sandbox/wasm.mjs";
import {
  LEGACY_VERSION,
  getAppPath,
  packApp,
  runWasmpane,
  sendHttpRequest,
} from "../support/index.mjs";
import { BOUNDARIES } from "./hostile-platform.mjs";
import { KIB, MIB } from "./hostile-settings.mjs";

/** Longer than `limits.time`, so such a call holds its resources until it is cancelled. */
const HOUR_MS = 3_600_000;
/** The mean delay after a rejection. It keeps this process from saturating a core. */
const REJECTION_DELAY_MS = 1000;
/** The statuses with which the server rejects a well-formed request that exceeds a limit. */
const REJECTION_STATUSES = [403, 413, 422, 429, 503];
/** The errors of a connection that the server has closed, which it may do to a hostile client. */
const DISCONNECTION_CODES = ["ECONNRESET", "EPIPE"];

/** Returns a function that generates integers in an inclusive range, with the MINSTD generator. */
export function createRandomGenerator(seed) {
  const modulus = 2 ** 31 - 1;
  let state = (seed % (modulus - 1)) + 1;
  return (minimum, maximum) => {
    state = (state * 48_271) % modulus;
    return minimum + (state % (Math.floor(maximum) - minimum + 1));
  };
}

/** Returns whether `response` is a success. Throws unless it is that or a rejection. */
function isAccepted(response) {
  if (REJECTION_STATUSES.includes(response.status)) return false;
  assert.ok(response.status < 300, `HTTP ${response.status}: ${response.text}`);
  return true;
}

/** Calls the tool `name`, and returns whether the call succeeded. */
async function tryCall({ client }, name, args, signal) {
  const message = client.buildRequest("tools/call", { name, arguments: args });
  const response = await client.post(message, { signal });
  signal.throwIfAborted();
  if (!isAccepted(response)) return false;
  // The body is incomplete if the server has disconnected the client.
  return response.text.includes('"result":') && !response.text.includes('"isError":true');
}

/** Uploads `wasm` as the app `appName`, and returns whether it was deployed. */
async function tryUpload(admin, appName, wasm, signal) {
  const url = `${admin.origin}/t/${admin.name}/apps/${appName}`;
  const request = { method: "PUT", headers: admin.headers, body: wasm, signal };
  return isAccepted(await sendHttpRequest(url, request));
}

/** Packs an app that compiles in milliseconds and has one resource at `uri`. Returns its bytes. */
async function packSmallApp(uri) {
  const resources = [{ uri, name: "page", file: "page.html" }];
  return readFileSync(await packApp("small", { resources }, { "page.html": "<p>Small</p>" }));
}

const STRESS_COMPONENT = readFileSync(getAppPath("stress"));
export const SMALL_COMPONENT = await packSmallApp("ui://small/page");
/** It is rejected only after it has been compiled, because its placeholder has no value. */
const INVALID_COMPONENT = await packSmallApp("ui://small/${missing}");

let uniqueComponentCount = 0;

/** Returns `component` with a new digest, padded by a custom section of `paddingBytes`. */
export function createUniqueComponent(component, paddingBytes = 0) {
  const name = Buffer.from(`padding-${uniqueComponentCount++}`);
  const sectionHeader = [0, ...encodeLeb128(1 + name.length + paddingBytes), name.length];
  const padding = Buffer.alloc(paddingBytes, "x");
  return Buffer.concat([component, Buffer.from(sectionHeader), name, padding]);
}

/** Sets how many tools the app `appName` generates, and the size of their descriptions. */
function configureTools(admin, appName, toolCount, descriptionBytes) {
  const settings = { tool_count: String(toolCount), description_bytes: String(descriptionBytes) };
  return admin.callAdminApi("PUT", `apps/${appName}/config`, { settings });
}

/** Returns the number of concurrent calls that exceeds every limit on them. */
function getExcessiveCallCount(settings) {
  return Math.ceil(1.25 * settings["server.concurrency"]);
}

const MEMORY_LOAD = {
  name: "calls that hold memory",
  boundaries: BOUNDARIES,
  async prepare({ user, settings, getRandomInteger }) {
    const maximumBytes = 0.85 * settings["limits.memory"];
    await expectSuccess(user.client.call("hold_memory", { size_bytes: MIB, ms: 0 }));
    return {
      // They request twice `server.memory`. The small ones take what the large ones leave.
      workerCount: Math.ceil((4 * settings["server.memory"]) / maximumBytes),
      sendRequest(signal) {
        const args = { size_bytes: getRandomInteger(0, maximumBytes), ms: HOUR_MS };
        return tryCall(user, "hold_memory", args, signal);
      },
    };
  },
};

const SLEEP_LOAD = {
  name: "calls that sleep",
  boundaries: BOUNDARIES,
  async prepare({ user, settings }) {
    await expectSuccess(user.client.call("hold_memory", { size_bytes: 0, ms: 1 }));
    return {
      workerCount: getExcessiveCallCount(settings),
      sendRequest: (signal) => tryCall(user, "hold_memory", { size_bytes: 0, ms: HOUR_MS }, signal),
    };
  },
};

const UPSTREAM_LOAD = {
  name: "calls that wait for an upstream",
  boundaries: BOUNDARIES,
  async prepare({ user, settings, upstream }) {
    await expectSuccess(user.client.call("fetch", { url: `${upstream.origin}/1` }));
    return {
      workerCount: getExcessiveCallCount(settings),
      sendRequest: (signal) =>
        tryCall(user, "fetch", { url: `${upstream.origin}/${HOUR_MS}` }, signal),
    };
  },
};

const CPU_LOAD = {
  name: "calls that spin",
  boundaries: BOUNDARIES,
  async prepare({ user }) {
    await expectSuccess(user.client.call("spin", { iteration_count: 1 }));
    return {
      workerCount: 48,
      sendRequest: (signal) => tryCall(user, "spin", { iteration_count: 1e15 }, signal),
    };
  },
};

const REQUEST_RATE_LOAD = {
  name: "a flood of small calls",
  boundaries: BOUNDARIES,
  async prepare({ user }) {
    await expectSuccess(user.client.call("echo", { text: "flood" }));
    return {
      workerCount: 16,
      sendRequest: (signal) => tryCall(user, "echo", { text: "flood" }, signal),
    };
  },
};

const REDACTION_LOAD = {
  name: "large errors with a large secret",
  boundaries: BOUNDARIES,
  async prepare({ user, settings }) {
    // 63 kB in 7,000 lines. The host redacts each line of a secret separately.
    const secret = Array.from({ length: 7000 }, (_, index) => `xxx${10_000 + index}`).join("\n");
    await user.admin.callAdminApi("PUT", `apps/${user.appName}/secrets/token`, secret);
    assert.equal(await expectFailure(user.client.call("generate_error", { size_bytes: 1 })), "x");
    const args = { size_bytes: settings["limits.memory"] / 64 };
    return {
      workerCount: 4,
      async sendRequest(signal) {
        const params = { name: "generate_error", arguments: args };
        const message = user.client.buildRequest("tools/call", params);
        const response = await user.client.post(message, { signal });
        return isAccepted(response) && response.text.length > args.size_bytes;
      },
    };
  },
};

const VALIDATION_LOAD = {
  name: "arguments that are expensive to validate",
  boundaries: BOUNDARIES,
  async prepare({ user, settings }) {
    await expectFailure(user.client.call("validate_unique", { items: [[1], [1]] }));
    await expectSuccess(user.client.call("validate_unique", { items: [[1], [2]] }));
    // An item has at most 9 bytes of JSON.
    const items = Array.from({ length: settings["limits.request"] / 10 }, (_, index) => [index]);
    const params = { name: "validate_unique", arguments: { items } };
    const body = JSON.stringify(user.client.buildRequest("tools/call", params));
    const headers = { "mcp-method": "tools/call", "mcp-name": params.name };
    return {
      workerCount: 12,
      async sendRequest(signal) {
        const response = await user.client.post(body, { headers, signal });
        return isAccepted(response) && !response.text.includes('"isError":true');
      },
    };
  },
};

const MANIFEST_LOAD = {
  name: "apps with large manifests",
  boundaries: ["tenant", "app"],
  async prepare({ user, settings }) {
    const { admin } = user;
    const descriptionBytes = 32 * KIB;
    const manifestBytes = Math.min(settings["limits.reply"], settings["limits.memory"] / 4);
    const toolCount = Math.floor((0.9 * manifestBytes) / descriptionBytes);
    const appNames = Array.from({ length: 8 }, (_, index) => `${user.appName}-large-${index}`);
    for (const appName of appNames) {
      await configureTools(admin, appName, toolCount, descriptionBytes);
    }
    assert.ok(await tryUpload(admin, appNames[0], STRESS_COMPONENT));
    let requestCount = 0;
    return {
      workerCount: 2,
      async sendRequest(signal) {
        const appName = appNames[++requestCount % appNames.length];
        if (!(await tryUpload(admin, appName, STRESS_COMPONENT, signal))) return false;
        const { client } = user.withApp(appName);
        return isAccepted(await client.post(client.buildRequest("tools/list"), { signal }));
      },
    };
  },
};

const DESCRIBE_LOAD = {
  name: "changes to a manifest with many tools",
  boundaries: BOUNDARIES,
  async prepare({ user, settings, wellBehavedUser }) {
    // A hostile user of the well-behaved user's app cannot change its settings.
    const isSharedApp = user.client.url === wellBehavedUser.client.url;
    const caller = isSharedApp ? user : user.withApp(`${user.appName}-changing`);
    if (!isSharedApp) {
      const toolCount = Math.floor(settings["limits.memory"] / (50 * KIB));
      await configureTools(user.admin, caller.appName, toolCount, 100);
      await user.admin.deployApp(caller.appName, getAppPath("stress"));
    }
    await expectSuccess(caller.client.call("announce_change"));
    return {
      workerCount: 2,
      sendRequest: (signal) => tryCall(caller, "announce_change", {}, signal),
    };
  },
};

export const STORAGE_LOAD = {
  name: "writes that fill the storage",
  boundaries: BOUNDARIES,
  async prepare({ user, settings, getRandomInteger }) {
    await expectSuccess(user.client.call("store_value", { key: "first", size_bytes: 1 }));
    return {
      workerCount: 8,
      sendRequest(signal) {
        // Sizes of every magnitude leave no gap, and reused keys keep the writes going when the
        // storage is full.
        const sizeBytes = (settings["limits.storage"] / 8) >> getRandomInteger(0, 16);
        const args = { key: `key-${getRandomInteger(0, 255)}`, size_bytes: sizeBytes };
        return tryCall(user, "store_value", args, signal);
      },
    };
  },
};

export const UPLOAD_LOAD = {
  name: "large uploads",
  boundaries: ["tenant"],
  async prepare({ user, settings, getRandomInteger }) {
    const { admin } = user;
    const paddingBytes = settings["limits.component"] - 64 * KIB;
    assert.equal(await tryUpload(admin, "uploaded-0", INVALID_COMPONENT), false);
    assert.equal(await tryUpload(admin, "uploaded-0", SMALL_COMPONENT), true);
    return {
      workerCount: 2,
      sendRequest(signal) {
        const component = getRandomInteger(0, 3) === 0 ? INVALID_COMPONENT : SMALL_COMPONENT;
        const appName = `uploaded-${getRandomInteger(0, 2)}`;
        return tryUpload(admin, appName, createUniqueComponent(component, paddingBytes), signal);
      },
    };
  },
};

const COMPILER_LOAD = {
  name: "uploads that occupy the compilers",
  boundaries: ["tenant"],
  prepare: ({ user }) => ({
    workerCount: 8,
    sendRequest: (signal) =>
      tryUpload(user.admin, "compiled", createUniqueComponent(STRESS_COMPONENT), signal),
  }),
};

const IMPORT_LOAD = {
  name: "a data import",
  boundaries: ["tenant"],
  prepare({ user, settings, platform }) {
    const entryCount = settings["limits.storage"] / 128;
    const encodeEntry = (_, index) => `{"key":"${index}","text":"imported"}\n`;
    const input = Array.from({ length: entryCount }, encodeEntry).join("");
    const target = [user.appName, "--tenant", user.admin.name, ...platform.storeArgs];
    return {
      workerCount: 1,
      async sendRequest(signal) {
        await runWasmpane(["data", "import", ...target], { input, signal });
        return true;
      },
    };
  },
};

const UNREAD_REPLY_LOAD = {
  name: "clients that never read",
  boundaries: BOUNDARIES,
  async prepare({ user, settings }) {
    await expectSuccess(user.client.call("generate_text", { size_bytes: 1 }));
    const sizeBytes = Math.floor(0.75 * settings["limits.reply"]);
    return {
      workerCount: Math.ceil((1.25 * settings["server.unread"]) / sizeBytes),
      async sendRequest(signal) {
        const socket = user.callOnSocket("generate_text", { size_bytes: sizeBytes }, signal);
        // The socket closes only after a rejection, which is short enough for Node.js's buffer.
        await once(socket, "readable");
        if (socket.readableLength < 4 * KIB) socket.resume();
        await once(socket, "close");
        return false;
      },
    };
  },
};

const LOG_LOAD = {
  name: "output while the log is not read",
  boundaries: BOUNDARIES,
  async prepare({ user, server }) {
    await expectSuccess(user.client.call("print_lines", { line_count: 1, size_bytes: 1 }));
    const { stderr } = server.process.child;
    return {
      workerCount: 2,
      sendRequest: (signal) =>
        tryCall(user, "print_lines", { line_count: 500, size_bytes: 4000 }, signal),
      start: () => stderr.pause(),
      stop: () => stderr.resume(),
    };
  },
};

const SESSION_LOAD = {
  name: "a flood of sessions",
  boundaries: BOUNDARIES,
  async prepare({ user }) {
    await user.createClient({ version: LEGACY_VERSION }).initialize();
    const clientInfo = { name: "hostile", version: "1" };
    const params = { protocolVersion: LEGACY_VERSION, capabilities: {}, clientInfo };
    return {
      workerCount: 16,
      async sendRequest(signal) {
        const client = user.createClient({ version: LEGACY_VERSION });
        return isAccepted(await client.post(client.buildRequest("initialize", params), { signal }));
      },
    };
  },
};

const IDLE_CONNECTION_LOAD = {
  name: "idle connections without a credential",
  boundaries: ["tenant"],
  prepare({ server, settings }) {
    const { hostname, port } = new URL(server.origin);
    return {
      workerCount: Math.ceil(1.05 * settings["server.connections"]),
      async sendRequest(signal) {
        await once(connect({ host: hostname, port, signal }).resume(), "close");
        return false;
      },
    };
  },
};

export const LOADS = [
  MEMORY_LOAD,
  SLEEP_LOAD,
  UPSTREAM_LOAD,
  CPU_LOAD,
  REQUEST_RATE_LOAD,
  REDACTION_LOAD,
  VALIDATION_LOAD,
  MANIFEST_LOAD,
  DESCRIBE_LOAD,
  STORAGE_LOAD,
  UPLOAD_LOAD,
  COMPILER_LOAD,
  IMPORT_LOAD,
  UNREAD_REPLY_LOAD,
  LOG_LOAD,
  SESSION_LOAD,
  IDLE_CONNECTION_LOAD,
];

/** One load of all hostile users. It can be started and stopped repeatedly. */
export class LoadRunner {
  acceptedCount = 0;
  rejectedCount = 0;
  #controller;
  #workers = [];
  #errors = [];

  /** Prepares `load` for each hostile user of `hostilePlatform`, whose server must be idle. */
  static async create(load, hostilePlatform, getRandomInteger) {
    const plans = [];
    for (const user of hostilePlatform.hostileUsers) {
      plans.push(await load.prepare({ ...hostilePlatform, user, getRandomInteger }));
    }
    return new LoadRunner(load.name, plans, getRandomInteger);
  }

  constructor(name, plans, getRandomInteger) {
    Object.assign(this, { name, plans, getRandomInteger });
  }

  /** Returns when every worker has started its first request. */
  async start() {
    this.#controller = new AbortController();
    const { signal } = this.#controller;
    setMaxListeners(0, signal);
    for (const plan of this.plans) plan.start?.();
    for (let index = 0; index < this.plans[0].workerCount; index++) {
      const worker = this.#runWorker(this.plans[index % this.plans.length], signal);
      this.#workers.push(worker.catch((error) => this.#errors.push(error)));
      // All connections at once would overflow the kernel's accept queue.
      if (index % 100 === 99) await sleep(10);
    }
  }

  /** Cancels the requests in progress. Throws if a request had an unexpected response. */
  async stop() {
    this.#controller.abort();
    await Promise.all(this.#workers.splice(0));
    for (const plan of this.plans) plan.stop?.();
    const [cause] = this.#errors.splice(0);
    if (cause) throw new Error(`the load "${this.name}" failed: ${cause.message}`, { cause });
  }

  async #runWorker(plan, signal) {
    try {
      while (!signal.aborted) {
        if (await plan.sendRequest(signal).catch(treatDisconnectionAsRejection)) {
          this.acceptedCount++;
        } else {
          this.rejectedCount++;
          await sleep(this.getRandomInteger(0, 2 * REJECTION_DELAY_MS), undefined, { signal });
        }
      }
    } catch (error) {
      if (error.name !== "AbortError") throw error;
    }
  }
}

function treatDisconnectionAsRejection(error) {
  if (!DISCONNECTION_CODES.includes(error.code)) throw error;
  return false;
}
