// An app's declarations, each with the function that serves it.

import {
  createContents,
  toMessages,
  toToolResult,
  type Content,
  type Message,
  type ToolResult,
} from "./content.ts";
import type { Context } from "./context.ts";
import { andThen, type MaybePromise } from "./maybe-promise.ts";
import {
  createParser,
  NO_ARGUMENTS,
  toJsonSchema,
  warmUpParser,
  type JsonSchema,
  type Parsed,
  type Schema,
} from "./schema.ts";
import type * as wit from "./wit.ts";

export interface AppOptions<Setting extends string = string> {
  version?: string;
  title?: string;
  /** Instructions for the model. */
  instructions?: string;
  /** The origins that `fetch` may reach, once the operator grants them. */
  http?: string[];
  settings?: Record<Setting, { description: string; default?: string; secret?: boolean }>;
  /** Additional MCP fields, such as `icons` and `websiteUrl`. */
  extra?: Record<string, unknown>;
}

interface ListingOptions {
  title?: string;
  description?: string;
  /** A caller needs all of these to see or use it. */
  scopes?: string[];
  annotations?: Record<string, unknown>;
  /** Additional MCP fields, such as `icons` and `_meta`. */
  extra?: Record<string, unknown>;
}

/**
 * Maps an argument or a template variable to a function that suggests values for the typed text.
 */
type CompleterMap = Record<string, (typed: string, context: Context) => MaybePromise<string[]>>;

export interface ToolOptions<Input = Schema, Output = Schema> extends ListingOptions {
  input?: Input;
  output?: Output;
  /** The URI of the view that shows the result. */
  view?: string;
  visibility?: ("model" | "app")[];
}

export interface ViewOptions<Setting extends string = string> extends ListingOptions {
  name?: string;
  /** The whole document, or a function that generates it at each read. */
  html: string | ((context: Context<Setting>) => MaybePromise<string>);
  csp?: wit.Csp;
  permissions?: wit.Permissions;
  sandbox?: string[];
  domain?: string;
  prefersBorder?: boolean;
}

export interface ResourceOptions extends ListingOptions {
  name?: string;
  mimeType?: string;
  complete?: CompleterMap;
}

export interface PromptOptions<Input = Schema> extends ListingOptions {
  /** Clients send every argument as a string. */
  input?: Input;
  complete?: CompleterMap;
}

type ToolReturnValue<Output> = Output extends Schema
  ? Parsed<Output> | ToolResult<Parsed<Output>>
  : Content | Content[] | ToolResult | object | number | boolean | void;

/** The variables of a URI template, by name. */
type TemplateVariables<Uri> = Uri extends `${string}{${infer Names}}${infer Rest}`
  ? Record<VariableName<Names>, string> & TemplateVariables<Rest>
  : unknown;
type VariableName<Names> = Names extends
  `${"+" | "#" | "." | "/" | ";" | "?" | "&"}${infer Name}` | `${infer Name}*`
  ? VariableName<Name>
  : Names extends `${infer First},${infer Rest}`
    ? VariableName<First> | VariableName<Rest>
    : Names & string;

interface HandlerEntry<Declared, Argument, Reply> {
  declared: Declared;
  serve(argument: Argument, context: Context): MaybePromise<Reply>;
  complete?: CompleterMap;
}

type ReadRequest = { uri: string; variables: Record<string, string> };

/** An app's declarations by name or URI. The host validates them when it loads the app. */
export interface AppDeclarations {
  options: AppOptions;
  tools: Map<string, HandlerEntry<wit.Tool, unknown, wit.ToolResult>>;
  views: Map<string, HandlerEntry<wit.View, void, string>>;
  resources: Map<string, HandlerEntry<wit.Resource, ReadRequest, wit.Contents | undefined>>;
  prompts: Map<string, HandlerEntry<wit.Prompt, unknown, wit.Message[]>>;
}

/** An MCP App. Declare everything while the module loads, and export the app as the default. */
export class App<Setting extends string = never> {
  readonly declarations: AppDeclarations;

  constructor(options: AppOptions<Setting> = {}) {
    this.declarations = {
      options,
      tools: new Map(),
      views: new Map(),
      resources: new Map(),
      prompts: new Map(),
    };
  }

