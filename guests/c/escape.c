// Escapes text for JSON and HTML.

#include <stdio.h>

#include "internal.h"

/// Replaces each control character and each character in `special` with its code, printed with
/// `format`. The output of `format` must be at most six characters.
static const char *escape_text(const char *text, const char *special, const char *format) {
  char *result = wp_alloc(6 * strlen(text) + 1);
  char *out = result;
  for (; *text; text++) {
    if ((unsigned char)*text < ' ' || strchr(special, *text))
      out += sprintf(out, format, *text);
    else
      *out++ = *text;
  }
  return result;
}

const char *wp_quote(const char *text) {
  return wp_format("\"%s\"", escape_text(text, "\"\\", "\\u%04x"));
}

const char *wp_html(const char *text) { return escape_text(text, "<>&\"'", "&#%d;"); }
