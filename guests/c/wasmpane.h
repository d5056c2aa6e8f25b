// Write an MCP App in C: define `wp_main`, and `wasmpane build` makes one .wasm file of it.
//
// Strings are UTF-8 and NUL-terminated. Whatever a function here returns is freed when the handler
// ends, and whatever you pass is copied. A function that returns false has already failed the call
// with the reason, so the handler can return.
//
// A function that would return a string with a NUL inside fails the call instead, and returns the
// string with U+FFFD for each NUL. The `_bytes` functions return such a string unchanged.
#pragma once

#include <stddef.h>
#include <stdint.h>

/// A list in a declaration: `WP_LIST(wp_tool, {...}, {...})`.
#define WP_LIST(type, ...) ((const type[]){__VA_ARGS__, {}})
/// A list of strings. `WP_STRINGS()` is empty, which in a view's policy differs from leaving the
/// list out.
#define WP_STRINGS(...) ((const char *const[]){__VA_ARGS__ __VA_OPT__(, ) nullptr})
/// JSON text without the backslashes: `WP_JSON({"type": "object"})`.
#define WP_JSON(...) #__VA_ARGS__

#define WP_PRINTF(position) [[gnu::format(printf, position, position + 1)]]

/// Bytes. Those that the SDK returns are followed by a NUL, so text can be used as a string; `data`
/// is null for none.
typedef struct {
  const char *data;
  size_t size;
} wp_bytes;

/// The bytes of a string, without its NUL. For a null string, `data` is null.
wp_bytes wp_bytes_of(const char *text);

// Memory and text ---------------------------------------------------------------------------------

/// Zeroed memory that lasts until the handler ends.
void *wp_alloc(size_t size);
WP_PRINTF(1) char *wp_format(const char *format, ...);

/// A string builder. Initialize it with `wp_text text = {""}`.
typedef struct {
  const char *data;
  size_t size, capacity;
} wp_text;

WP_PRINTF(2) void wp_append(wp_text *text, const char *format, ...);
/// Escapes `text` for use between HTML tags or inside a quoted attribute.
const char *wp_html(const char *text);

// JSON --------------------------------------------------------------------------------------------

/// Points at a value within valid JSON text. Null stands for a missing value, and every function
/// here accepts it.
typedef const char *wp_json;

wp_json wp_field(wp_json object, const char *name);
wp_json wp_first(wp_json array);
/// The item after this one: `for (wp_json item = wp_first(array); item; item = wp_next(item))`.
wp_json wp_next(wp_json item);
/// Each returns `fallback` for a value that is missing or of another type.
const char *wp_string(wp_json value, const char *fallback);
double wp_number(wp_json value, double fallback);
bool wp_bool(wp_json value, bool fallback);
/// A string that may contain NULs. `data` is null for a value that is missing or of another type.
wp_bytes wp_string_bytes(wp_json value);
/// Encodes `text` as a JSON string, with its quotes.
const char *wp_quote(const char *text);

// Declarations ------------------------------------------------------------------------------------

/// The fields that tools, views, resources and prompts have in common. Only `name` is required, and
/// a view's name defaults to its URI. `extra` is a JSON object of additional MCP fields, such as
/// `annotations`.
#define WP_LISTING \
  const char *name, *title, *description, *extra; \
  const char *const *scopes

typedef struct {
  WP_LISTING;
  /// JSON Schemas. The host validates arguments and results against them. No input schema means no
  /// arguments.
  const char *input_schema, *output_schema;
  /// The URI of the view that shows this tool's results.
  const char *view;
  /// "model", "app" or both.
  const char *const *visibility;
  /// Sets `annotations.readOnlyHint`, in addition to the fields of `extra`.
  bool read_only;
  void (*call)(wp_json arguments);
} wp_tool;

enum { WP_CAMERA = 1, WP_MICROPHONE = 2, WP_GEOLOCATION = 4, WP_CLIPBOARD_WRITE = 8 };
typedef enum { WP_BORDER_UNSTATED, WP_BORDER, WP_NO_BORDER } wp_border;

typedef struct {
  WP_LISTING;
  const char *uri;
  /// The whole document. Without it, `read` replies with one at each read.
  const char *html;
  void (*read)(const char *uri);
  /// A list that is left out takes the server's default.
  const char *const *connect_domains, *const *resource_domains;
  const char *const *frame_domains, *const *base_uri_domains;
  const char *const *sandbox;
  uint8_t permissions;
  const char *domain;
  wp_border border;
} wp_view;

