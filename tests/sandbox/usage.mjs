// The resource usage of a server process, from Linux's /proc.

import { readFileSync, readdirSync } from "node:fs";

/** `kilobytes` is the anonymous resident memory (RssAnon). */
export function readResourceUsage({ process: { pid } }) {
  const status = readFileSync(`/proc/${pid}/status`, "utf8");
  const parseField = (name) => Number(status.match(`${name}:\\s+(\\d+)`)[1]);
  return {
    kilobytes: parseField("RssAnon"),
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
    threads: parseField("Threads"),
  };
}

/** Returns the `name`, the `niceValue` and the CPU time `cpuMs` of each thread. */
export function readThreadUsage({ process: { pid } }) {
  const threads = [];
  for (const threadId of readdirSync(`/proc/${pid}/task`)) {
    let stat;
    try {
      stat = readFileSync(`/proc/${pid}/task/${threadId}/stat`, "utf8");
    } catch (error) {
      // The thread has exited since the directory was listed.
      if (error.code === "ENOENT" || error.code === "ESRCH") continue;
      throw error;
    }
    const [, name, remainder] = stat.match(/\((.*)\) (.*)/);
    // proc_pid_stat(5) numbers the fields from 1. Times are in clock ticks of 10 ms.
    const getField = (number) => Number(remainder.split(" ")[number - 3]);
    threads.push({ name, niceValue: getField(19), cpuMs: (getField(14) + getField(15)) * 10 });
  }
  return threads;
}

/** Whether any compiled code is mapped from the cache. */
export function hasMappedCode({ process: { pid } }) {
  return readFileSync(`/proc/${pid}/maps`, "utf8").includes("/code-");
}
