// Coordinates the panels: tracks the selected entry, runs it, and preserves it when apps reload.

/** @import { AppSummary, CatalogEntry, JsonObject, PageSetup, ViewDraft } from "./types.js" */
import { renderResult } from "./content.js";
import { createCodeBlock, createGroup, getErrorMessage } from "./dom.js";
import { showElicitationDialog } from "./elicitation.js";
import { buildRequest, getViewUri, listEntries } from "./entries.js";
import { inspector } from "./inspector.js";
import { McpClient } from "./mcp.js";
import { showToModel, showViewContext, showViewMessage } from "./model-panel.js";
import { NavigationPanel } from "./navigation.js";
import { RequestPanel } from "./request-panel.js";
import { ResultPanel } from "./result-panel.js";
import { readView } from "./view-requests.js";

/**
 * @typedef {object} EntryRun
 * @property {JsonObject} values The form's values.
 * @property {JsonObject} [result]
 * @property {string} [html] The HTML of the view that shows the result.
 * @property {AbortController} cancellation
 */

const PLACEHOLDERS = {
  tool: "Call the tool to see its result here.",
  prompt: "Get the prompt to see its messages here.",
  resource: "Read the resource to see its contents here.",
};

/** An editor saves in several steps, and a fast build can supersede a draft within this delay. */
const DRAFT_DEBOUNCE_MS = 250;

