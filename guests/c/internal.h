// Declarations that the SDK's source files share. Apps do not include this header.
#pragma once

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bindings.h"
#include "wasmpane.h"

/// Loops over a `WP_LIST`, which may be null and ends with an item that is all zeros.
#define FOR_EACH(item, list)                                                                       \
  for (auto item = (list); item && (item->name || memcmp(item, &(typeof(*item)){}, sizeof *item)); \
       item++)

/// Appends a zeroed item to a list of the bindings, and evaluates to the item's address.
#define APPEND(list) \
  ((list).ptr = wp_grow_list((list).ptr, (list).len, sizeof *(list).ptr), &(list).ptr[(list).len++])

/// The state of the call being served.
extern struct wp_call {
  enum { TOOL, RESOURCE, VIEW, PROMPT } kind;
  /// The requested URI, and the declared MIME type of the resource.
  const char *uri, *mime_type;
  /// A prompt's arguments, or a URI template's variables.
  bindings_list_tuple2_string_string_t arguments;

  /// The reply so far. `kind` determines which list is used.
  wasmpane_app_replies_list_content_t blocks;
  exports_wasmpane_app_handler_list_contents_t contents;
  exports_wasmpane_app_prompts_list_message_t messages;
  const char *structured;
  bool as_assistant;

  /// The message of the first `wp_fail`, or null.
  const char *failure;
  /// Whether the handler got a string that was altered to remove a NUL. It must then change nothing
  /// on the basis of that string, so writes to storage and HTTP requests fail too.
  bool has_altered_string;
  /// The JSON of the input request that ends this call, or null.
  const char *input_request;
  /// The message of each `wp_ask` so far.
  struct {
    const char **ptr;
    size_t len;
  } elicited_messages;
} wp_call;

/// Returns `items`, reallocated if necessary to hold `count + 1` items of `item_size` bytes.
void *wp_grow_list(void *items, size_t count, size_t item_size);
char *wp_vformat(const char *format, va_list arguments);
/// Returns a NUL-terminated copy that is valid until the handler ends.
char *wp_copy(const void *data, size_t size);
/// Returns a copy of one JSON value, without the text that follows it.
wp_json wp_copy_json(wp_json value);
/// Returns the text of `object` with its field `name` set to `value`. Any other JSON is unchanged.
wp_json wp_set_field(wp_json object, const char *name, wp_json value);
/// Returns `text.data`, which may be null. If `text` contains a NUL, fails the call with a message
/// that starts with `label`, and returns a copy with U+FFFD for each NUL.
const char *wp_require_c_string(wp_bytes text, const char *label);

/// Wraps `text` for the host, which only reads it. `text` must be valid until the call ends.
static inline bindings_string_t borrow_string(const char *text) {
  return (bindings_string_t){(uint8_t *)text, strlen(text)};
}

static inline bindings_option_string_t borrow_optional_string(const char *text) {
  return text ? (bindings_option_string_t){true, borrow_string(text)}
              : (bindings_option_string_t){};
}

/// Returns a string from `cabi_realloc` or `wp_copy`, which both append a NUL, as a C string.
static inline const char *as_c_string(bindings_string_t text) {
  return text.len ? (const char *)text.ptr : "";
}

/// Like `as_c_string`, for a string that may contain a NUL.
static inline wp_bytes as_bytes(bindings_string_t text) {
  return (wp_bytes){as_c_string(text), text.len};
}

/// Returns `html` with the view helper's source substituted for its script tag.
const char *wp_inline_helper(const char *html);
