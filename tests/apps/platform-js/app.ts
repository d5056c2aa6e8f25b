// Uses what is specific to JavaScript apps: the language's built-ins and the web's.

import { toStandardJsonSchema } from "@valibot/to-json-schema";
import * as v from "valibot";
import { App, image, type Context } from "wasmpane";
import * as z from "zod";

const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
const getErrorName = (error: unknown) => (error as Error).name;
const clockAtLoad = performance.now();
const LONE_SURROGATE = "Hi 😀".slice(0, 4);
const startedAtLoad = Promise.all([Promise.resolve(1), (async () => 2)()]);

/** Each must return the same value in a sandbox as in Node. */
export const OBSERVATIONS = {
  promiseFromLoad: () => startedAtLoad,
  async order() {
    const events: string[] = [];
    setTimeout(() => events.push("timer"));
    clearTimeout(setTimeout(() => events.push("cleared")));
    void Promise.resolve().then(() => events.push("then"));
    queueMicrotask(() => events.push("microtask"));
    events.push("now");
    await sleep(5);
    return events;
  },
  combinators: () =>
    Promise.all([
      Promise.race([sleep(1), 1]),
      Promise.any([Promise.reject(1), 2]),
      Promise.any([Promise.reject(1)]).catch(getErrorName),
      Promise.allSettled([1, Promise.reject(2)]),
      Promise.resolve(3).finally(() => 4),
      Promise.resolve({ then: (resolve: (value: number) => void) => resolve(5) }),
      (async () => {})() instanceof Promise,
      Array.fromAsync([Promise.resolve(6)]),
    ]),
  async generators() {
    async function* count() {
      yield await sleep(1).then(() => 1);
      yield* [2, 3];
    }
    const events = [];
    for await (const number of count()) events.push(number);
    return events;
  },
  interval: () =>
    new Promise((resolve) => {
      let ticks = 0;
      const interval = setInterval(
        () => ++ticks === 3 && (clearInterval(interval), sleep(5).then(() => resolve(ticks))),
        1,
      );
    }),
  async abort() {
    const signal = AbortSignal.any([new AbortController().signal, AbortSignal.timeout(1)]);
    await new Promise((resolve) => signal.addEventListener("abort", resolve));
    return [signal.aborted, getErrorName(signal.reason), getErrorName(AbortSignal.abort().reason)];
  },
  url() {
    const url = new URL("../ü b?x=1#top", "https://EXAMPLE.com:443/a/b/c");
    url.searchParams.append("y", "a&é");
    return [url.href, URL.canParse("nothing")];
  },
  text: () => [
    [...new TextEncoder().encode("é😀\ud800")],
    new TextDecoder().decode(Uint8Array.of(0xef, 0xbb, 0xbf, 0x41, 0xff)),
  ],
  locale: () => [
    ["b", "a", "B", "Z", "e", "f", "10", "9", "A"].sort((one, other) => one.localeCompare(other)),
    ["a10", "A9", "a9"].sort((one, other) =>
      one.localeCompare(other, "en", { numeric: true, sensitivity: "base" }),
    ),
    [
      0,
      1234.5,
      -1234567.891234,
      999.9999,
      1.0005,
      1e21,
      1e-7,
      -Infinity,
      12345678901234567890n,
    ].flatMap((number) =>
      [{}, { maximumFractionDigits: 0 }, { minimumFractionDigits: 2 }].map((options) =>
        number.toLocaleString("en-us", options as object),
      ),
    ),
    new Date(0).toLocaleDateString("en-US", { timeZone: "UTC" }),
  ],
  clock: () => [
    performance.now() >= clockAtLoad,
    Math.abs(performance.timeOrigin + performance.now() - Date.now()) < 5000,
  ],
  clone: () => structuredClone(new Map([["when", new Date(0)]])).get("when"),
  async messages() {
    const request = new Request("https://example.com", {
      method: "post",
      body: new URLSearchParams({ a: "é" }),
    });
    const response = Response.json({ a: "é" }, { status: 404 });
    return [
      request.url,
      request.method,
      request.headers.get("Content-Type"),
      await request.clone().text(),
      response.ok,
      await response.json(),
      await response.text().catch(getErrorName),
    ];
  },
};

const app = new App({ http: ["*"] });

for (const [name, observe] of Object.entries(OBSERVATIONS)) {
  app.tool(name, { description: "Observes the engine." }, async () =>
    JSON.stringify(await observe()),
  );
}

app.tool("random", { description: "Returns random values." }, () => ({
  number: Math.random(),
  uuid: crypto.randomUUID(),
}));

app.tool("print", { description: "Writes to the console." }, () => {
  console.time("printing");
  console.log("printed", { by: "the app" });
  console.count();
  console.timeEnd("printing");
  void Promise.reject(new Error("nobody listens"));
});

/** Misuses of the API that untyped JavaScript allows. */
const MISUSES: Record<string, (context: Context) => unknown> = {
  halfInText: ({ log, storage }) => (
    log("info", LONE_SURROGATE),
    storage.app.set(LONE_SURROGATE, LONE_SURROGATE),
    LONE_SURROGATE
  ),
  halfInData: () => ({ half: LONE_SURROGATE, escape: "\\ud83d" }),
  halfInError: () => Promise.reject(new Error(LONE_SURROGATE)),
  bareError: () => Promise.reject(new RangeError()),
  thrownObject: () => Promise.reject({ code: 1 }),
  value: ({ storage }) => storage.app.set("a", { a: 1 } as never),
  noValue: ({ storage }) => storage.app.set("a", undefined as never),
  key: ({ storage }) => storage.app.get(5 as never),
  level: ({ log }) => log("warn" as never, "x"),
  progress: ({ progress }) => progress("1" as never),
  image: () => image("AAAA" as never, "image/png"),
  currency: () => (1).toLocaleString("en-US", { style: "currency", currency: "USD" }),
  zone: () => new Date(0).toLocaleString("en-US", { timeZone: "Asia/Tokyo" }),
  accents: () => ["f", "é", "E", "e"].sort((one, other) => one.localeCompare(other)).join(""),
  date: () => new Date(Date.UTC(2026, 2, 2, 0, 5, 9)).toLocaleString(),
};

app.tool(
  "slip",
  { description: "Makes a mistake.", input: z.object({ name: z.string() }) },
  ({ name }, context) => MISUSES[name](context) as object,
);

app.tool(
  "stall",
  { description: "Awaits a promise that never settles." },
  () => new Promise<void>(() => {}),
);

app.tool(
  "get",
  { description: "Fetches JSON.", input: z.object({ url: z.url() }) },
  async ({ url }) => ({ body: await (await fetch(url)).json() }),
);

app.tool(
  "shout",
  {
    description: "Has a Valibot schema.",
    input: toStandardJsonSchema(v.object({ text: v.optional(v.string(), "hey") })),
  },
  ({ text }) => text.toUpperCase(),
);

app.tool("book", { description: "Asks twice." }, async (_, { elicit }) => {
  const destination = await elicit("Where?", z.object({ city: z.string() }));
  const stay = await elicit(`How long in ${destination?.city}?`, z.object({ nights: z.int() }));
  return `${stay?.nights} nights in ${destination?.city}`;
});

app.prompt(
  "visit",
  {
    input: z.object({ city: z.string() }),
    complete: {
      city: (typed) => ["Oslo", "Osaka", "Rome"].filter((city) => city.startsWith(typed)),
    },
  },
  ({ city }) => `Plan a day in ${city}.`,
);

export default app;
