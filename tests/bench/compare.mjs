// Measures the servers of one row in interleaved samples, so that background load affects all of
// them equally.

import { copyFileSync } from "node:fs";

import { REPLY_FILE, measureLoad } from "./load-generator.mjs";
import { defineBareAxumServer, launchServer } from "./servers.mjs";

const SAMPLE_COUNT = 3;
const SAMPLE_SECONDS = Number(process.env.SECONDS_PER_ROUND ?? 1);

export const computeMedian = (values, getKey = (value) => value) =>
  values.toSorted((a, b) => getKey(a) - getKey(b))[values.length >> 1];

/**
 * Returns the median sample, with its `name` and `target`, for `subject` and then for each peer.
 */
export async function compareServers({ load, setupLoad, subject, peers, includeBaseline, stdio }) {
  await using processes = new AsyncDisposableStack();
  const candidates = [];
  async function addCandidate(server, target) {
    const process = stdio ? undefined : processes.use(await launchServer(server));
    if (setupLoad) await measureLoad(server, process, setupLoad, 0.1);
    await measureLoad(server, process, server.load ?? load, server.warmUpSeconds ?? 0.2);
    candidates.push({ server, target, process, samples: [] });
  }
  await addCandidate(subject);
  if (includeBaseline) copyFileSync(REPLY_FILE, `${REPLY_FILE}.ours`);
  for (const [server, target] of peers) await addCandidate(server, target);
  if (includeBaseline) await addCandidate(defineBareAxumServer(`${REPLY_FILE}.ours`));
  for (let iteration = 0; iteration < SAMPLE_COUNT; iteration++) {
    for (const { server, process, samples } of candidates) {
      samples.push(await measureLoad(server, process, server.load ?? load, SAMPLE_SECONDS));
    }
  }
  return candidates.map(({ server, target, samples }) => ({
    name: server.name,
    target,
    ...computeMedian(samples, ({ rate }) => rate),
  }));
}