  /** Declares a tool. What the handler throws becomes an `isError` result. */
  tool<Input extends Schema = JsonSchema, Output extends Schema | undefined = undefined>(
    name: string,
    options: ToolOptions<Input, Output>,
    handler: (
      input: Parsed<Input>,
      context: Context<Setting>,
    ) => MaybePromise<NoInfer<ToolReturnValue<Output>>>,
  ): this {
    const { input = NO_ARGUMENTS, output, view, visibility } = options;
    const parse = createParser(input);
    return this.#addEntry(this.declarations.tools, name, () => {
      const inputSchema = toJsonSchema(input, "input");
      warmUpParser(input, inputSchema);
      return {
        declared: {
          listing: createListing(name, options),
          inputSchema: JSON.stringify(inputSchema),
          outputSchema: output && JSON.stringify(toJsonSchema(output, "output")),
          view,
          visibility,
        },
        serve: (rawInput, context) =>
          andThen(
            andThen(parse(rawInput), (parsed) => handler(parsed as Parsed<Input>, context)),
            toToolResult,
          ),
      };
    });
  }

  /** Declares a view. Its URI starts with `ui://`. */
  view(uri: string, options: ViewOptions<Setting>): this {
    const { name = uri, html, csp, permissions = {}, sandbox, domain, prefersBorder } = options;
    return this.#addEntry(this.declarations.views, uri, () => ({
      declared: {
        listing: createListing(name, options),
        uri,
        html: typeof html === "string" ? html : undefined,
        policy: { ...csp, permissions, sandbox, domain, prefersBorder },
      },
      serve: (_, context) => (typeof html === "string" ? html : html(context)),
    }));
  }

  /**
   * Declares a resource, or with `{name}` in the URI a template. `undefined` from the handler means
   * not found.
   */
  resource<Uri extends string>(
    uri: Uri,
    options: ResourceOptions,
    handler: (
      variables: TemplateVariables<Uri>,
      context: Context<Setting>,
    ) => MaybePromise<string | Uint8Array | undefined>,
  ): this {
    const { name = uri, mimeType, complete } = options;
    return this.#addEntry(this.declarations.resources, uri, () => ({
      declared: { listing: createListing(name, options), uri, mimeType },
      complete,
      serve: (request, context) =>
        andThen(handler(request.variables as TemplateVariables<Uri>, context), (body) =>
          body === undefined ? undefined : createContents(request.uri, body, mimeType),
        ),
    }));
  }

  /** Declares a prompt. */
  prompt<Input extends Schema = JsonSchema>(
    name: string,
    options: PromptOptions<Input>,
    handler: (input: Parsed<Input>, context: Context<Setting>) => MaybePromise<Message | Message[]>,
  ): this {
    const { input = NO_ARGUMENTS, complete } = options;
    return this.#addEntry(this.declarations.prompts, name, () => ({
      declared: {
        listing: createListing(name, options),
        arguments: toPromptArguments(toJsonSchema(input, "input")),
      },
      complete,
      async serve(rawInput, context) {
        const parsed = (await createParser(input)(rawInput)) as Parsed<Input>;
        return toMessages(await handler(parsed, context));
      },
    }));
  }

  #addEntry<T>(entries: Map<string, T>, key: string, createEntry: () => T): this {
    try {
      if (entries.has(key)) throw new Error("it is declared twice");
      entries.set(key, createEntry());
      return this;
    } catch (error) {
      throw new Error(`cannot declare ${key}: ${(error as Error).message}`, { cause: error });
    }
  }
}

function createListing(
  name: string,
  { title, description, scopes = [], annotations, extra }: ListingOptions,
): wit.Listing {
  return {
    name,
    title,
    description,
    scopes,
    extra: (annotations ?? extra) && JSON.stringify({ annotations, ...extra }),
  };
}

function toPromptArguments({
  properties = {},
  required = [],
}: JsonSchema): wit.Prompt["arguments"] {
  return Object.entries(properties).map(([name, { description }]) => ({
    name,
    description,
    required: required.includes(name),
  }));
}
