// What the relay allows and denies a view, in both browsers and with both kinds of host.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { launchBrowser } from "../support/browser.mjs";
import { getAppPath, getResultText, packApp, startServer, waitUntil } from "../support/index.mjs";
import { buildHelperView, openHost } from "./host/index.mjs";

/**
 * Every such app has `show`, `whoami` and `ui://app/view`, which collide, and a tool and a note
 * that do not.
 */
function packCollidingApp(name, html = buildHelperView(`<p>${name}</p>`)) {
  const createTool = (name, overrides) => ({
    name,
    description: name,
    inputSchema: { type: "object" },
    ...overrides,
  });
  const result = { content: [{ type: "text", text: name }] };
  const link = { type: "resource_link", name: "view", uri: "ui://app/view" };
  const manifest = {
    tools: [
      createTool("show", {
        result: { content: [link] },
        _meta: { ui: { resourceUri: "ui://app/view" } },
      }),
      createTool("whoami", { result, _meta: { ui: { visibility: ["app"] } } }),
      createTool(`only-${name}`, { result }),
    ],
    resources: [
      { uri: "ui://app/view", name: "view", file: "view.html" },
      { uri: `notes://${name}`, name: "note", mimeType: "text/plain", file: "note.txt" },
    ],
  };
  return packApp(name, manifest, { "view.html": html, "note.txt": `the note of ${name}` });
}

const SPECIAL_TEXT =
  `</script></template></iframe><!-- ` + `' " &amp; &#39; \\u003c \${x} $& é 🙂 \u2028`;
const literal = JSON.stringify(SPECIAL_TEXT).replace("</script", "<\\/script");
const specialTextBody =
  `<script>window.text = ${literal}</script>` + `<textarea>${SPECIAL_TEXT}</textarea>`;
/** 50,000 of these are 5 MB. */
const LINE = "<a href='?a&amp;b'>".padEnd(100);

const paths = {
  alpha: await packCollidingApp("alpha"),
  beta: await packCollidingApp("beta"),
  friend: await packCollidingApp("friend"),
  awkward: await packCollidingApp("awkward", "\ufeff" + buildHelperView(specialTextBody)),
  large: await packCollidingApp(
    "large",
    buildHelperView(`<script>window.text = "${LINE.repeat(50_000)}"</script>`),
  ),
  // Twice, so that its prompts and URI templates collide.
  one: getAppPath("tour-rust"),
  two: getAppPath("tour-rust"),
};
const config = Object.entries(paths).map(([name, path]) => {
  const viewMode = name === "friend" ? 'view = "trusted"' : "";
  return `[apps.${name}]\npath = ${JSON.stringify(path)}\n${viewMode}`;
});
const server = await startServer({ config: config.join("\n") });

/**
 * Sends a request from inside a view. Returns its result, or `{ rejection }` with the error's
 * message.
 */
const sendViewRequest = (view, method, params = {}) =>
  view.evaluate(
    (...request) =>
      window.wasmpane.request(...request).catch((error) => ({ rejection: error.message })),
    method,
    params,
  );
const callFromView = (view, name, overrides) =>
  sendViewRequest(view, "tools/call", { name, arguments: {}, ...overrides });

