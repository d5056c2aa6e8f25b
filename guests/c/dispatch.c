// The exports that run a handler, and the functions with which the handler replies.

#include <stdio.h>

#include "internal.h"

struct wp_call wp_call;

/// Weak, so that an app that never prints imports no WASI functions.
[[gnu::weak]] extern FILE *const stdout;

/// By default, output that is not a terminal is buffered until exit, and an instance never exits.
[[gnu::constructor]] static void enable_line_buffering(void) {
  if (&stdout) setvbuf(stdout, nullptr, _IOLBF, 0);
}

/// Copies a handler's `text`, which may be on its stack.
static bindings_string_t copy_string(const char *text) {
  size_t size = strlen(text);
  return (bindings_string_t){(uint8_t *)wp_copy(text, size), size};
}

static void add_block(wasmpane_app_replies_content_t block) {
  if (wp_call.kind == TOOL)
    *APPEND(wp_call.blocks) = block;
  else
    *APPEND(wp_call.messages) = (wasmpane_app_replies_message_t){wp_call.as_assistant, block};
}

static void add_contents(const char *mime_type, wasmpane_app_replies_body_t body) {
  *APPEND(wp_call.contents) = (wasmpane_app_replies_contents_t){
      .uri = borrow_string(wp_call.uri),
      .mime_type = borrow_optional_string(mime_type ?: wp_call.mime_type),
      .body = body};
}

void wp_reply_text(const char *text) {
  bindings_string_t copy = copy_string(wp_call.kind == VIEW ? wp_inline_helper(text) : text);
  if (wp_call.uri)
    add_contents(nullptr,
                 (wasmpane_app_replies_body_t){WASMPANE_APP_REPLIES_BODY_TEXT, .val.text = copy});
  else
    add_block(
        (wasmpane_app_replies_content_t){WASMPANE_APP_REPLIES_CONTENT_TEXT, .val.text = copy});
}

void wp_reply_bytes(const char *mime_type, wp_bytes bytes) {
  bindings_list_u8_t data = {(uint8_t *)wp_copy(bytes.data, bytes.size), bytes.size};
  if (wp_call.uri) {
    mime_type = mime_type ? as_c_string(copy_string(mime_type)) : nullptr;
    add_contents(mime_type,
                 (wasmpane_app_replies_body_t){WASMPANE_APP_REPLIES_BODY_BYTES, .val.bytes = data});
    return;
  }
  wasmpane_app_replies_media_t media = {copy_string(mime_type ?: "application/octet-stream"), data};
  if (mime_type && strncmp(mime_type, "audio/", 6) == 0)
    add_block(
        (wasmpane_app_replies_content_t){WASMPANE_APP_REPLIES_CONTENT_AUDIO, .val.audio = media});
  else
    add_block(
        (wasmpane_app_replies_content_t){WASMPANE_APP_REPLIES_CONTENT_IMAGE, .val.image = media});
}

void wp_reply_json(const char *json) { wp_call.structured = wp_copy(json, strlen(json)); }

void wp_reply_as_assistant(bool assistant) { wp_call.as_assistant = assistant; }

void wp_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  wp_call.failure = wp_call.failure ?: wp_vformat(format, arguments);
  va_end(arguments);
}

const char *wp_recover(void) {
  const char *reason = wp_call.failure;
  wp_call.failure = nullptr;
  wp_call.has_altered_string = false;
  return reason;
}

const char *wp_require_c_string(wp_bytes text, const char *label) {
  if (!text.data || strlen(text.data) == text.size) return text.data;
  // Not `wp_fail`, so that an app that never formats text does not link `printf`.
  static const char SUFFIX[] = " contains a NUL character (U+0000), which this app cannot accept";
  char *message = wp_alloc(strlen(label) + sizeof SUFFIX);
  wp_call.failure = wp_call.failure ?: strcat(strcpy(message, label), SUFFIX);
  wp_call.has_altered_string = true;

  // The handler runs on, and a truncated string could name something that the caller did not.
  static const char REPLACEMENT[] = "\ufffd";
  char *altered = wp_alloc(text.size * strlen(REPLACEMENT) + 1);
  char *out = altered;
  for (size_t i = 0; i < text.size; i++) {
    if (text.data[i])
      *out++ = text.data[i];
    else
      out = strcpy(out, REPLACEMENT) + strlen(REPLACEMENT);
  }
  return altered;
}