export class Workbench {
  resultPanel = new ResultPanel();
  navigation = new NavigationPanel((entry) => this.#chooseEntry(entry));
  requestPanel = new RequestPanel({
    onRun: (entry, values) => void this.#runEntry(entry, values),
    onCancel: () => this.#lastRun?.cancellation.abort(),
  });
  /** @type {CatalogEntry[]} */
  #entries = [];
  /** @type {AppSummary[]} */
  #apps = [];
  /** @type {CatalogEntry | undefined} */
  #selected;
  /** @type {EntryRun | undefined} The most recent run of the selected entry. */
  #lastRun;
  /** @type {ViewDraft[]} */
  #drafts = [];
  #draftTimer = 0;
  #setup;
  #client;

  /** @param {PageSetup} setup */
  constructor(setup) {
    this.#setup = setup;
    this.#client = new McpClient(setup.version, inspector, showElicitationDialog);
    window.addEventListener("hashchange", () => this.#selectEntry(this.#findLinkedEntry()));
  }

  /**
   * Applies the server's list of apps, at startup and after each reload.
   * @param {AppSummary[]} apps
   */
  async updateApps(apps) {
    this.#apps = apps;
    const entries = await listEntries(this.#client, apps);
    // A newer list arrived during the request.
    if (this.#apps !== apps) return;
    this.#entries = entries;
    const previous = this.#selected;
    const current = entries.find((entry) => entry.key === previous?.key);
    if (!current) return this.#selectEntry(this.#findLinkedEntry());

    this.#selected = current;
    this.navigation.showEntries(entries, current);
    // If the entry is unchanged, the form is not rebuilt, so it keeps its focus and partial input.
    if (JSON.stringify(current) === JSON.stringify(previous)) return;
    this.requestPanel.showEntry(current);
    const lastRun = this.#lastRun;
    if (!lastRun) showToModel(current);
    else if (this.requestPanel.repeatsOnSave) await this.#runEntry(current, lastRun.values);
    else if (lastRun.result) await this.#runEntry(current, lastRun.values, lastRun.result);
  }

  /** @param {ViewDraft[]} drafts */
  setDrafts(drafts) {
    if (drafts.length + this.#drafts.length === 0) return;
    this.#drafts = drafts;
    clearTimeout(this.#draftTimer);
    this.#draftTimer = setTimeout(() => void this.#refreshView(), DRAFT_DEBOUNCE_MS);
  }

  /** Shows the last result again if its view has changed. */
  async #refreshView() {
    const entry = this.#selected;
    const lastRun = this.#lastRun;
    if (!entry || !lastRun?.result) return;
    const source = await this.#readLatestView(entry);
    if (this.#lastRun === lastRun && source?.html !== lastRun.html) {
      await this.#runEntry(entry, lastRun.values, lastRun.result);
    }
  }

  /**
   * @param {CatalogEntry} entry
   * @param {AbortSignal} [signal]
   */
  async #readLatestView(entry, signal) {
    const uri = getViewUri(entry);
    if (!uri) return undefined;
    const source = await readView(this.#client, entry.app.name, uri, signal);
    const draft = this.#drafts.find(({ built }) => built === source.html);
    return { ...source, html: draft?.saved ?? source.html };
  }

  /** Returns the entry in the URL's fragment, or else the first with a view, or else the first. */
  #findLinkedEntry() {
    const entries = this.#entries;
    return (
      entries.find((entry) => getEntryHash(entry) === location.hash) ??
      entries.find(getViewUri) ??
      entries[0]
    );
  }

  /** @param {CatalogEntry} entry */
  #chooseEntry(entry) {
    history.replaceState(null, "", getEntryHash(entry));
    this.#selectEntry(entry);
    this.requestPanel.focusFirstField();
  }

  /** @param {CatalogEntry | undefined} entry */
  #selectEntry(entry) {
    this.#lastRun?.cancellation.abort();
    this.#lastRun = undefined;
    this.#selected = entry;
    this.navigation.showEntries(this.#entries, entry);
    this.requestPanel.showEntry(entry);
    this.requestPanel.endProgress();
    this.resultPanel.showPlaceholder(
      entry ? PLACEHOLDERS[entry.kind] : "An app’s tools appear here as soon as it loads.",
    );
    showToModel(entry);
    this.requestPanel.runIfReadOnly();
  }

  /**
   * As in a chat client, the view opens while the call is still in progress.
   * @param {CatalogEntry} entry
   * @param {JsonObject} values
   * @param {JsonObject} [cachedResult] If given, it is shown and no request is sent.
   */
  async #runEntry(entry, values, cachedResult) {
    this.#lastRun?.cancellation.abort();
    /** @type {EntryRun} */
    const run = { values, result: cachedResult, cancellation: new AbortController() };
    this.#lastRun = run;
    const { signal } = run.cancellation;
    const onProgress = (/** @type {JsonObject} */ report) => this.requestPanel.showProgress(report);
    onProgress({});
    showToModel(entry);
    let view;
    try {
      view = await this.#openView(entry, run);
      run.result ??= await this.#client.sendRequest(...buildRequest(entry, values), {
        signal,
        onProgress,
        schema: entry.schema,
      });
      if (view) {
        view.sendToolResult(run.result);
      } else {
        this.resultPanel.showResult(
          renderResult(entry.kind, run.result),
          run.result.isError === true,
        );
      }
      showToModel(entry, run.result);
    } catch (error) {
      view?.sendToolCancelled(getErrorMessage(error));
      if (this.#lastRun !== run || (view && signal.aborted)) return;
      if (signal.aborted) {
        this.resultPanel.showPlaceholder("Cancelled.");
      } else {
        this.resultPanel.showResult(
          [createGroup("Error", createCodeBlock(getErrorMessage(error)))],
          true,
        );
      }
    } finally {
      if (this.#lastRun === run) this.requestPanel.endProgress();
    }
  }

  /**
   * @param {CatalogEntry} entry
   * @param {EntryRun} run
   */
  async #openView(entry, run) {
    const source = await this.#readLatestView(entry, run.cancellation.signal);
    if (!source || entry.kind !== "tool") return undefined;
    run.html = source.html;
    return this.resultPanel.showView(source, entry.listing, run.values, {
      proxyOrigin: this.#setup.proxyOrigin,
      client: this.#client,
      getTools: () =>
        this.#entries.flatMap((other) => (other.kind === "tool" ? other.listing : [])),
      observer: inspector,
      onModelContext: showViewContext,
      onMessage: showViewMessage,
    });
  }
}

/** @param {CatalogEntry} entry */
function getEntryHash(entry) {
  return `#${encodeURI(entry.key)}`;
}
