// Child processes with captured output, isolated from the developer's own data and settings.

import { spawn } from "node:child_process";

import { registerCleanup } from "./cleanup.mjs";
import { WASMPANE_BINARY, createTempDir } from "./files.mjs";
import { waitUntil } from "./wait.mjs";

const dataHome = createTempDir();
const inheritedEnv = Object.entries(process.env).filter(
  ([name]) => !/^(WASMPANE_|OTEL_|RUST_LOG$|NODE_TEST_)/.test(name),
);

/**
 * The environment of every child. Commands that are given no data directory share one for the test
 * file.
 */
export const BASE_ENV = {
  ...Object.fromEntries(inheritedEnv),
  XDG_DATA_HOME: dataHome,
  NO_COLOR: "1",
};

class CapturedProcess {
  stdout = "";
  stderr = "";
  /** `{ code, signal }`, once the process has ended and all its output has been read. */
  ended = null;

  constructor(command, args, { env, cwd = dataHome, ...options }) {
    this.child = spawn(command, args, { cwd, env: { ...BASE_ENV, ...env }, ...options });
    this.pid = this.child.pid;
    this.child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    // A child may end without reading its input; its exit code tells the test more than EPIPE
    // would.
    this.child.stdin.on("error", () => {});
    this.exited = new Promise((resolve, reject) => {
      this.child
        .on("error", reject)
        .on("close", (code, signal) => resolve((this.ended = { code, signal })));
    });
    registerCleanup(() => this.child.kill("SIGKILL"));
  }

  /**
   * Like the function `waitUntil`, but fails at once if the process ends, and shows its output on
   * failure.
   */
  waitUntil(predicate, description = String(predicate)) {
    const describeFailure = () =>
      `${description}; the output was:\n${this.stdout.slice(-2000)}${this.stderr}`;
    return waitUntil(async () => {
      const hadEnded = this.ended;
      const value = await predicate();
      if (!value && hadEnded) {
        throw new Error(`the process ended while waiting for ${describeFailure()}`);
      }
      return value;
    }, describeFailure);
  }

  /** Waits until `pattern` is in stderr, and returns the match. */
  waitForLog(pattern) {
    return this.waitUntil(() => this.stderr.match(pattern), String(pattern));
  }

  /** Sends `signal` and waits for the process to exit. */
  stop(signal = "SIGTERM") {
    this.child.kill(signal);
    return this.exited;
  }

  async [Symbol.asyncDispose]() {
    await this.stop("SIGKILL");
  }
}

/**
 * Starts `command` in the background. It is killed at the end of an `await using` scope, or else
 * when the test file ends.
 */
export function startProcess(command, args = [], options = {}) {
  return new CapturedProcess(command, args, options);
}

/**
 * Runs `command` to completion, and returns `{ code, stdout, stderr }`. Throws on a non-zero exit
 * code unless `check` is false.
 */
export async function runCommand(command, args = [], { input, check = true, ...options } = {}) {
  const subprocess = startProcess(command, args, options);
  subprocess.child.stdin.end(input);
  const { code, signal } = await subprocess.exited;
  const { stdout, stderr } = subprocess;
  if (check && code !== 0) {
    throw new Error(
      `${command} ${args.join(" ")} ended with ${code ?? signal}:\n${stdout}${stderr}`,
    );
  }
  return { code, stdout, stderr };
}

/** Runs `wasmpane` with the options and the result of `runCommand`. */
export function runWasmpane(args, options) {
  return runCommand(WASMPANE_BINARY, args, options);
}
