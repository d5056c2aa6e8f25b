// Represents tools, prompts and resources uniformly: each entry has a form schema and a request.

/** @import { Prompt, Resource, ResourceTemplateType } from "@modelcontextprotocol/client" */
/** @import { McpClient } from "./mcp.js" */
/** @import { AppSummary, CatalogEntry, JsonObject, JsonSchema, UiTool } from "./types.js" */
import { expandTemplate, listVariables } from "./uri-template.js";

/**
 * Lists the endpoint's entries, grouped by app.
 * @param {McpClient} client
 * @param {AppSummary[]} apps
 * @returns {Promise<CatalogEntry[]>}
 */
export async function listEntries(client, apps) {
  /** @type {[UiTool[], Prompt[], Resource[], ResourceTemplateType[]]} */
  const [tools, prompts, resources, templates] = await Promise.all([
    client.listAllPages("tools/list", "tools"),
    client.listAllPages("prompts/list", "prompts"),
    client.listAllPages("resources/list", "resources"),
    client.listAllPages("resources/templates/list", "resourceTemplates"),
  ]);
  const listingsByKind = {
    tool: new Map(tools.map((tool) => [tool.name, tool])),
    prompt: new Map(prompts.map((prompt) => [prompt.name, prompt])),
    resource: new Map(
      [...resources, ...templates].map((resource) => [getUriOrTemplate(resource), resource]),
    ),
  };
  return apps.flatMap((app) =>
    /** @type {const} */ (["tool", "prompt", "resource"]).flatMap((kind) =>
      app.names[kind].flatMap(([published, declared]) => {
        const listing = listingsByKind[kind].get(published);
        // The key uses the declared name, so a selection survives a reload that changes the
        // published name.
        const entry = /** @type {CatalogEntry} */ ({
          key: `${app.name}/${kind}/${declared}`,
          label: declared,
          app,
          kind,
          listing,
        });
        return listing ? { ...entry, schema: getFormSchema(entry) } : [];
      }),
    ),
  );
}

/**
 * Returns the method and parameters that run `entry` with the values of its form.
 * @param {CatalogEntry} entry
 * @param {JsonObject} values
 * @returns {[string, JsonObject]}
 */
export function buildRequest({ kind, listing }, values) {
  if (kind === "resource") {
    return ["resources/read", { uri: expandTemplate(getUriOrTemplate(listing), values) }];
  }
  return [
    kind === "tool" ? "tools/call" : "prompts/get",
    { name: listing.name, arguments: values },
  ];
}

/**
 * Whether `entry` is safe to run automatically. As in MCP, a tool is assumed to have side effects
 * unless it has `readOnlyHint`.
 * @param {CatalogEntry} entry
 */
export function isReadOnly(entry) {
  return entry.kind !== "tool" || entry.listing.annotations?.readOnlyHint === true;
}

/** @param {CatalogEntry} entry */
export function getViewUri(entry) {
  return entry.kind === "tool" ? entry.listing._meta?.ui?.resourceUri : undefined;
}

/**
 * @param {UiTool} tool
 * @param {"model" | "app"} audience
 */
export function isVisibleTo(tool, audience) {
  return tool._meta?.ui?.visibility?.includes(audience) ?? true;
}

/** @param {Resource | ResourceTemplateType} resource */
function getUriOrTemplate(resource) {
  return "uri" in resource ? resource.uri : resource.uriTemplate;
}

/**
 * @param {CatalogEntry} entry
 * @returns {JsonSchema}
 */
function getFormSchema({ kind, listing }) {
  if (kind === "tool") return /** @type {JsonSchema} */ (listing.inputSchema);
  /** @type {Prompt["arguments"] & {}} */
  const inputs =
    kind === "prompt" ? (listing.arguments ?? []) : listVariables(getUriOrTemplate(listing));
  return {
    properties: Object.fromEntries(
      inputs.map(({ name, description }) => [name, { type: "string", description }]),
    ),
    required: inputs.filter((input) => input.required).map((input) => input.name),
  };
}
