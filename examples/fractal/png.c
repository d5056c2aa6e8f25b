// A PNG writer that compresses only runs of one colour, which is most of what there is to gain in a
// fractal.

#include "png.h"

typedef struct {
  uint8_t *data;
  size_t bits;
} bit_writer;

static void write_bits(bit_writer *out, uint32_t value, int count) {
  for (int i = 0; i < count; i++) {
    out->data[out->bits / 8] |= (value >> i & 1) << out->bits % 8;
    out->bits++;
  }
}

static void write_bytes(bit_writer *out, const void *bytes, size_t count) {
  for (size_t i = 0; i < count; i++) write_bits(out, ((const uint8_t *)bytes)[i], 8);
}

static void write_u32(bit_writer *out, uint32_t value) {
  write_bits(out, __builtin_bswap32(value), 32);
}

/// A literal, a length or the end, in deflate's fixed code (RFC 1951, 3.2.6).
static void write_symbol(bit_writer *out, int symbol) {
  int length = symbol < 144 ? 8 : symbol < 256 ? 9 : symbol < 280 ? 7 : 8;
  int code = symbol + (symbol < 144 ? 48 : symbol < 256 ? 256 : symbol < 280 ? -256 : -88);
  write_bits(out, __builtin_bitreverse16(code) >> (16 - length), length);
}

/// Repeats the last byte 3 to 257 times.
static void write_run(bit_writer *out, int count) {
  int extra_bits = 0;
  while ((count - 3) >> extra_bits >= 8) extra_bits++;
  write_symbol(out, 257 + 4 * extra_bits + ((count - 3) >> extra_bits));
  write_bits(out, count - 3, extra_bits);
  write_bits(out, 0, 5);
}

static void write_zlib(bit_writer *out, const uint8_t *bytes, size_t count) {
  write_bytes(out, "\x78\x01", 2);
  write_bits(out, 0b011, 3);
  for (size_t offset = 0; offset < count;) {
    size_t run = 0;
    while (offset > 0 && run < 257 && offset + run < count &&
           bytes[offset + run] == bytes[offset - 1])
      run++;
    if (run >= 3) {
      write_run(out, run);
      offset += run;
    } else {
      write_symbol(out, bytes[offset++]);
    }
  }
  write_symbol(out, 256);
  write_bits(out, 0, -out->bits % 8);

  // The Adler-32 checksum.
  uint32_t low = 1;
  uint32_t high = 0;
  for (size_t offset = 0; offset < count; offset++) {
    low = (low + bytes[offset]) % 65521;
    high = (high + low) % 65521;
  }
  write_u32(out, high << 16 | low);
}

static void write_chunk(bit_writer *out, const char *type, const void *bytes, size_t count) {
  write_u32(out, count);
  size_t start = out->bits / 8;
  write_bytes(out, type, 4);
  write_bytes(out, bytes, count);
  uint32_t crc = ~0u;
  for (size_t offset = start; offset < out->bits / 8; offset++) {
    crc ^= out->data[offset];
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  write_u32(out, ~crc);
}

wp_bytes png_encode(int width, int height, const uint8_t *pixels, const uint8_t palette[256][3]) {
  // Each row starts with a zero, for "no filter".
  size_t size = (width + 1) * height;
  uint8_t *rows = wp_alloc(size);
  for (int i = 0; i < width * height; i++) rows[i + i / width + 1] = pixels[i];

  bit_writer header = {wp_alloc(13)};
  bit_writer compressed = {wp_alloc(2 * size + 16)};
  bit_writer file = {wp_alloc(2 * size + 1024)};
  write_u32(&header, width);
  write_u32(&header, height);
  write_bytes(&header, (uint8_t[]){8, 3}, 2); // Eight bits a pixel, from a palette.
  write_zlib(&compressed, rows, size);

  write_bytes(&file, "\x89PNG\r\n\x1a\n", 8);
  write_chunk(&file, "IHDR", header.data, 13);
  write_chunk(&file, "PLTE", palette, 256 * 3);
  write_chunk(&file, "IDAT", compressed.data, compressed.bits / 8);
  write_chunk(&file, "IEND", "", 0);
  return (wp_bytes){(const char *)file.data, file.bits / 8};
}
