// An arena whose allocations are valid for one call. It also holds the host's arguments and the
// reply.

#include <stdalign.h>
#include <stdio.h>

#include "internal.h"

/// Enough for most calls. `malloc` grows the memory at its first use, which would double the cost
/// of a new instance.
static alignas(max_align_t) char static_arena[16 << 10];
static size_t static_arena_used;

typedef struct heap_block {
  struct heap_block *previous;
  max_align_t data[];
} heap_block;

static heap_block *last_block;

void *wp_alloc(size_t size) {
  if (size < sizeof static_arena - static_arena_used) {
    char *start = static_arena + static_arena_used;
    static_arena_used += (size / alignof(max_align_t) + 1) * alignof(max_align_t);
    return memset(start, 0, size);
  }
  heap_block *new_block =
      size <= SIZE_MAX - sizeof(heap_block) ? calloc(1, sizeof(heap_block) + size) : nullptr;
  // Running out of memory traps, and the host then names the limit to the caller.
  if (!new_block) abort();
  new_block->previous = last_block;
  last_block = new_block;
  return new_block->data;
}

/// Replaces the bindings' allocator. The extra byte NUL-terminates each string from the host.
[[clang::export_name("cabi_realloc")]] void *cabi_realloc(void *old, size_t old_size, size_t,
                                                          size_t size) {
  return memcpy(wp_alloc(size + 1), old ?: "", old_size < size ? old_size : size);
}

static void reset_arena(void) {
  static_arena_used = 0;
  while (last_block) {
    heap_block *previous = last_block->previous;
    free(last_block);
    last_block = previous;
  }
}

/// Replaces the bindings' post-return function, which runs after the host has read an export's
/// result.
#define DEFINE_POST_RETURN(function, name)                                      \
  [[clang::export_name("cabi_post_wasmpane:app/" name)]]                        \
  void __wasm_export_exports_wasmpane_app_##function##_post_return(uint8_t *) { \
    reset_arena();                                                              \
  }

DEFINE_POST_RETURN(handler_describe, "handler@0.1.0#describe")
DEFINE_POST_RETURN(handler_call_tool, "handler@0.1.0#call-tool")
DEFINE_POST_RETURN(handler_read_resource, "handler@0.1.0#read-resource")
DEFINE_POST_RETURN(prompts_get_prompt, "prompts@0.1.0#get-prompt")
DEFINE_POST_RETURN(prompts_complete, "prompts@0.1.0#complete")

void *wp_grow_list(void *items, size_t count, size_t item_size) {
  // Doubles whenever the count is a power of two, so a list need not record its capacity.
  if (count & (count - 1)) return items;
  return cabi_realloc(items, count * item_size, 1, (count ? 2 * count : 1) * item_size);
}

char *wp_copy(const void *data, size_t size) { return memcpy(wp_alloc(size + 1), data, size); }

char *wp_vformat(const char *format, va_list arguments) {
  va_list arguments_copy;
  va_copy(arguments_copy, arguments);
  int size = vsnprintf(nullptr, 0, format, arguments);
  if (size < 0) abort();
  char *text = wp_alloc(size + 1u);
  vsnprintf(text, size + 1u, format, arguments_copy);
  va_end(arguments_copy);
  return text;
}

char *wp_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = wp_vformat(format, arguments);
  va_end(arguments);
  return text;
}

void wp_append(wp_text *text, const char *format, ...) {
  va_list arguments, arguments_copy;
  va_start(arguments, format);
  va_copy(arguments_copy, arguments);
  // A short piece is formatted on the stack, and uses no arena memory.
  char buffer[256];
  size_t length = vsnprintf(buffer, sizeof buffer, format, arguments);
  const char *piece = length < sizeof buffer ? buffer : wp_vformat(format, arguments_copy);
  va_end(arguments_copy);
  va_end(arguments);
  size_t old_size = text->capacity ? text->size : wp_bytes_of(text->data).size;
  size_t size = old_size + strlen(piece);
  if (size >= text->capacity) {
    text->capacity = 2 * size + 1;
    text->data = cabi_realloc((char *)text->data, old_size, 1, text->capacity);
  }
  strcpy((char *)text->data + old_size, piece);
  text->size = size;
}

wp_bytes wp_bytes_of(const char *text) { return (wp_bytes){text, text ? strlen(text) : 0}; }
