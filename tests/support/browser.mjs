// Starts the installed Chromium or Firefox, headless, and unable to reach anything but loopback.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import puppeteer from "puppeteer-core";

/** Long, because a loaded machine can take most of a minute to start a browser. */
export const BROWSER_TIMEOUT_MS = 120_000;

const LAUNCH_OPTIONS = {
  chromium: (proxyPort) => ({
    browser: "chrome",
    executablePath: findExecutable("chromium"),
    args: [
      // Chromium's own sandbox needs privileges that containers lack. Frames' sandboxes do not
      // depend on it.
      "--no-sandbox",
      "--disable-gpu",
      "--disable-component-update",
      `--proxy-server=127.0.0.1:${proxyPort}`,
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  }),
  firefox: (proxyPort) => ({
    browser: "firefox",
    executablePath: findExecutable("firefox-esr"),
    extraPrefsFirefox: {
      "network.proxy.type": 1,
      "network.proxy.http": "127.0.0.1",
      "network.proxy.http_port": proxyPort,
      "network.proxy.ssl": "127.0.0.1",
      "network.proxy.ssl_port": proxyPort,
      "network.proxy.failover_direct": false,
      "network.proxy.allow_bypass": false,
      "network.dns.forceResolve": "127.0.0.1",
      "network.trr.mode": 5,
    },
  }),
};

function findExecutable(program) {
  return execFileSync("which", [program], { encoding: "utf8" }).trim();
}

/** Returns a puppeteer `Browser`, which the caller closes. `name` is "chromium" or "firefox". */
export async function launchBrowser(name = "chromium") {
  // Browsers bypass their proxy for loopback. This one drops all other traffic, including the
  // browser's own telemetry.
  const rejectingProxy = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(rejectingProxy.unref(), "listening");
  const browser = await puppeteer.launch({
    ...LAUNCH_OPTIONS[name](rejectingProxy.address().port),
    timeout: BROWSER_TIMEOUT_MS,
  });
  return browser.once("disconnected", () => rejectingProxy.close());
}

/** Opens a page with `BROWSER_TIMEOUT_MS` as its timeout, and closes it when the test `t` ends. */
export async function openPage(t, browser) {
  const page = await browser.newPage();
  page.setDefaultTimeout(BROWSER_TIMEOUT_MS);
  t.after(() => page.close());
  return page;
}