wp_bytes wp_argument_bytes(const char *name) {
  for (size_t i = 0; i < wp_call.arguments.len; i++) {
    auto pair = wp_call.arguments.ptr[i];
    if (pair.f0.len == strlen(name) && strcmp(as_c_string(pair.f0), name) == 0)
      return as_bytes(pair.f1);
  }
  return (wp_bytes){};
}

const char *wp_argument(const char *name) {
  return wp_require_c_string(wp_argument_bytes(name), name);
}

/// Ends the call. Returns true if the reply is valid, and otherwise sets `failure`.
static bool finish_call(bool found, wasmpane_app_replies_failure_t *failure) {
  if (&stdout) fflush(stdout);
  if (wp_call.failure) {
    failure->tag = WASMPANE_APP_REPLIES_FAILURE_FAILED;
    failure->val.failed = borrow_string(wp_call.failure);
  } else if (wp_call.input_request) {
    failure->tag = WASMPANE_APP_REPLIES_FAILURE_NEEDS_INPUT;
    failure->val.needs_input.requests = borrow_string(wp_call.input_request);
    failure->val.needs_input.state = borrow_optional_string(nullptr);
  } else {
    failure->tag = WASMPANE_APP_REPLIES_FAILURE_NOT_FOUND;
  }
  return found && !wp_call.failure && !wp_call.input_request;
}

bool exports_wasmpane_app_handler_call_tool(bindings_string_t *name,
                                            exports_wasmpane_app_handler_json_t *arguments,
                                            exports_wasmpane_app_handler_tool_result_t *result,
                                            exports_wasmpane_app_handler_failure_t *failure) {
  wp_call = (struct wp_call){.kind = TOOL};
  const char *requested_name = as_c_string(*name);
  wp_json arguments_json = as_c_string(*arguments);
  const wp_tool *found = nullptr;
  FOR_EACH(tool, wp_main.tools) {
    if (strcmp(tool->name, requested_name) == 0) found = tool;
  }
  if (found) found->call(arguments_json);

  *result = (exports_wasmpane_app_handler_tool_result_t){.content = wp_call.blocks};
  if (wp_call.structured)
    result->structured = (typeof(result->structured)){true, borrow_string(wp_call.structured)};
  return finish_call(found, failure);
}

/// Runs the read handler of the view or resource that the host selected.
static void run_read_handler(void) {
  bindings_string_t selected;
  if (!wasmpane_app_routing_declared_uri(&selected)) return;
  FOR_EACH(view, wp_main.views) {
    if (!view->read || strcmp(view->uri, as_c_string(selected)) != 0) continue;
    wp_call.kind = VIEW;
    view->read(wp_call.uri);
    return;
  }
  FOR_EACH(resource, wp_main.resources) {
    if (strcmp(resource->uri, as_c_string(selected)) != 0) continue;
    wp_call.mime_type = resource->mime_type;
    resource->read(wp_call.uri);
    return;
  }
}

bool exports_wasmpane_app_handler_read_resource(
    bindings_string_t *uri, bindings_list_tuple2_string_string_t *variables,
    exports_wasmpane_app_handler_list_contents_t *contents,
    exports_wasmpane_app_handler_failure_t *failure) {
  wp_call = (struct wp_call){.kind = RESOURCE, .arguments = *variables};
  wp_call.uri = wp_require_c_string(as_bytes(*uri), "the URI");
  if (!wp_call.failure) run_read_handler();
  *contents = wp_call.contents;
  return finish_call(contents->len > 0, failure);
}

bool exports_wasmpane_app_prompts_get_prompt(bindings_string_t *name,
                                             bindings_list_tuple2_string_string_t *arguments,
                                             exports_wasmpane_app_prompts_list_message_t *messages,
                                             exports_wasmpane_app_prompts_failure_t *failure) {
  wp_call = (struct wp_call){.kind = PROMPT, .arguments = *arguments};
  const char *requested_name = as_c_string(*name);
  const wp_prompt *found = nullptr;
  FOR_EACH(prompt, wp_main.prompts) {
    if (strcmp(prompt->name, requested_name) == 0) found = prompt;
  }
  if (found) found->get();
  *messages = wp_call.messages;
  return finish_call(found, failure);
}

void exports_wasmpane_app_prompts_complete(exports_wasmpane_app_prompts_json_t *,
                                           bindings_list_string_t *values) {
  *values = (bindings_list_string_t){};
}
