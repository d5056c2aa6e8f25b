// Converts `wp_main` to the manifest of wit/app.wit.

#include "internal.h"

#define TO_LISTING(item)                                                                       \
  (wasmpane_app_declarations_listing_t) {                                                      \
    .name = borrow_string((item)->name ?: ""), .title = borrow_optional_string((item)->title), \
    .description = borrow_optional_string((item)->description),                                \
    .scopes = borrow_strings((item)->scopes), .extra = borrow_optional_json((item)->extra),    \
  }

static const char HELPER_TAG[] = "<script src=\"wasmpane.js\"></script>";
static const char HELPER_SOURCE[] = {
#embed "../view/wasmpane.js"
    , 0};

const char *wp_inline_helper(const char *html) {
  const char *tag = strstr(html, HELPER_TAG);
  if (!tag) return html;
  return wp_format("%.*s<script>%s</script>%s", (int)(tag - html), html, HELPER_SOURCE,
                   tag + strlen(HELPER_TAG));
}

static wasmpane_app_declarations_option_json_t borrow_optional_json(const char *json) {
  return (wasmpane_app_declarations_option_json_t){json, borrow_optional_string(json).val};
}

static bindings_list_string_t borrow_strings(const char *const *items) {
  bindings_list_string_t list = {};
  for (; items && *items; items++) *APPEND(list) = borrow_string(*items);
  return list;
}

static bindings_option_list_string_t borrow_optional_strings(const char *const *items) {
  return (bindings_option_list_string_t){items, borrow_strings(items)};
}

/// Logs and aborts unless `is_present`. The host cannot detect a missing field, and `describe`
/// cannot return an error.
static void require_field(bool is_present, const char *owner, const char *field) {
  if (is_present) return;
  wp_log(WP_ERROR, "%s in wp_main lacks %s", owner ?: "an entry", field);
  abort();
}

/// Returns `extra` with `annotations.readOnlyHint` set, and with all of its other fields.
static wp_json add_read_only_hint(wp_json extra) {
  wp_json annotations = wp_copy_json(wp_field(extra, "annotations") ?: "{}");
  return wp_set_field(extra, "annotations", wp_set_field(annotations, "readOnlyHint", "true"));
}

static wasmpane_app_declarations_tool_t describe_tool(const wp_tool *tool) {
  require_field(tool->call, tool->name, ".call");
  wp_tool with_defaults = *tool;
  if (tool->read_only) with_defaults.extra = add_read_only_hint(tool->extra ?: "{}");
  return (wasmpane_app_declarations_tool_t){
      .listing = TO_LISTING(&with_defaults),
      .input_schema = borrow_string(tool->input_schema ?: WP_JSON({"type":"object"})),
                                        .output_schema = borrow_optional_json(tool->output_schema),
                                        .view = borrow_optional_string(tool->view),
                                        .visibility = borrow_optional_strings(tool->visibility),
      };
}

static wasmpane_app_declarations_view_t describe_view(const wp_view *view) {
  require_field(view->html || view->read, view->uri, ".html or .read");
  wp_view with_defaults = *view;
  with_defaults.name = view->name ?: view->uri;
  return (wasmpane_app_declarations_view_t){
      .listing = TO_LISTING(&with_defaults),
      .uri = borrow_string(view->uri ?: ""),
      .html = borrow_optional_string(view->html ? wp_inline_helper(view->html) : nullptr),
      .policy.connect_domains = borrow_optional_strings(view->connect_domains),
      .policy.resource_domains = borrow_optional_strings(view->resource_domains),
      .policy.frame_domains = borrow_optional_strings(view->frame_domains),
      .policy.base_uri_domains = borrow_optional_strings(view->base_uri_domains),
      .policy.sandbox = borrow_optional_strings(view->sandbox),
      .policy.permissions = view->permissions,
      .policy.domain = borrow_optional_string(view->domain),
      .policy.prefers_border = {view->border != WP_BORDER_UNSTATED, view->border == WP_BORDER},
  };
}

static wasmpane_app_declarations_prompt_t describe_prompt(const wp_prompt *prompt) {
  require_field(prompt->get, prompt->name, ".get");
  wasmpane_app_declarations_prompt_t declared = {.listing = TO_LISTING(prompt)};
  FOR_EACH(argument, prompt->arguments) {
    *APPEND(declared.arguments) = (wasmpane_app_declarations_prompt_argument_t){
        borrow_string(argument->name ?: ""), borrow_optional_string(argument->description),
        argument->required};
  }
  return declared;
}

static void append_directories(wasmpane_app_declarations_needs_t *needs, const char *const *paths,
                               bool writable) {
  for (; paths && *paths; paths++)
    *APPEND(needs->dirs) = (wasmpane_app_declarations_dir_t){borrow_string(*paths), writable};
}

static wasmpane_app_declarations_needs_t describe_needs(const wp_app *app) {
  wasmpane_app_declarations_needs_t needs = {.http = borrow_strings(app->http)};
  append_directories(&needs, app->dirs, false);
  append_directories(&needs, app->writable_dirs, true);
  FOR_EACH(setting, app->settings) {
    require_field(setting->name, "a setting", ".name");
    *APPEND(needs.settings) = (wasmpane_app_declarations_setting_t){
        borrow_string(setting->name), borrow_string(setting->description ?: ""), setting->secret,
        borrow_optional_string(setting->fallback)};
  }
  return needs;
}

void exports_wasmpane_app_handler_describe(exports_wasmpane_app_handler_manifest_t *manifest) {
  *manifest = (exports_wasmpane_app_handler_manifest_t){
      .version = borrow_string(wp_main.version ?: "0.1.0"),
      .title = borrow_optional_string(wp_main.title),
      .instructions = borrow_optional_string(wp_main.instructions),
      .needs = describe_needs(&wp_main),
      .extra = borrow_optional_json(wp_main.extra),
  };
  FOR_EACH(tool, wp_main.tools) *APPEND(manifest->tools) = describe_tool(tool);
  FOR_EACH(view, wp_main.views) *APPEND(manifest->views) = describe_view(view);
  FOR_EACH(prompt, wp_main.prompts) *APPEND(manifest->prompts) = describe_prompt(prompt);
  FOR_EACH(resource, wp_main.resources) {
    require_field(resource->name, resource->uri, ".name");
    require_field(resource->read, resource->uri, ".read");
    *APPEND(manifest->resources) = (wasmpane_app_declarations_data_resource_t){
        TO_LISTING(resource), borrow_string(resource->uri ?: ""),
        borrow_optional_string(resource->mime_type)};
  }
}
