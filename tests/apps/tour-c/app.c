// Uses every part of the C SDK, as tests/sdks/tour.test.mjs expects of each language.

#include <string.h>

#include "wasmpane.h"

static const char FIXED_VIEW[] = {
#embed "view.html"
    , 0};

static const char *get_text(wp_json arguments, const char *name) {
  return wp_string(wp_field(arguments, name), nullptr);
}

static wp_bucket get_bucket(wp_json arguments) {
  return strcmp(get_text(arguments, "bucket"), "app") == 0 ? WP_APP : WP_USER;
}

static void greet(wp_json arguments) {
  const char *name = get_text(arguments, "name");
  const char *once = wp_format("%s, %s!", wp_setting_value("greeting"), name);
  const char *all = once;
  for (int times = wp_number(wp_field(arguments, "times"), 1); times > 1; times--)
    all = wp_format("%s %s", all, once);
  wp_reply_text(all);
}

static void add(wp_json arguments) {
  double sum = wp_number(wp_field(arguments, "a"), 0) + wp_number(wp_field(arguments, "b"), 0);
  wp_reply_json(wp_format(WP_JSON({"sum": %.17g}), sum));
}

static void pixel(wp_json) { wp_reply_bytes("image/png", (wp_bytes){"\x00\x01\xfe\xff", 4}); }

static void fail(wp_json arguments) {
  wp_reply_text("discarded");
  wp_fail("%s", get_text(arguments, "reason"));
}

/// Serves `remove` too, which has no value.
static void put(wp_json arguments) {
  wp_bytes value = wp_bytes_of(get_text(arguments, "value"));
  if (wp_storage_set(get_bucket(arguments), get_text(arguments, "key"), value)) wp_reply_text("ok");
}

static void get(wp_json arguments) {
  wp_bytes value;
  if (wp_storage_get(get_bucket(arguments), get_text(arguments, "key"), &value))
    wp_reply_text(value.data ?: "(none)");
}

static void swap(wp_json arguments) {
  wp_bytes expected = wp_bytes_of(get_text(arguments, "expected"));
  wp_bytes value = wp_bytes_of(get_text(arguments, "value"));
  bool swapped;
  if (wp_storage_swap(get_bucket(arguments), get_text(arguments, "key"), expected, value, &swapped))
    wp_reply_text(swapped ? "true" : "false");
}

static void keys(wp_json arguments) {
  const char *joined = nullptr;
  const char *prefix = get_text(arguments, "prefix");
  for (wp_entry entry = {}; wp_storage_next(get_bucket(arguments), prefix, &entry);)
    joined = joined ? wp_format("%s,%s", joined, entry.key) : entry.key;
  wp_reply_text(joined ?: "");
}

static void post(wp_json arguments) {
  wp_request request = {
      .method = "POST",
      .url = get_text(arguments, "url"),
      .headers = WP_LIST(wp_header, {"X-Tour", "yes"}),
      .body = wp_bytes_of(get_text(arguments, "body")),
  };
  wp_response response;
  if (!wp_fetch(request, &response)) return;
  const char *reply = wp_header_value(response.headers, "X-Reply") ?: "";
  wp_reply_text(wp_format("%d %s %s", response.status, reply, response.body.data));
}

static void count(wp_json arguments) {
  int to = wp_number(wp_field(arguments, "to"), 0);
  for (int step = 1; step <= to; step++) wp_progress(step, to, wp_format("step %d", step));
  wp_log(WP_INFO, "counted to %d", to);
  wp_reply_text("done");
}

#define STRING(name) "\"" name "\": {\"type\": \"string\"}"
#define BUCKET WP_JSON("bucket": {"type": "string", "enum": ["app", "user"]})
#define OBJECT(properties, ...) \
  "{\"type\": \"object\", \"properties\": {" properties "}, \"required\": [" #__VA_ARGS__ "]}"

static void ask(wp_json) {
  wp_json person;
  wp_bytes stored;
  if (!wp_storage_get(WP_APP, "question", &stored)) return;
  if (!wp_ask(stored.data ?: "Who are you?", OBJECT(STRING("name"), "name"), &person)) return;
  wp_reply_text(person ? wp_format("Welcome, %s!", get_text(person, "name")) : "No answer");
}

