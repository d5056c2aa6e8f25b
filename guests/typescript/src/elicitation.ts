// Elicitation. An input request ends the MCP request. The client retries it with the response, and
// the handler runs again from its start.

import { encodeJson, requireString } from "./boundary.ts";
import type { Imports, Questions } from "./wit.ts";

export interface ElicitResult {
  action: "accept" | "decline" | "cancel";
  content?: unknown;
}

/** The input requests of one run of a handler. The host keeps and validates the responses. */
export class ElicitationState {
  /**
   * The first input request without a response. It is set even if the handler catches the error.
   */
  pendingRequest?: Questions;
  readonly #input: Imports["input"];
  /** How often the handler has elicited each message. */
  readonly #messageCounts = new Map<string, number>();

  constructor(input: Imports["input"]) {
    this.#input = input;
  }

  /** Returns the response for `params`. If there is none, records the input request and throws. */
  requestInput(params: { message: string; [field: string]: unknown }): ElicitResult {
    const message = requireString(params.message, "an elicitation message");
    const count = (this.#messageCounts.get(message) ?? 0) + 1;
    this.#messageCounts.set(message, count);
    // A key that depends on the message, and not on the number of earlier requests, stays the same
    // if a retry skips one of those.
    const key = `${count}. ${message}`;
    const request = { method: "elicitation/create", params };
    const responseJson = this.#input.findResponse(key, encodeJson(request));
    if (responseJson) return JSON.parse(responseJson) as ElicitResult;
    this.pendingRequest ??= { requests: encodeJson({ [key]: request }), state: undefined };
    throw new Error("waiting for the user to answer");
  }
}
