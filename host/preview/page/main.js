// Starts the preview, and subscribes to the server's events: apps, build status, drafts and log.

/** @import { BuildStatus } from "./types.js" */
import { showConnectionSnippets } from "./connect.js";
import { createCodeBlock, createElement, getElement, setChildren } from "./dom.js";
import { inspector } from "./inspector.js";
import { EVENTS_URL, fetchPageSetup } from "./token.js";
import { Workbench } from "./workbench.js";

const STATUS_LABELS = {
  ready: "Watching for changes",
  building: "Building…",
  failed: "Build failed",
  offline: "Server stopped",
};

const status = getElement("#status", HTMLElement);
const buildFailure = getElement("#build-failure", HTMLElement);

const setup = await fetchPageSetup();
const workbench = new Workbench(setup);
showConnectionSnippets(setup);

const events = new EventSource(EVENTS_URL);
events.addEventListener("apps", ({ data }) => void workbench.updateApps(JSON.parse(data)));
events.addEventListener("build", ({ data }) => showBuildStatus(JSON.parse(data)));
events.addEventListener("drafts", ({ data }) => workbench.setDrafts(JSON.parse(data)));
events.addEventListener("log", ({ data }) => inspector.recordLog(JSON.parse(data)));
events.addEventListener("error", () => {
  showStatus("offline");
  // The next server at this address has a different sandbox origin, which this page's CSP does not
  // allow. Only a reload gets the new CSP.
  events.addEventListener("open", () => location.reload());
});

window.addEventListener("keydown", (event) => {
  const isTyping =
    event.target instanceof Element &&
    event.target.matches("input:not([type=radio], [type=checkbox]), textarea");
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    workbench.requestPanel.submitForm();
  } else if (event.key === "/" && !isTyping) {
    workbench.navigation.focusFilter();
  } else {
    return;
  }
  event.preventDefault();
});

/** @param {BuildStatus} build */
function showBuildStatus(build) {
  showStatus(build.state);
  if (build.state === "ready") setChildren(buildFailure);
  if (build.state === "failed") {
    setChildren(
      buildFailure,
      createElement("h2", {}, "The build failed. Save a file to try again."),
      createCodeBlock(build.output),
    );
  }
}

/** @param {keyof typeof STATUS_LABELS} state */
function showStatus(state) {
  status.dataset.state = state;
  setChildren(status, STATUS_LABELS[state]);
}
