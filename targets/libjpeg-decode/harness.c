/* Decodes a JPEG twice: as a viewer would, and as a quick half-size thumbnail. */
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "jpeglib.h"

enum { MAX_PIXELS = 128 * 128, MAX_SCANS = 32 };

static jmp_buf give_up;

static void on_error(j_common_ptr jpeg) { longjmp(give_up, 1); }

static void on_message(j_common_ptr jpeg) {}

static void limit_scans(j_common_ptr jpeg) {
  if (((j_decompress_ptr)jpeg)->input_scan_number > MAX_SCANS) longjmp(give_up, 1);
}

static void decode(j_decompress_ptr jpeg, const uint8_t *data, size_t size, int thumbnail) {
  jpeg_mem_src(jpeg, data, size);
  jpeg_save_markers(jpeg, JPEG_APP0 + 2, 0xffff);
  jpeg_read_header(jpeg, TRUE);
  if ((uint64_t)jpeg->image_width * jpeg->image_height > MAX_PIXELS) longjmp(give_up, 1);
  JOCTET *profile;
  unsigned profile_size;
  if (jpeg_read_icc_profile(jpeg, &profile, &profile_size)) free(profile);
  if (thumbnail) {
    jpeg->scale_denom = 2;
    jpeg->dct_method = JDCT_IFAST;
    jpeg->do_fancy_upsampling = FALSE;
  }
  jpeg_start_decompress(jpeg);
  JSAMPARRAY row =
      jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, jpeg->output_width * jpeg->output_components, 1);
  while (jpeg->output_scanline < jpeg->output_height) jpeg_read_scanlines(jpeg, row, 1);
  jpeg_finish_decompress(jpeg);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static struct jpeg_decompress_struct jpeg; /* Static, so that it is still valid after longjmp. */
  struct jpeg_error_mgr errors;
  struct jpeg_progress_mgr progress = {.progress_monitor = limit_scans};
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = on_error;
  errors.output_message = on_message;
  if (!setjmp(give_up)) {
    jpeg_create_decompress(&jpeg);
    jpeg.progress = &progress;
    decode(&jpeg, data, size, 0);
    decode(&jpeg, data, size, 1);
  }
  jpeg_destroy_decompress(&jpeg);
  return 0;
}
