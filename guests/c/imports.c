// Wraps the host's imports: the request, settings, logs, elicitation, storage and HTTP.

#include <strings.h>

#include "internal.h"

static wp_bytes to_wp_bytes(bindings_list_u8_t bytes) {
  return (wp_bytes){bytes.len ? (char *)bytes.ptr : "", bytes.len};
}

// The bindings take strings and lists by pointer. These macros create the temporaries.
#define STRING_ARG(text) (&(bindings_string_t[]){borrow_string(text)}[0])
#define OPTIONAL_STRING_ARG(text) ((text) ? STRING_ARG(text) : nullptr)
#define BYTES_ARG(bytes) (&(bindings_list_u8_t){(uint8_t *)(bytes).data, (bytes).size})
#define OPTIONAL_BYTES_ARG(bytes) ((bytes).data ? BYTES_ARG(bytes) : nullptr)

const char *wp_caller(void) {
  wasmpane_app_request_identity_t identity;
  if (!wasmpane_app_request_caller(&identity)) return nullptr;
  return wp_require_c_string(as_bytes(identity.subject), "the caller's name");
}

wp_json wp_client_capabilities(void) {
  bindings_string_t json;
  wasmpane_app_request_client_capabilities(&json);
  return as_c_string(json);
}

wp_json wp_request_meta(void) {
  bindings_string_t json;
  wasmpane_app_request_meta(&json);
  return as_c_string(json);
}

const char *wp_setting_value(const char *name) {
  bindings_string_t value;
  if (!wasmpane_app_host_setting(STRING_ARG(name), &value)) return nullptr;
  return wp_require_c_string(as_bytes(value), name);
}

void wp_progress(double done, double total, const char *message) {
  wasmpane_app_request_progress(done, total > 0 ? &total : nullptr, OPTIONAL_STRING_ARG(message));
}

void wp_resource_changed(const char *uri) { wasmpane_app_host_resource_changed(STRING_ARG(uri)); }

void wp_log(wp_level level, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  wasmpane_app_host_log(level, STRING_ARG(wp_vformat(format, arguments)));
  va_end(arguments);
}

/// Returns the key of the handler's next input request. A key that depends on the message, and not
/// on the number of earlier requests, stays the same if a retry skips one of those.
static const char *create_request_key(const char *message) {
  int count = 1;
  for (size_t i = 0; i < wp_call.elicited_messages.len; i++)
    count += strcmp(wp_call.elicited_messages.ptr[i], message) == 0;
  *APPEND(wp_call.elicited_messages) = wp_copy(message, strlen(message));
  return wp_format("%d. %s", count, message);
}

bool wp_ask(const char *message, const char *schema, wp_json *answer) {
  *answer = nullptr;
  if (wp_call.input_request) return false;
  const char *key = create_request_key(message);
  const char *params =
      wp_format("{\"message\":%s,\"requestedSchema\":%s}", wp_quote(message), schema);
  const char *request = wp_format("{\"method\":\"elicitation/create\",\"params\":%s}", params);
  bindings_string_t response;
  if (!wasmpane_app_input_find_response(STRING_ARG(key), STRING_ARG(request), &response)) {
    wp_call.input_request = wp_format("{%s:%s}", wp_quote(key), request);
    return false;
  }
  // The host passes `content` only if the user accepted, and has validated it against `schema`.
  *answer = wp_field(as_c_string(response), "content");
  return true;
}

/// Always returns false, so that the caller can return its result.
static bool fail_with_storage_error(wasmpane_app_storage_error_t error) {
  if (error.tag == WASMPANE_APP_STORAGE_ERROR_ANONYMOUS)
    wp_fail("an anonymous caller has no storage; sign in first");
  else if (error.tag == WASMPANE_APP_STORAGE_ERROR_OVER_QUOTA)
    wp_fail("the app's storage is full; the operator can raise limits.storage");
  else
    wp_fail("storage is unavailable: %s", as_c_string(error.val.unavailable));
  return false;
}

bool wp_storage_get(wp_bucket bucket, const char *key, wp_bytes *value) {
  bindings_option_list_u8_t found;
  wasmpane_app_storage_error_t error;
  if (!wasmpane_app_storage_get(bucket, STRING_ARG(key), &found, &error))
    return fail_with_storage_error(error);
  *value = found.is_some ? to_wp_bytes(found.val) : (wp_bytes){};
  return true;
}

bool wp_storage_set(wp_bucket bucket, const char *key, wp_bytes value) {
  if (wp_call.has_altered_string) return false;
  wasmpane_app_storage_error_t error;
  return wasmpane_app_storage_set(bucket, STRING_ARG(key), OPTIONAL_BYTES_ARG(value), &error) ||
         fail_with_storage_error(error);
}

bool wp_storage_swap(wp_bucket bucket, const char *key, wp_bytes expected, wp_bytes value,
                     bool *swapped) {
  if (wp_call.has_altered_string) return false;
  wasmpane_app_storage_error_t error;
  return wasmpane_app_storage_swap(bucket, STRING_ARG(key), OPTIONAL_BYTES_ARG(expected),
                                   OPTIONAL_BYTES_ARG(value), swapped, &error) ||
         fail_with_storage_error(error);
}

bool wp_storage_next(wp_bucket bucket, const char *prefix, wp_entry *entry) {
  bindings_list_tuple2_string_list_u8_t page;
  wasmpane_app_storage_error_t error;
  if (!wasmpane_app_storage_scan(bucket, STRING_ARG(prefix), OPTIONAL_STRING_ARG(entry->key), 1,
                                 &page, &error))
    return fail_with_storage_error(error);
  if (page.len == 0) return false;
  const char *key = wp_require_c_string(as_bytes(page.ptr->f0), "a storage key");
  *entry = (wp_entry){key, to_wp_bytes(page.ptr->f1)};
  return !wp_call.has_altered_string;
}

bool wp_fetch(wp_request request, wp_response *response) {
  if (wp_call.has_altered_string) return false;
  wasmpane_app_http_headers_t request_headers = {};
  FOR_EACH(header, request.headers) {
    *APPEND(request_headers) = (bindings_tuple2_string_string_t){
        borrow_string(header->name ?: ""), borrow_string(header->value ?: "")};
  }
  wasmpane_app_http_response_t received;
  wasmpane_app_http_error_t error;
  bool succeeded =
      wasmpane_app_http_fetch(STRING_ARG(request.method ?: "GET"), STRING_ARG(request.url),
                              &request_headers, BYTES_ARG(request.body), &received, &error);
  if (!succeeded) {
    wp_fail("%s", as_c_string(error.tag == WASMPANE_APP_HTTP_ERROR_DENIED ? error.val.denied
                                                                          : error.val.failed));
    return false;
  }

  wp_header *headers = wp_alloc((received.headers.len + 1) * sizeof *headers);
  for (size_t i = 0; i < received.headers.len; i++)
    headers[i] = (wp_header){as_c_string(received.headers.ptr[i].f0),
                             as_c_string(received.headers.ptr[i].f1)};
  *response = (wp_response){received.status, headers, to_wp_bytes(received.body)};
  return true;
}

const char *wp_header_value(const wp_header *headers, const char *name) {
  FOR_EACH(header, headers) {
    if (strcasecmp(header->name, name) == 0) return header->value;
  }
  return nullptr;
}
