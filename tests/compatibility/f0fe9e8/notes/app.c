// The source of ../notes.wasm, which the release f0fe9e8 built with its own C SDK:
//
//   wasmpane build notes --no-check --output notes.wasm
//
// Never rebuild it with a later binary: the tests need an app that matches URIs by itself and reads
// its responses from `request.answers`.

#include "internal.h"

static void read_private_note(const char *) { wp_reply_text("private"); }
static void read_public_note(const char *) { wp_reply_text("public"); }

static void set_count(wp_json arguments) {
  const char *count = wp_string(wp_field(arguments, "count"), "");
  if (wp_storage_set(WP_APP, "count", wp_bytes_of(count))) wp_reply_text("ok");
}

static void notify_change(wp_json arguments) {
  wp_resource_changed(wp_string(wp_field(arguments, "uri"), ""));
  wp_reply_text("ok");
}

/// Requests a confirmation as that release's Rust SDK does: under a `key` that does not depend on
/// `message`, and with the earlier responses in the state. Returns the response, or null.
static wp_json request_confirmation(const char *key, const char *message) {
  wasmpane_app_request_answered_t answers;
  wp_json response = nullptr;
  if (wasmpane_app_request_answers(&answers)) {
    if (answers.state.is_some) response = wp_field(text_of(answers.state.val), key);
    response = response ?: wp_field(text_of(answers.responses), key);
  }
  if (response) {
    const char *separator = wp_call.answers.size ? "," : "";
    wp_append(&wp_call.answers, "%s%s:%s", separator, wp_quote(key), wp_json_text(response));
    return response;
  }
  const char *schema = WP_JSON(
      {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]});
  const char *params =
      wp_format(WP_JSON({"message": %s, "requestedSchema": %s}), wp_quote(message), schema);
  wp_call.question = wp_format(WP_JSON({%s: {"method": "elicitation/create", "params": %s}}),
                               wp_quote(key), params);
  return nullptr;
}

/// Replies with the count and the first response, without validating that response.
static void delete_notes(wp_json arguments) {
  wp_bytes count;
  if (!wp_storage_get(WP_APP, "count", &count)) return;
  wp_json response = request_confirmation("confirm", wp_format("Delete %s notes?", count.data));
  if (!response) return;
  bool asks_twice = wp_bool(wp_field(arguments, "twice"), false);
  if (asks_twice && !request_confirmation("again", "Are you certain?")) return;
  wp_reply_json(wp_format(WP_JSON({"count": %s, "response": %s}), count.data,
                          wp_json_text(response)));
}

const wp_app wp_main = {
    .tools = WP_LIST(wp_tool,
        {"set_count", .call = set_count},
        {"notify_change", .call = notify_change},
        {"delete_notes", .call = delete_notes}),
    .resources = WP_LIST(wp_resource,
        {"private_note", .uri = "notes://{id}/private", .read = read_private_note,
         .scopes = WP_STRINGS("notes:private")},
        {"diary", .uri = "notes://diary", .read = read_private_note,
         .scopes = WP_STRINGS("notes:diary")},
        {"public_note", .uri = "notes://{id}{?format}", .read = read_public_note}),
};
