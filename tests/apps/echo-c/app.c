// The smallest C app, which the benchmark measures.

#include "wasmpane.h"

static void echo(wp_json arguments) {
  wp_reply_text(wp_string(wp_field(arguments, "text"), ""));
}

const wp_app wp_main = {
    .tools = WP_LIST(wp_tool, {
        .name = "echo",
        .description = "Returns the text.",
        .input_schema = WP_JSON({
            "type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]
        }),
        .call = echo,
    }),
};
