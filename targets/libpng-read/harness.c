/* Decodes a PNG to 8-bit RGBA. Checksums are verified, as in any application. */
#include <stdint.h>
#include <string.h>

#include "png.h"

enum { MAX_SIDE = 512, MAX_CHUNK_BYTES = 1 << 20, MAX_PIXEL_BYTES = 8 };

struct reader {
  const uint8_t *next;
  size_t left;
};

static void read_bytes(png_structp png, png_bytep into, size_t count) {
  struct reader *reader = png_get_io_ptr(png);
  if (count > reader->left) png_error(png, "truncated");
  memcpy(into, reader->next, count);
  reader->next += count;
  reader->left -= count;
}

static void on_error(png_structp png, png_const_charp message) { png_longjmp(png, 1); }

static void on_warning(png_structp png, png_const_charp message) {}

static void decode(png_structp png, png_infop info) {
  static png_byte row[MAX_SIDE * MAX_PIXEL_BYTES];
  png_set_user_limits(png, MAX_SIDE, MAX_SIDE);
  png_set_chunk_malloc_max(png, MAX_CHUNK_BYTES);
  png_read_info(png, info);
  png_set_expand(png);
  png_set_scale_16(png);
  png_set_gray_to_rgb(png);
  png_set_add_alpha(png, 0xff, PNG_FILLER_AFTER);
  png_set_alpha_mode(png, PNG_ALPHA_PNG, PNG_DEFAULT_sRGB);
  uint32_t rows = png_set_interlace_handling(png) * png_get_image_height(png, info);
  png_read_update_info(png, info);
  while (rows--) png_read_row(png, row, NULL);
  png_read_end(png, info);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct reader reader = {data, size};
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, on_error, on_warning);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &reader, read_bytes);
  if (!setjmp(png_jmpbuf(png))) decode(png, info);
  png_destroy_read_struct(&png, &info, NULL);
  return 0;
}
