/* Reads every tag of an ICC profile, converts a pixel with it in each direction, and writes it again. */
#include "../budget.h"
#include "lcms2.h"

enum { MAX_LIVE_BYTES = 1 << 21, SMALLEST_GRID = 2 };

static void convert(cmsHPROFILE from, cmsUInt32Number from_format, cmsHPROFILE to, cmsUInt32Number to_format,
                    cmsUInt32Number intent, cmsUInt32Number flags) {
  cmsHTRANSFORM transform = cmsCreateTransform(from, from_format, to, to_format, intent, flags);
  if (!transform) return;
  double pixel[cmsMAXCHANNELS], converted[cmsMAXCHANNELS];
  memset(pixel, 0x3e, sizeof pixel);
  cmsDoTransform(transform, pixel, converted, 1);
  cmsDeleteTransform(transform);
}

/* Optimising a transform samples it on a grid, which takes milliseconds unless the grid is tiny. */
static void convert_each_way(cmsHPROFILE profile) {
  cmsUInt32Number intent = cmsGetHeaderRenderingIntent(profile) % 4;
  cmsUInt32Number words = cmsFormatterForColorspaceOfProfile(profile, 2, FALSE);
  cmsUInt32Number floats = cmsFormatterForColorspaceOfProfile(profile, 4, TRUE);
  if (cmsGetDeviceClass(profile) == cmsSigLinkClass) {
    convert(profile, words, NULL, cmsFormatterForPCSOfProfile(profile, 2, FALSE), intent, cmsFLAGS_NOOPTIMIZE);
    return;
  }
  cmsHPROFILE lab = cmsCreateLab4Profile(NULL);
  convert(profile, words, lab, TYPE_Lab_16, intent,
          cmsFLAGS_GRIDPOINTS(SMALLEST_GRID) | cmsFLAGS_FORCE_CLUT | cmsFLAGS_NOWHITEONWHITEFIXUP);
  convert(lab, TYPE_Lab_FLT, profile, floats, intent, cmsFLAGS_NOOPTIMIZE);
  cmsCloseProfile(lab);
}

static void read_profile(const uint8_t *data, size_t size) {
  cmsHPROFILE profile = cmsOpenProfileFromMem(data, size);
  if (!profile) return;
  for (cmsInt32Number i = 0; i < cmsGetTagCount(profile); i++) cmsReadTag(profile, cmsGetTagSignature(profile, i));
  char text[64];
  cmsGetProfileInfoASCII(profile, cmsInfoDescription, "en", "US", text, sizeof text);
  convert_each_way(profile);
  cmsUInt32Number written_size;
  cmsSaveProfileToMem(profile, NULL, &written_size);
  cmsCloseProfile(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_within(0, MAX_LIVE_BYTES, read_profile, data, size);
  return 0;
}
