// The functions that the host calls, made from an app's declarations.

import { App, type AppDeclarations } from "./app.ts";
import { encodeJson, requireString } from "./boundary.ts";
import { createContents } from "./content.ts";
import { HostContext } from "./context.ts";
import { andThen, isPromiseLike, type MaybePromise } from "./maybe-promise.ts";
import { ValidationError } from "./schema.ts";
import type * as wit from "./wit.ts";

const HELPER_TAG = '<script src="wasmpane.js"></script>';
const VIEW_MIME_TYPE = "text/html;profile=mcp-app";

/** A `failure` of the WIT. The bindings return its `payload` to the host. */
class FailureError extends Error implements wit.ThrownError<wit.Failure> {
  readonly payload: wit.Failure;

  constructor(payload: wit.Failure) {
    super(payload.tag === "failed" ? payload.val : payload.tag);
    this.payload = payload;
  }
}

/** Implements the `handler` and `prompts` interfaces of wit/app.wit. */
export class ComponentExports {
  readonly #app: AppDeclarations;
  readonly #context: HostContext;
  readonly #routing: wit.Imports["routing"];
  readonly #helper: string;

  /** `helper` is the source of the script that replaces a view's `wasmpane.js` tag. */
  constructor(app: unknown, imports: wit.Imports, helper: string) {
    if (!(app instanceof App))
      throw new TypeError(
        "the main module must end with `export default app`, where app is an App",
      );
    this.#app = app.declarations;
    this.#context = new HostContext(imports);
    this.#routing = imports.routing;
    this.#helper = `<script>${helper}</script>`;
  }

  describe(): wit.Manifest {
    const { options, tools, views, resources, prompts } = this.#app;
    const { version = "0.0.0", title, instructions, http = [], settings = {}, extra } = options;
    return {
      version,
      title,
      instructions,
      tools: listDeclarations(tools),
      views: listDeclarations(views).map((view) => ({
        ...view,
        html: view.html && this.#inlineHelper(view.html),
      })),
      resources: listDeclarations(resources),
      prompts: listDeclarations(prompts),
      needs: {
        http,
        dirs: [],
        settings: Object.entries(settings).map(([name, rest]) => ({
          name,
          secret: false,
          ...rest,
        })),
      },
      extra: JSON.stringify(extra),
    };
  }

  callTool(name: string, input: string): MaybePromise<wit.ToolResult> {
    return this.#serveRequest(() =>
      requireFound(this.#app.tools.get(name)).serve(JSON.parse(input), this.#context),
    );
  }

  readResource(uri: string, variables: wit.StringPairs): MaybePromise<wit.Contents[]> {
    return this.#serveRequest(() => {
      const declaredUri = requireFound(this.#routing.declaredUri() ?? undefined);
      const view = this.#app.views.get(declaredUri);
      if (view) {
        return andThen(view.serve(undefined, this.#context), (html) => [
          createContents(uri, this.#inlineHelper(html), VIEW_MIME_TYPE),
        ]);
      }
      const request = { uri, variables: Object.fromEntries(variables) };
      const resource = requireFound(this.#app.resources.get(declaredUri));
      return andThen(resource.serve(request, this.#context), (item) => [requireFound(item)]);
    });
  }

  getPrompt(name: string, input: wit.StringPairs): MaybePromise<wit.Message[]> {
    return this.#serveRequest(() =>
      requireFound(this.#app.prompts.get(name)).serve(Object.fromEntries(input), this.#context),
    );
  }

  /** The interface has no way to fail, so a completer that throws suggests nothing. */
  async complete(params: string): Promise<string[]> {
    const { ref, argument } = JSON.parse(params) as {
      ref: { name?: string; uri: string };
      argument: { name: string; value: string };
    };
    const entry =
      ref.name === undefined ? this.#app.resources.get(ref.uri) : this.#app.prompts.get(ref.name);
    const completer = new Map(Object.entries(entry?.complete ?? {})).get(argument.name);
    try {
      const values = (await completer?.(argument.value, this.#context)) ?? [];
      return values.map((value) => requireString(value, "a suggestion"));
    } catch (error) {
      console.error(error);
      return [];
    }
  }

  #inlineHelper(html: string): string {
    return html.replaceAll(HELPER_TAG, () => this.#helper);
  }

  #serveRequest<T>(runHandler: () => MaybePromise<T>): MaybePromise<T> {
    this.#context.elicitation = undefined;
    try {
      const reply = runHandler();
      return isPromiseLike(reply)
        ? reply.then(this.#finishRequest, this.#failRequest)
        : this.#finishRequest(reply);
    } catch (error) {
      return this.#failRequest(error);
    }
  }

  /** Returns `reply`, unless the handler is waiting for input. */
  readonly #finishRequest = <T>(reply: T): T => {
    const pendingRequest = this.#context.elicitation?.pendingRequest;
    if (pendingRequest) throw new FailureError({ tag: "needs-input", val: pendingRequest });
    return reply;
  };

  readonly #failRequest = (error: unknown): never => {
    // A pending input request takes priority over the error that it caused.
    this.#finishRequest(undefined);
    if (error instanceof FailureError) throw error;
    if (!(error instanceof ValidationError)) console.error(error);
    throw new FailureError({ tag: "failed", val: getErrorMessage(error).toWellFormed() });
  };
}

function getErrorMessage(error: unknown): string {
  if (error instanceof Error) return String(error.message || error.name);
  try {
    const message = String(error);
    return message === "[object Object]" ? encodeJson(error) || message : message;
  } catch {
    return "the handler failed";
  }
}

function listDeclarations<T>(entries: Map<string, { declared: T }>): T[] {
  return Array.from(entries.values(), (entry) => entry.declared);
}

function requireFound<T>(value: T | undefined): T {
  if (value === undefined) throw new FailureError({ tag: "not-found" });
  return value;
}
