// The local token, which the page receives in its URL and sends with its requests.
//
// A view cannot read it: views run on another origin, and the page's referrer policy omits the
// query. Never pass the token or `location` to a view.

/** @import { PageSetup } from "./types.js" */

const token = new URLSearchParams(location.search).get("token") ?? "";

/** The value of the `Authorization` header. */
export const AUTHORIZATION = `Bearer ${token}`;

/** An `EventSource` cannot send a header, so its URL has the token. */
export const EVENTS_URL = `/preview/events?${new URLSearchParams({ token })}`;

/** @returns {Promise<PageSetup>} */
export async function fetchPageSetup() {
  const response = await fetch("/preview/setup", { headers: { Authorization: AUTHORIZATION } });
  return response.json();
}
