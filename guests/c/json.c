// Reads JSON without copying it. JSON from the host is valid. Invalid JSON yields wrong values, but
// is never read past its end.

#include "internal.h"

static const char ESCAPE_LETTERS[] = "bfnrt";
static const char ESCAPED_CHARACTERS[] = "\b\f\n\r\t";

/// Valid JSON has no other control characters. `strspn` builds a table at each call, which costs
/// more than the rest.
static const char *skip_whitespace(const char *cursor) {
  while (*cursor && (unsigned char)*cursor <= ' ') cursor++;
  return cursor;
}

static const char *skip_string(const char *cursor) {
  for (cursor++; *cursor && *cursor != '"'; cursor++)
    if (*cursor == '\\' && cursor[1]) cursor++;
  return *cursor ? cursor + 1 : cursor;
}

static const char *skip_value(const char *cursor) {
  if (*cursor == '"') return skip_string(cursor);
  if (*cursor != '{' && *cursor != '[') {
    while ((unsigned char)*cursor > ' ' && *cursor != ',' && *cursor != ']' && *cursor != '}')
      cursor++;
    return cursor;
  }
  int depth = 0;
  do {
    depth += (*cursor == '{' || *cursor == '[') - (*cursor == '}' || *cursor == ']');
    cursor = *cursor == '"' ? skip_string(cursor) : cursor + 1;
  } while (depth && *cursor);
  return cursor;
}

/// Returns the value after `delimiter`, or null if `delimiter` is not next or no value follows it.
static wp_json skip_delimiter(const char *cursor, char delimiter) {
  if (!cursor || *(cursor = skip_whitespace(cursor)) != delimiter) return nullptr;
  cursor = skip_whitespace(cursor + 1);
  return *cursor && *cursor != ']' && *cursor != '}' ? cursor : nullptr;
}

wp_json wp_first(wp_json array) { return skip_delimiter(array, '['); }

wp_json wp_next(wp_json item) { return item ? skip_delimiter(skip_value(item), ',') : nullptr; }

wp_json wp_field(wp_json object, const char *name) {
  // Of two fields with one name, the last is the one that the host validated.
  wp_json found = nullptr;
  for (wp_json key = skip_delimiter(object, '{'); key;) {
    wp_json value = skip_delimiter(skip_value(key), ':');
    wp_bytes key_text = wp_string_bytes(key);
    if (key_text.data && key_text.size == strlen(name) && strcmp(key_text.data, name) == 0)
      found = value;
    key = wp_next(value);
  }
  return found;
}

wp_json wp_set_field(wp_json object, const char *name, wp_json value) {
  wp_json old_value = wp_field(object, name);
  if (old_value)
    return wp_format("%.*s%s%s", (int)(old_value - object), object, value, skip_value(old_value));
  const char *opening = skip_whitespace(object);
  if (*opening != '{') return object;
  const char *separator = skip_delimiter(opening, '{') ? "," : "";
  return wp_format("{%s:%s%s%s", wp_quote(name), value, separator, opening + 1);
}

wp_json wp_copy_json(wp_json value) { return wp_copy(value, skip_value(value) - value); }

static char *write_utf8(char *out, uint32_t code_point) {
  int continuation_count = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  *out++ = continuation_count
               ? (0xff80 >> continuation_count) | (code_point >> 6 * continuation_count)
               : code_point;
  while (continuation_count--) *out++ = 0x80 | (code_point >> 6 * continuation_count & 0x3f);
  return out;
}

/// Reads a `\uXXXX` escape into `unit` and advances `cursor`, if one is next.
static bool read_code_unit(const char **cursor, uint32_t *unit) {
  if ((*cursor)[0] != '\\' || (*cursor)[1] != 'u') return false;
  char digits[5] = {};
  if (strspn(strncpy(digits, *cursor + 2, 4), "0123456789abcdefABCDEF") != 4) return false;
  *unit = strtoul(digits, nullptr, 16);
  *cursor += 6;
  return true;
}

wp_bytes wp_string_bytes(wp_json value) {
  if (!value || *value != '"') return (wp_bytes){};
  char *text = wp_alloc(skip_string(value) - value);
  char *out = text;
  for (const char *cursor = value + 1; *cursor && *cursor != '"';) {
    uint32_t code_point, low_surrogate;
    if (read_code_unit(&cursor, &code_point)) {
      bool is_high_surrogate = code_point >= 0xd800 && code_point < 0xdc00;
      if (is_high_surrogate && read_code_unit(&cursor, &low_surrogate))
        code_point = 0x10000 + ((code_point & 0x3ff) << 10 | (low_surrogate & 0x3ff));
      // A lone surrogate is not UTF-8.
      bool is_surrogate = code_point >= 0xd800 && code_point < 0xe000;
      out = write_utf8(out, is_surrogate ? 0xfffd : code_point);
    } else if (*cursor == '\\' && cursor[1]) {
      const char *escape = strchr(ESCAPE_LETTERS, cursor[1]);
      *out++ = escape ? ESCAPED_CHARACTERS[escape - ESCAPE_LETTERS] : cursor[1];
      cursor += 2;
    } else {
      *out++ = *cursor++;
    }
  }
  return (wp_bytes){text, out - text};
}

const char *wp_string(wp_json value, const char *fallback) {
  return wp_require_c_string(wp_string_bytes(value), "a JSON string") ?: fallback;
}

double wp_number(wp_json value, double fallback) {
  return value && (*value == '-' || (*value >= '0' && *value <= '9')) ? strtod(value, nullptr)
                                                                      : fallback;
}

bool wp_bool(wp_json value, bool fallback) {
  return value && (*value == 't' || *value == 'f') ? *value == 't' : fallback;
}