typedef struct {
  WP_LISTING;
  /// A URI, or a template such as "notes://{id}".
  const char *uri, *mime_type;
  /// If it replies with nothing, there is no such resource.
  void (*read)(const char *uri);
} wp_resource;

typedef struct {
  const char *name, *description;
  bool required;
} wp_prompt_argument;

typedef struct {
  WP_LISTING;
  const wp_prompt_argument *arguments;
  void (*get)(void);
} wp_prompt;

typedef struct {
  const char *name, *description, *fallback;
  bool secret;
} wp_setting;

typedef struct {
  const char *version, *title, *instructions, *extra;
  const wp_tool *tools;
  const wp_view *views;
  const wp_resource *resources;
  const wp_prompt *prompts;
  const wp_setting *settings;
  /// The origins that the app fetches from and the directories that it opens. It receives those
  /// that the operator also grants.
  const char *const *http, *const *dirs, *const *writable_dirs;
} wp_app;

/// Your app.
extern const wp_app wp_main;

// Replies -----------------------------------------------------------------------------------------

/// Each adds a block to a tool's result, a message to a prompt, or an item to what a resource or
/// view holds.
void wp_reply_text(const char *text);
/// An image or audio; for a resource, any bytes. A null type means the resource's declared one.
void wp_reply_bytes(const char *mime_type, wp_bytes bytes);
/// A tool's data for its view, as a JSON object.
void wp_reply_json(const char *json);
/// Makes a prompt's next messages the assistant's, or again the user's.
void wp_reply_as_assistant(bool assistant);

/// Fails the call, whatever else the handler replies. Only the first reason is kept.
WP_PRINTF(1) void wp_fail(const char *format, ...);
/// Clears the failure and returns its reason, or null if there was none.
const char *wp_recover(void);

// The request and the host ------------------------------------------------------------------------

/// A variable of a resource's template or an argument of a prompt, or null.
const char *wp_argument(const char *name);
/// Like `wp_argument`, for a value that may contain NULs. `data` is null if there is no value.
wp_bytes wp_argument_bytes(const char *name);
/// The caller's name, or null if they are anonymous.
const char *wp_caller(void);
wp_json wp_client_capabilities(void);
wp_json wp_request_meta(void);
/// The operator's value, or else the declared fallback, or else null.
const char *wp_setting_value(const char *name);
/// A `total` of 0 is unknown, and `message` may be null.
void wp_progress(double done, double total, const char *message);
void wp_resource_changed(const char *uri);

typedef enum { WP_DEBUG, WP_INFO, WP_WARNING, WP_ERROR } wp_level;
WP_PRINTF(2) void wp_log(wp_level level, const char *format, ...);

/// Asks the user to fill in a form. On false, return: the handler runs again from its start when
/// the response arrives, so ask before changing anything. If `message` or `schema` has changed on
/// the retry, the user is asked again. On true, `answer` is an object that matches `schema`, or
/// null if the user declined.
[[nodiscard]] bool wp_ask(const char *message, const char *schema, wp_json *answer);

// Storage -----------------------------------------------------------------------------------------

/// One bucket is shared by all callers; the other is the caller's own.
typedef enum { WP_APP, WP_USER } wp_bucket;

typedef struct {
  const char *key;
  wp_bytes value;
} wp_entry;

[[nodiscard]] bool wp_storage_get(wp_bucket bucket, const char *key, wp_bytes *value);
/// A `value` whose `data` is null deletes the key.
bool wp_storage_set(wp_bucket bucket, const char *key, wp_bytes value);
/// Sets `value` only if the current value equals `expected`, and reports in `swapped` whether it
/// did.
[[nodiscard]] bool wp_storage_swap(wp_bucket bucket, const char *key, wp_bytes expected,
                                   wp_bytes value, bool *swapped);
/// Iterates over the keys that start with `prefix`. Start with a zeroed `entry`; false is the end,
/// or a failure.
[[nodiscard]] bool wp_storage_next(wp_bucket bucket, const char *prefix, wp_entry *entry);

// HTTP --------------------------------------------------------------------------------------------

typedef struct {
  const char *name, *value;
} wp_header;

typedef struct {
  /// No method means GET.
  const char *method, *url;
  const wp_header *headers;
  wp_bytes body;
} wp_request;

typedef struct {
  int status;
  const wp_header *headers;
  wp_bytes body;
} wp_response;

/// A status such as 404 is a response, not a failure.
[[nodiscard]] bool wp_fetch(wp_request request, wp_response *response);
/// The first header of this name, or null.
const char *wp_header_value(const wp_header *headers, const char *name);
