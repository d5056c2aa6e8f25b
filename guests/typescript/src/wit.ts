// wit/app.wit as JavaScript values. For an absent option, one engine returns `null` and the other
// `undefined`.

type Option<T> = T | null | undefined;
export type StringPairs = [string, string][];

export interface Listing {
  name: string;
  title?: string;
  description?: string;
  scopes: string[];
  extra?: string;
}

export interface Tool {
  listing: Listing;
  inputSchema: string;
  outputSchema?: string;
  view?: string;
  visibility?: string[];
}

export interface Csp {
  connectDomains?: string[];
  resourceDomains?: string[];
  frameDomains?: string[];
  baseUriDomains?: string[];
}

export interface Permissions {
  camera?: boolean;
  microphone?: boolean;
  geolocation?: boolean;
  clipboardWrite?: boolean;
}

export interface View {
  listing: Listing;
  uri: string;
  html?: string;
  policy: Csp & {
    sandbox?: string[];
    permissions: Permissions;
    domain?: string;
    prefersBorder?: boolean;
  };
}

export interface Resource {
  listing: Listing;
  uri: string;
  mimeType?: string;
}

export interface Prompt {
  listing: Listing;
  arguments: { name: string; description?: string; required: boolean }[];
}

export interface Manifest {
  version: string;
  title?: string;
  instructions?: string;
  tools: Tool[];
  views: View[];
  resources: Resource[];
  prompts: Prompt[];
  needs: {
    http: string[];
    dirs: [];
    settings: { name: string; description: string; secret: boolean; default?: string }[];
  };
  extra?: string;
}

export interface Contents {
  uri: string;
  mimeType?: string;
  body: { tag: "text"; val: string } | { tag: "bytes"; val: Uint8Array };
}

export type Content =
  | { tag: "text" | "other"; val: string }
  | { tag: "image" | "audio"; val: { mimeType: string; data: Uint8Array } }
  | { tag: "embedded"; val: Contents };

export interface ToolResult {
  content: Content[];
  structured?: string;
  isError: boolean;
  meta?: string;
}

export interface Message {
  role: "user" | "assistant";
  content: Content;
}

export interface Questions {
  requests: string;
  state?: string;
}

export type Failure =
  { tag: "failed"; val: string } | { tag: "not-found" } | { tag: "needs-input"; val: Questions };

export interface Identity {
  tenant: string;
  subject: string;
  scopes: string[];
}

export type Level = "debug" | "info" | "warning" | "error";
export type BucketName = "app" | "user";

/** What a function with a `result` throws, in both directions. */
export interface ThrownError<Payload> {
  payload: Payload;
}

/** The interfaces that an app imports. Unit tests supply them from memory. */
export interface Imports {
  request: {
    caller(): Option<Identity>;
    clientCapabilities(): string;
    meta(): string;
    progress(done: number, total: Option<number>, message: Option<string>): void;
  };
  input: {
    findResponse(key: string, requestJson: string): Option<string>;
  };
  routing: {
    declaredUri(): Option<string>;
  };
  host: {
    setting(name: string): Option<string>;
    log(level: Level, message: string): void;
    resourceChanged(uri: string): void;
  };
  storage: {
    get(bucket: BucketName, key: string): Option<Uint8Array>;
    set(bucket: BucketName, key: string, value: Option<Uint8Array>): void;
    swap(
      bucket: BucketName,
      key: string,
      expected: Option<Uint8Array>,
      value: Option<Uint8Array>,
    ): boolean;
    scan(
      bucket: BucketName,
      prefix: string,
      after: Option<string>,
      limit: number,
    ): [string, Uint8Array][];
  };
}
