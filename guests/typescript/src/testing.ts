// Runs an app's handlers in Node, against an in-memory host and without WebAssembly.

import type { App } from "./app.ts";
import type { ElicitResult } from "./elicitation.ts";
import { ComponentExports } from "./exports.ts";
import type { MaybePromise } from "./maybe-promise.ts";
import { Bucket } from "./storage.ts";
import type * as wit from "./wit.ts";

export interface TestOptions {
  /** These override the app's defaults. */
  settings?: Record<string, string>;
  /** `null` makes the caller anonymous. */
  caller?: wit.Identity | null;
  /** Simulates the user: returns a form's content, or `undefined` to decline. */
  answer?: (request: { message: string }) => MaybePromise<object | undefined>;
}

export interface TestResult {
  /** The text blocks, joined by newlines. */
  text: string;
  content: wit.Content[];
  structured: unknown;
  isError: boolean;
}

/** One caller of one app. `fetch` is Node's own, so mock it as in any test. */
export class TestClient {
  readonly storage: { app: Bucket; user: Bucket };
  readonly logs: { level: wit.Level; message: string }[] = [];
  readonly progress: { done: number; total?: number; message?: string }[] = [];
  readonly #app: App<string>;
  readonly #exports: ComponentExports;
  readonly #answer: TestOptions["answer"];
  #declaredUri?: string;
  /** The JSON text of each response in the current request, by key. */
  readonly #inputResponses = new Map<string, string>();

  constructor(
    app: App<string>,
    {
      settings = {},
      caller = { tenant: "default", subject: "local", scopes: [] },
      answer,
    }: TestOptions = {},
  ) {
    const storage = createMemoryStorage(caller === null);
    this.storage = { app: new Bucket(storage, "app"), user: new Bucket(storage, "user") };
    this.#app = app;
    this.#answer = answer;
    const request: wit.Imports["request"] = {
      caller: () => caller,
      clientCapabilities: () => JSON.stringify({ elicitation: answer && {} }),
      meta: () => "{}",
      progress: (done, total, message) =>
        this.progress.push({ done, total: total ?? undefined, message: message ?? undefined }),
    };
    const host: wit.Imports["host"] = {
      setting: (name) => settings[name] ?? app.declarations.options.settings?.[name]?.default,
      log: (level, message) => this.logs.push({ level, message }),
      resourceChanged: () => {},
    };
    const routing: wit.Imports["routing"] = { declaredUri: () => this.#declaredUri };
    const input: wit.Imports["input"] = { findResponse: (key) => this.#inputResponses.get(key) };
    this.#exports = new ComponentExports(app, { request, input, routing, host, storage }, "");
  }

  /** As for a real client, a handler's exception is a result with `isError`. */
  async callTool(name: string, input: object = {}): Promise<TestResult> {
    const { content, structured, isError } = await this.#sendRequest<wit.ToolResult>(
      name,
      () => this.#exports.callTool(name, JSON.stringify(input)),
      (message) => ({ content: [{ tag: "text", val: message }], isError: true }),
    );
    const text = content.flatMap((block) => (block.tag === "text" ? [block.val] : [])).join("\n");
    return { text, content, structured: structured && JSON.parse(structured), isError };
  }

  /** Matching a template is done by the host, so pass the template's `variables` with `uri`. */
  async readResource(
    uri: string,
    variables: Record<string, string> = {},
  ): Promise<string | Uint8Array> {
    const [{ body }] = await this.#sendRequest(uri, () => {
      this.#declaredUri = routeRead(this.#app, uri, variables);
      return this.#exports.readResource(uri, Object.entries(variables));
    });
    return body.val;
  }

  getPrompt(name: string, input: Record<string, string> = {}): Promise<wit.Message[]> {
    return this.#sendRequest(name, () => this.#exports.getPrompt(name, Object.entries(input)));
  }

  /** Repeats the request until the handler has no more input requests. */
  async #sendRequest<T>(
    name: string,
    send: () => MaybePromise<T>,
    onFailure?: (message: string) => T,
  ): Promise<T> {
    this.#inputResponses.clear();
    while (true) {
      try {
        return await send();
      } catch (error) {
        const { payload } = error as wit.ThrownError<wit.Failure>;
        if (payload.tag === "not-found") throw new Error(`${name} was not found`, { cause: error });
        if (payload.tag === "needs-input") await this.#respondToInputRequest(payload.val);
        else if (onFailure) return onFailure(payload.val);
        else throw error;
      }
    }
  }

  async #respondToInputRequest({ requests }: wit.Questions): Promise<void> {
    const [[key, { params }]] = Object.entries(
      JSON.parse(requests) as Record<string, { params: { message: string } }>,
    );
    if (!this.#answer)
      throw new Error(
        `the app asks "${params.message}"; give the TestClient an \`answer\` function`,
      );
    const content = await this.#answer(params);
    const answer: ElicitResult = content ? { action: "accept", content } : { action: "decline" };
    this.#inputResponses.set(key, JSON.stringify(answer));
  }
}

/** Returns `uri` if `app` declares it, or else the first template that matches it. */
function routeRead(
  app: App<string>,
  uri: string,
  variables: Record<string, string>,
): string | undefined {
  const { views, resources } = app.declarations;
  if (views.has(uri) || resources.has(uri)) return uri;
  return [...resources.keys()].find((template) => matchesTemplate(template, uri, variables));
}

/**
 * Approximates the real host's matching: `template` has all of `variables`, its literal text
 * matches `uri`, and each plain variable stays within one path segment.
 */
function matchesTemplate(
  template: string,
  uri: string,
  variables: Record<string, string>,
): boolean {
  const names: string[] = template.match(/(?<=\{[^}]*)\w+/g) ?? [];
  const pattern = template.replace(/\$?\{[^}]*\}|\W/g, (token) => {
    if (token.length === 1) return `\\${token}`;
    return /^\{\w+\}$/.test(token) ? "[^/?#]*" : ".*";
  });
  return (
    Object.keys(variables).every((name) => names.includes(name)) &&
    new RegExp(`^${pattern}$`, "s").test(uri)
  );
}

function createMemoryStorage(isAnonymous: boolean): wit.Imports["storage"] {
  const buckets = { app: new Map<string, Uint8Array>(), user: new Map<string, Uint8Array>() };
  const getBucket = (name: wit.BucketName): Map<string, Uint8Array> => {
    if (isAnonymous && name === "user")
      throw Object.assign(new Error("anonymous"), { payload: { tag: "anonymous" } });
    return buckets[name];
  };
  const storage: wit.Imports["storage"] = {
    get: (bucket, key) => getBucket(bucket).get(key)?.slice(),
    set: (bucket, key, value) =>
      value ? getBucket(bucket).set(key, Uint8Array.from(value)) : getBucket(bucket).delete(key),
    swap(bucket, key, expected, value) {
      const unchanged = getBucket(bucket).get(key)?.join() === expected?.join();
      if (unchanged) storage.set(bucket, key, value);
      return unchanged;
    },
    scan: (bucket, prefix, after, limit) =>
      [...getBucket(bucket)]
        .filter(([key]) => key.startsWith(prefix) && (typeof after !== "string" || key > after))
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .slice(0, limit),
  };
  return storage;
}