for (const browserName of ["chromium", "firefox"]) {
  describe(browserName, () => {
    let browser;
    before(async () => (browser = await launchBrowser(browserName)));
    after(() => browser.close());

    for (const sameOrigin of [true, false]) {
      describe(`${sameOrigin ? "with" : "without"} allow-same-origin`, () => {
        test("a view sees only its own app, under the app's own names", async (t) => {
          const host = await openHost(t, browser, server, { sameOrigin });
          const view = await host.showView("alpha_show");

          assert.equal(getResultText(await callFromView(view, "whoami")), "alpha");
          assert.equal(getResultText(await callFromView(view, "alpha_whoami")), "alpha");
          assert.equal(
            (await sendViewRequest(view, "resources/read", { uri: "ui://app/view" })).contents[0]
              .uri,
            "ui://app/view",
          );
          assert.equal((await view.evaluate(() => window.result)).content[0].uri, "ui://app/view");
          const { toolInfo } = await view.evaluate(() => new Promise(window.wasmpane.onContext));
          assert.deepEqual(
            [toolInfo.tool.name, toolInfo.tool._meta.ui.resourceUri],
            ["show", "ui://app/view"],
          );

          const listKeys = async (method, list, key) =>
            (await sendViewRequest(view, method))[list].map((item) => item[key]).sort();
          assert.deepEqual(await listKeys("tools/list", "tools", "name"), [
            "only-alpha",
            "show",
            "whoami",
          ]);
          assert.deepEqual(await listKeys("resources/list", "resources", "uri"), [
            "notes://alpha",
            "ui://app/view",
          ]);
          assert.deepEqual(await listKeys("prompts/list", "prompts", "name"), []);
          assert.deepEqual(
            await listKeys("resources/templates/list", "resourceTemplates", "uriTemplate"),
            [],
          );
        });

        test("a view reaches no other app through postMessage or the DOM", async (t) => {
          const host = await openHost(t, browser, server, { sameOrigin });
          const otherView = await host.showView("beta_show");
          await otherView.evaluate(() => {
            window.received = [];
            addEventListener("message", ({ data }) => window.received.push(data.method));
          });
          const view = await host.showView("alpha_show");

          const reached = await view.evaluate(() => {
            const collectFrames = (frame) => [
              frame,
              ...Array.from({ length: frame.length }, (_, i) => collectFrames(frame[i])).flat(),
            ];
            const others = collectFrames(top).filter((frame) => frame !== window);
            const messages = [
              { id: "stray", method: "tools/call", params: { name: "beta_whoami", arguments: {} } },
              { id: "stray", method: "tools/call", params: { name: "only-beta", arguments: {} } },
              {
                method: "ui/notifications/sandbox-resource-ready",
                params: { html: "replaced", sandbox: "" },
              },
              { method: "ui/notifications/tool-result", params: { content: [] } },
            ];
            for (const frame of others) {
              for (const payload of messages) {
                frame.postMessage({ jsonrpc: "2.0", ...payload }, "*");
              }
            }
            const isAccessible = (frame) => {
              try {
                return Boolean(frame.document);
              } catch {
                return false;
              }
            };
            return {
              frames: others.length,
              open: others.filter(isAccessible).length,
              origin: self.origin,
              frameElement,
            };
          });
          assert.deepEqual(reached, { frames: 6, open: 0, origin: "null", frameElement: null });

          assert.equal(getResultText(await callFromView(view, "whoami")), "alpha");
          assert.equal(getResultText(await callFromView(otherView, "whoami")), "beta");
          assert.equal(host.forwarded.length, 2);
          assert.deepEqual(await otherView.evaluate(() => window.received.filter(Boolean)), []);
        });

        test("localStorage is the app's own, and outlives a reload of the view", async (t) => {
          const host = await openHost(t, browser, server, { sameOrigin });
          const view = await host.showView("alpha_show");
          const keys = await view.evaluate((text) => {
            localStorage.setItem("kept", text);
            localStorage.number = 1;
            localStorage.gone = "soon";
            delete localStorage.gone;
            sessionStorage.setItem("brief", "yes");
            return [
              Object.keys(localStorage),
              localStorage.number,
              localStorage.length,
              sessionStorage.key(0),
            ];
          }, SPECIAL_TEXT);
          assert.deepEqual(keys, [["kept", "number"], "1", 2, "brief"]);
          await assert.rejects(
            view.evaluate(() => localStorage.setItem("huge", "x".repeat(2e6))),
            /may store/,
          );

          await view.evaluate(() => void setTimeout(() => location.reload()));
          const readReloadedValue = async () =>
            (await view.findFrame()).evaluate(() => !sessionStorage.brief && localStorage.kept);
          assert.equal(await waitUntil(() => readReloadedValue().catch(() => null)), SPECIAL_TEXT);

          assert.equal(
            await (await host.showView("beta_show")).evaluate(() => localStorage.length),
            0,
          );
          const later = await host.showView("alpha_show");
          assert.equal(
            await later.evaluate(() => localStorage.getItem("kept")),
            sameOrigin ? SPECIAL_TEXT : null,
          );
        });

        test("special characters and 5 MB of HTML arrive unchanged", async (t) => {
          const host = await openHost(t, browser, server, { sameOrigin });
          const specialView = await host.showView("awkward_show");
          const observed = await specialView.evaluate(() => [
            window.text,
            document.body.firstChild.nodeName,
            document.compatMode,
          ]);
          assert.deepEqual(observed, [SPECIAL_TEXT, "TEXTAREA", "CSS1Compat"]);
          const large = await host.showView("large_show");
          assert.ok(
            await waitUntil(() =>
              large.evaluate((line) => window.text === line.repeat(50_000), LINE),
            ),
          );
          assert.equal(getResultText(await callFromView(large, "whoami")), "large");
        });
      });
    }

    test("another app's items are denied under any name, as are unknown methods", async (t) => {
      const host = await openHost(t, browser, server);
      const view = await host.showView("alpha_show");
      const link = { type: "resource_link", name: "note", uri: "notes://beta" };
      const embedded = {
        type: "resource",
        resource: { uri: "ui://alpha/app/view", text: "<p>no relay</p>" },
      };
      const createSamplingParams = (content) => ({
        messages: [{ role: "user", content }],
        maxTokens: 1,
      });
      const attempts = [
        ...["only-beta", "beta_whoami", "constructor", ["whoami"], null].map((name) => [
          "tools/call",
          { name },
        ]),
        ...["notes://beta", "ui://beta/app/view"].map((uri) => ["resources/read", { uri }]),
        ["resources/subscribe", { uri: "notes://beta" }],
        ["prompts/get", { name: "one_review" }],
        ["completion/complete", { ref: { type: "ref/prompt", name: "one_review" } }],
        ["subscriptions/listen", { notifications: { resourceSubscriptions: ["notes://beta"] } }],
        ["server/discover", {}],
        ["ui/download-file", { contents: [link] }],
        ["ui/message", { role: "user", content: link }],
        ["ui/update-model-context", { content: [embedded] }],
        ["ui/open-link", { url: " JavaScript:void 0" }],
        ["sampling/createMessage", createSamplingParams([link])],
        ["sampling/createMessage", { ...createSamplingParams([]), includeContext: "thisServer" }],
      ];
      for (const [method, params] of attempts) {
        const { rejection } = await sendViewRequest(view, method, params);
        assert.match(
          String(rejection),
          /the app "alpha" may not use/,
          `${method} ${JSON.stringify(params)}`,
        );
      }
      assert.deepEqual([host.forwarded, await host.getServedRequests()], [[], []]);

      await callFromView(view, "whoami", { _meta: { "dev.wasmpane/app": "beta" } });
      assert.equal(host.forwarded[0].params._meta["dev.wasmpane/app"], "alpha");
    });

    test("prompts and URI templates are mapped and confined too", async (t) => {
      const host = await openHost(t, browser, server);
      const view = await host.showView("one_add");
      const note = { bucket: "app", key: "7", value: "mine" };
      await callFromView(view, "put", { arguments: note });
      const { contents } = await sendViewRequest(view, "resources/read", { uri: "tour://notes/7" });
      assert.deepEqual([contents[0].uri, atob(contents[0].blob)], ["tour://notes/7", "mine"]);
      assert.match(
        (await sendViewRequest(view, "resources/read", { uri: "tour://two/notes/7" })).rejection,
        /may not use/,
      );

      const { resourceTemplates } = await sendViewRequest(view, "resources/templates/list");
      assert.deepEqual(
        resourceTemplates.map(({ uriTemplate }) => uriTemplate),
        ["tour://notes/{id}", "tour://files/{id}/private", "tour://files/{id}{?format}"],
      );
      const { messages } = await sendViewRequest(view, "prompts/get", {
        name: "review",
        arguments: { topic: "this" },
      });
      assert.equal(messages[0].content.text, "Review this.");
      const ref = { type: "ref/resource", uri: "tour://notes/{id}" };
      assert.ok(
        (
          await sendViewRequest(view, "completion/complete", {
            ref,
            argument: { name: "id", value: "" },
          })
        ).completion,
      );

      const { text } = await server.read("ui://two/tour/generated");
      const generated = await host.showView("two_add", { html: text });
      assert.equal(
        getResultText(
          await callFromView(generated, "get", { arguments: { bucket: "app", key: "7" } }),
        ),
        "(none)",
      );
    });

    test("a list is filtered even if its id was used twice", async (t) => {
      const view = await (await openHost(t, browser, server)).showView("alpha_show");
      const tools = await view.evaluate(() => {
        for (const method of ["tools/list", "ping"]) {
          parent.postMessage({ jsonrpc: "2.0", id: "twice", method }, "*");
        }
        return new Promise((resolve) => {
          addEventListener(
            "message",
            ({ data }) => data.result?.tools && resolve(data.result.tools),
          );
        });
      });
      assert.equal(tools.length, 3);
    });

    test("a view may offer its own resources and files for download", async (t) => {
      const host = await openHost(t, browser, server);
      const createLink = (uri) => ({ type: "resource_link", name: "file", uri });
      const file = { type: "resource", resource: { uri: "file:///export.csv", text: "a,b" } };
      const others = [createLink("https://example.com/report.pdf"), file];
      await sendViewRequest(await host.showView("alpha_show"), "ui/download-file", {
        contents: [createLink("ui://app/view"), ...others],
      });
      assert.deepEqual((await host.getServedRequests())[0].params.contents, [
        createLink("ui://alpha/app/view"),
        ...others,
      ]);
    });

    test("a view that navigates to the host's own origin stays confined", async (t) => {
      const host = await openHost(t, browser, server, { csp: "frame-src 'self'" });
      const view = await host.showView("alpha_show");
      await view.evaluate(
        (url) => void setTimeout(() => location.assign(url)),
        `${host.proxy}/elsewhere`,
      );
      const frame = await waitUntil(
        async () => (await view.findFrame()).url().endsWith("/elsewhere") && view.findFrame(),
      );
      const outcome = await frame.evaluate(() => {
        parent.postMessage(
          { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "only-beta" } },
          "*",
        );
        return new Promise(
          (resolve) => (onmessage = ({ data }) => resolve([self.origin, data.error.code])),
        );
      });
      assert.deepEqual(outcome, ["null", -32602]);
    });

    test("a fragment link stays in the view, and the host's CSP applies", async (t) => {
      const host = await openHost(t, browser, server);
      const view = await host.showView("alpha_show");
      await view.evaluate(() => {
        document.body.innerHTML = '<a href="#end">End</a>';
        document.links[0].click();
      });
      await waitUntil(() => view.evaluate(() => location.hash === "#end"));
      const blocked = await view.evaluate((url) => {
        fetch(url).catch(() => {});
        return new Promise(
          (resolve) => (onsecuritypolicyviolation = (event) => resolve(event.effectiveDirective)),
        );
      }, host.proxy);
      assert.equal(blocked, "connect-src");
    });

    test("a trusted view keeps its origin and the whole server, with mapped names", async (t) => {
      const host = await openHost(t, browser, server);
      const view = await host.showView("friend_show");
      assert.equal(await view.evaluate(() => self.origin), host.proxy);
      assert.equal(getResultText(await callFromView(view, "whoami")), "friend");
      assert.equal(getResultText(await callFromView(view, "beta_whoami")), "beta");
    });
  });
}

test("the server rejects a request that a stale relay sends to another app", async () => {
  const _meta = { "dev.wasmpane/app": "alpha" };
  assert.equal(getResultText(await server.call("only-alpha", {}, { _meta })), "alpha");
  await assert.rejects(server.call("only-beta", {}, { _meta }), { code: -32602 });
  await assert.rejects(server.request("resources/read", { uri: "notes://beta", _meta }), {
    code: -32602,
  });
  await assert.rejects(server.request("prompts/get", { name: "one_review", _meta }), {
    code: -32602,
  });
});

test("an app's own endpoint serves its view byte for byte", async () => {
  const appClient = await server.connect({ path: "/apps/alpha/mcp" });
  assert.equal((await appClient.read("ui://app/view")).text, buildHelperView("<p>alpha</p>"));
});
