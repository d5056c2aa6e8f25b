// Calls of the app `rogue` that hold their permit and their memory until the server stops.

import { countOccurrences } from "../sandbox/apps.mjs";
import { getAppPath, getResultText } from "../support/index.mjs";

const HOUR_MS = 3_600_000;

/** Adds a tenant with `rogue` to `platform`, and returns its administrator at `server`. */
export async function addRogueTenant(platform, server, name) {
  const admin = await platform.addTenant(server.origin, name);
  await admin.deployApp("rogue", getAppPath("rogue"));
  return admin;
}

/** Returns the number of calls of `hold` that have reached their sleep on `server`. */
export const countHeldCalls = (server) => countOccurrences(server.log, "holding");

/**
 * Starts `count` calls of `hold` with `args`, which would last for an hour. Returns an array, to
 * which the text of each call's result is appended when the call ends.
 */
export function startHeldCalls(client, count, args = {}) {
  const errors = [];
  for (let index = 0; index < count; index++) {
    client.call("hold", { mib: 0, ms: HOUR_MS, ...args }).then(
      (result) => errors.push(getResultText(result)),
      (error) => errors.push(error.message),
    );
  }
  return errors;
}
