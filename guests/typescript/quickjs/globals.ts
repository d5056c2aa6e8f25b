// Gives QuickJS the globals that npm packages expect. It runs before any module of the app.

import "core-js/stable/structured-clone.js";
import "core-js/stable/url/index.js";
import "core-js/stable/url-search-params/index.js";
import "../src/locale.ts";
import { AbortController, AbortSignal } from "./abort.ts";
import { console } from "./console.ts";
import { TextDecoder, TextEncoder } from "./encoding.ts";
import { fetch, Headers, Request, Response } from "./fetch.ts";
import { clearTimeout, queueMicrotask, setInterval, setTimeout } from "./loop.ts";
import { performance } from "./performance.ts";
import { fromAsync, Promise } from "./promise.ts";
import { crypto, random } from "./random.ts";

Object.assign(
  globalThis,
  { self: globalThis, console, crypto, performance, TextDecoder, TextEncoder },
  { Promise, queueMicrotask, setTimeout, setInterval, clearTimeout, clearInterval: clearTimeout },
  { fetch, Headers, Request, Response, AbortController, AbortSignal },
);
Object.assign(Array, { fromAsync });
Object.assign(Math, { random });
