// `fetch` over the host's HTTP call. Bodies are whole, never streamed, and requests go one at a
// time.

import { Headers } from "headers-polyfill";
import http from "wasmpane:app/http@0.1.0";
import type { ThrownError } from "../src/wit.ts";
import { AbortSignal } from "./abort.ts";
import { loading } from "./loop.ts";

export { Headers };

type BodyInit = string | URLSearchParams | ArrayBuffer | ArrayBufferView | null | undefined;
type HeadersInit = ConstructorParameters<typeof Headers>[0];

/** Where a message keeps its body, which `clone` and `fetch` read without using it up. */
const BYTES = Symbol("bytes");

class Message {
  readonly headers: Headers;
  readonly [BYTES]: Uint8Array;
  bodyUsed = false;

  constructor(body: BodyInit, headers: HeadersInit) {
    this.headers = new Headers(headers);
    if (body === undefined || body === null) this[BYTES] = new Uint8Array();
    else if (body instanceof ArrayBuffer) this[BYTES] = new Uint8Array(body.slice(0));
    else if (ArrayBuffer.isView(body))
      this[BYTES] = new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
    else {
      this[BYTES] = new TextEncoder().encode(String(body));
      const type =
        body instanceof URLSearchParams ? "application/x-www-form-urlencoded" : "text/plain";
      if (!this.headers.has("content-type"))
        this.headers.set("content-type", `${type};charset=UTF-8`);
    }
  }

  async bytes(): Promise<Uint8Array> {
    if (this.bodyUsed) throw new TypeError("the body has been read already");
    this.bodyUsed = true;
    return this[BYTES];
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return (await this.bytes()).buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(await this.bytes());
  }

  async json(): Promise<unknown> {
    return JSON.parse(await this.text());
  }
}

interface RequestInit {
  method?: string;
  headers?: HeadersInit;
  body?: BodyInit;
  signal?: AbortSignal | null;
}

export class Request extends Message {
  readonly url: string;
  readonly method: string;
  readonly signal: AbortSignal;

  constructor(input: string | URL | Request, init: RequestInit = {}) {
    const base = input instanceof Request ? input : undefined;
    super(init.body ?? base?.[BYTES], init.headers ?? base?.headers);
    this.url = base?.url ?? new URL(String(input)).href;
    this.method = (init.method ?? base?.method ?? "GET").toUpperCase();
    this.signal = init.signal ?? base?.signal ?? new AbortSignal();
  }

  clone(): Request {
    return new Request(this);
  }
}

interface ResponseInit {
  status?: number;
  statusText?: string;
  headers?: HeadersInit;
}

export class Response extends Message {
  readonly status: number;
  readonly statusText: string;
  readonly ok: boolean;
  url = "";

  constructor(body?: BodyInit, { status = 200, statusText = "", headers }: ResponseInit = {}) {
    super(body, headers);
    this.status = status;
    this.statusText = statusText;
    this.ok = status >= 200 && status < 300;
  }

  static json(value: unknown, init: ResponseInit = {}): Response {
    const headers = new Headers(init.headers);
    if (!headers.has("content-type")) headers.set("content-type", "application/json");
    return new Response(JSON.stringify(value), { ...init, headers });
  }

  clone(): Response {
    return Object.assign(new Response(this[BYTES], this), { url: this.url });
  }
}

export async function fetch(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  if (loading)
    throw new TypeError(
      "fetch works only in a handler, since top-level code runs when the app is built",
    );
  const request = new Request(input, init);
  request.signal.throwIfAborted();
  try {
    const headers = [...request.headers].map(([name, value]): [string, string] => [
      name,
      value.toWellFormed(),
    ]);
    const { body, ...head } = http.fetch(
      request.method.toWellFormed(),
      request.url,
      headers,
      request[BYTES],
    );
    return Object.assign(new Response(body, head), { url: request.url });
  } catch (error) {
    throw new TypeError(
      (error as Partial<ThrownError<{ val: string }>>).payload?.val ?? String(error),
      { cause: error },
    );
  }
}
