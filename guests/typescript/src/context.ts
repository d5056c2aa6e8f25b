// The context that a handler receives with its arguments.

import { requireNumber, requireOneOf, requireString, validateOptional } from "./boundary.ts";
import { ElicitationState } from "./elicitation.ts";
import { createParser, toJsonSchema, type Parsed, type Schema } from "./schema.ts";
import { Bucket } from "./storage.ts";
import type { Identity, Imports, Level } from "./wit.ts";

const LOG_LEVELS: Level[] = ["debug", "info", "warning", "error"];

/** The request being served. `Setting` is the names of the app's settings. */
export interface Context<Setting extends string = string> {
  /** `undefined` for an anonymous caller. */
  readonly caller: Identity | undefined;
  readonly clientCapabilities: Record<string, unknown>;
  /** The request's `_meta`. */
  readonly meta: Record<string, unknown>;
  /** `app` is shared by all callers; `user` is the caller's own. */
  readonly storage: { app: Bucket; user: Bucket };
  setting(name: Setting): string | undefined;
  progress(done: number, total?: number, message?: string): void;
  /** Goes to the host's log, and to a client that asked. `console` goes to the host's log only. */
  log(level: Level, message: string): void;
  /** Notifies the clients that subscribed to `uri` that the resource changed. */
  resourceChanged(uri: string): void;
  /**
   * Shows the user a form, and returns its content, or `undefined` if the user declines. The
   * handler runs again from its start for each response, so elicit before changing anything. A
   * response applies only to its `message` and `form`: if either has changed on the retry, the user
   * is asked again.
   */
  elicit<Form extends Schema>(message: string, form: Form): Promise<Parsed<Form> | undefined>;
  /**
   * Asks the user to open `url`, for data that must not pass through the client. Returns whether
   * the user accepted.
   */
  elicitUrl(message: string, url: string): Promise<boolean>;
}

/** Serves all of an instance's requests, which come one at a time. */
export class HostContext implements Context {
  /** The state of the current request, once its handler has elicited input. */
  elicitation?: ElicitationState;
  readonly storage: Context["storage"];
  readonly #imports: Imports;

  constructor(imports: Imports) {
    this.#imports = imports;
    this.storage = {
      app: new Bucket(imports.storage, "app"),
      user: new Bucket(imports.storage, "user"),
    };
  }

  get caller(): Identity | undefined {
    return this.#imports.request.caller() ?? undefined;
  }

  get clientCapabilities(): Record<string, unknown> {
    return JSON.parse(this.#imports.request.clientCapabilities()) as Record<string, unknown>;
  }

  get meta(): Record<string, unknown> {
    return JSON.parse(this.#imports.request.meta()) as Record<string, unknown>;
  }

  // Arrow functions, so that a handler can destructure its context.
  setting: Context["setting"] = (name) =>
    this.#imports.host.setting(requireString(name, "a setting's name")) ?? undefined;

  progress: Context["progress"] = (done, total, message) =>
    this.#imports.request.progress(
      requireNumber(done, "progress"),
      validateOptional(requireNumber, total, "the total of progress"),
      validateOptional(requireString, message, "the message of progress"),
    );

  log: Context["log"] = (level, message) =>
    this.#imports.host.log(
      requireOneOf(level, "a log's level", LOG_LEVELS),
      String(message).toWellFormed(),
    );

  resourceChanged: Context["resourceChanged"] = (uri) =>
    this.#imports.host.resourceChanged(requireString(uri, "a URI"));

  elicit = async <Form extends Schema>(
    message: string,
    form: Form,
  ): Promise<Parsed<Form> | undefined> => {
    const { type, properties = {}, required } = toJsonSchema(form, "input");
    const { action, content = {} } = this.#requestInput({
      mode: "form",
      message,
      requestedSchema: { type, properties, required },
    });
    return action === "accept" ? ((await createParser(form)(content)) as Parsed<Form>) : undefined;
  };

  elicitUrl: Context["elicitUrl"] = async (message, url) =>
    this.#requestInput({ mode: "url", message, url }).action === "accept";

  #requestInput(
    params: Parameters<ElicitationState["requestInput"]>[0],
  ): ReturnType<ElicitationState["requestInput"]> {
    this.elicitation ??= new ElicitationState(this.#imports.input);
    return this.elicitation.requestInput(params);
  }
}