static void generated(const char *) {
  const char *page = "<!doctype html><script src=\"wasmpane.js\"></script>";
  wp_reply_text(wp_format("%s<h1>%s</h1>", page, wp_html(wp_setting_value("greeting"))));
}

static void about(const char *) { wp_reply_text("A tour of the SDK"); }

static void note(const char *) {
  wp_bytes value;
  if (wp_storage_get(WP_APP, wp_argument("id"), &value) && value.data)
    wp_reply_bytes(nullptr, value);
}

static void private_file(const char *) {
  wp_reply_text(wp_format("private %s", wp_argument("id")));
}

static void public_file(const char *) { wp_reply_text(wp_format("public %s", wp_argument("id"))); }

static void review(void) { wp_reply_text(wp_format("Review %s.", wp_argument("topic"))); }

static void audit(void) { wp_reply_text("Audit the files."); }

const wp_app wp_main = {
    .title = "Tour",
    .http = WP_STRINGS("*"),
    .settings = WP_LIST(wp_setting, {"greeting", "The word to greet with", .fallback = "Hello"}),
    .tools = WP_LIST(wp_tool,
        {"greet", .description = "Greets someone.", .call = greet,
         .input_schema = OBJECT(
             STRING("name") "," WP_JSON("times": {"type": "integer", "default": 1}), "name")},
        {"add", .description = "Adds two numbers.", .call = add, .view = "ui://tour/fixed",
         .input_schema = OBJECT(
             WP_JSON("a": {"type": "number"}, "b": {"type": "number"}), "a", "b"),
         .output_schema = OBJECT(WP_JSON("sum": {"type": "number"}), "sum")},
        {"pixel", .description = "Returns bytes that are not text.", .call = pixel,
         .scopes = WP_STRINGS("tour:images")},
        {"fail", .description = "Fails.", .call = fail,
         .input_schema = OBJECT(STRING("reason"), "reason")},
        {"put", .description = "Stores a value.", .call = put,
         .input_schema = OBJECT(BUCKET "," STRING("key") "," STRING("value"),
                                "bucket", "key", "value")},
        {"get", .description = "Returns a stored value.", .call = get,
         .input_schema = OBJECT(BUCKET "," STRING("key"), "bucket", "key")},
        {"remove", .description = "Deletes a value.", .call = put,
         .input_schema = OBJECT(BUCKET "," STRING("key"), "bucket", "key")},
        {"swap", .description = "Stores a value if the expected one is there.", .call = swap,
         .input_schema = OBJECT(
             BUCKET "," STRING("key") "," STRING("value") "," STRING("expected"),
             "bucket", "key", "value")},
        {"keys", .description = "Lists keys.", .call = keys,
         .input_schema = OBJECT(BUCKET "," STRING("prefix"), "bucket", "prefix")},
        {"post", .description = "Sends a request.", .call = post,
         .input_schema = OBJECT(STRING("url") "," STRING("body"), "url", "body")},
        {"count", .description = "Reports progress and logs.", .call = count,
         .input_schema = OBJECT(WP_JSON("to": {"type": "integer"}), "to")},
        {"ask", .description = "Asks the user's name.", .call = ask,
         .visibility = WP_STRINGS("app")}),
    .views = WP_LIST(wp_view,
        {"fixed", .uri = "ui://tour/fixed", .html = FIXED_VIEW,
         .resource_domains = WP_STRINGS("https://cdn.example.com")},
        {"generated", .uri = "ui://tour/generated", .read = generated}),
    .resources = WP_LIST(wp_resource,
        {"about", .uri = "tour://about", .mime_type = "text/plain", .read = about},
        {"note", .uri = "tour://notes/{id}", .mime_type = "application/octet-stream",
         .read = note},
        {"private_file", .uri = "tour://files/{id}/private", .read = private_file,
         .scopes = WP_STRINGS("tour:private")},
        {"public_file", .uri = "tour://files/{id}{?format}", .read = public_file}),
    .prompts = WP_LIST(wp_prompt,
        {"review", .description = "Asks for a review.", .get = review,
         .arguments = WP_LIST(wp_prompt_argument, {"topic", .required = true})},
        {"audit", .get = audit, .scopes = WP_STRINGS("tour:audits")}),
};
