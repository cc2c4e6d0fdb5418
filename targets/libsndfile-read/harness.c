/* Opens a sound file in memory, asks for its metadata, decodes its start and seeks. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "sndfile.h"

enum { MAX_SAMPLES = 2048 };

struct memory_file {
  const uint8_t *data;
  sf_count_t size, position;
};

/* For an unknown format libsndfile looks on disk for a resource fork. build.sh sends it here. */
int __wrap_psf_open_rsrc(void *file) { return SF_ERR_SYSTEM; }

static sf_count_t file_size(void *file) { return ((struct memory_file *)file)->size; }

static sf_count_t file_tell(void *file) { return ((struct memory_file *)file)->position; }

static sf_count_t file_seek(sf_count_t offset, int whence, void *opaque) {
  struct memory_file *file = opaque;
  sf_count_t base = whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->size : 0;
  sf_count_t position;
  if (__builtin_add_overflow(base, offset, &position) || position < 0) return -1;
  return file->position = position;
}

static sf_count_t file_read(void *into, sf_count_t count, void *opaque) {
  struct memory_file *file = opaque;
  if (count > file->size - file->position) count = file->size - file->position;
  if (count <= 0) return 0;
  memcpy(into, file->data + file->position, count);
  file->position += count;
  return count;
}

static void read_metadata(SNDFILE *sound, int channels) {
  static union {
    SF_BROADCAST_INFO broadcast;
    SF_CART_INFO cart;
    SF_CUES cues;
    SF_INSTRUMENT instrument;
    SF_LOOP_INFO loop;
    double peaks[MAX_SAMPLES];
  } reply;
  for (int kind = SF_STR_FIRST; kind <= SF_STR_LAST; kind++) sf_get_string(sound, kind);
  sf_command(sound, SFC_GET_BROADCAST_INFO, &reply, sizeof reply.broadcast);
  sf_command(sound, SFC_GET_CART_INFO, &reply, sizeof reply.cart);
  sf_command(sound, SFC_GET_CUE, &reply, sizeof reply.cues);
  sf_command(sound, SFC_GET_INSTRUMENT, &reply, sizeof reply.instrument);
  sf_command(sound, SFC_GET_LOOP_INFO, &reply, sizeof reply.loop);
  sf_command(sound, SFC_GET_MAX_ALL_CHANNELS, &reply, channels * sizeof(double));
  sf_command(sound, SFC_GET_CHANNEL_MAP_INFO, &reply, channels * sizeof(int));
}

/* Every codec has a separate reader for each sample type, so each starts from the first frame. */
static void read_samples(SNDFILE *sound, const SF_INFO *info) {
  static union {
    short shorts[MAX_SAMPLES];
    int ints[MAX_SAMPLES];
    float floats[MAX_SAMPLES];
    double doubles[MAX_SAMPLES];
  } samples;
  sf_count_t frames = MAX_SAMPLES / info->channels;
  sf_readf_short(sound, samples.shorts, frames);
  sf_seek(sound, 0, SEEK_SET);
  sf_readf_int(sound, samples.ints, frames);
  sf_seek(sound, 0, SEEK_SET);
  sf_readf_float(sound, samples.floats, frames);
  sf_seek(sound, 1, SEEK_SET);
  sf_readf_double(sound, samples.doubles, frames);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct memory_file file = {data, size, 0};
  SF_VIRTUAL_IO io = {.get_filelen = file_size, .seek = file_seek, .read = file_read, .tell = file_tell};
  SF_INFO info = {0};
  SNDFILE *sound = sf_open_virtual(&io, SFM_READ, &info, &file);
  if (!sound) return 0;
  if (info.channels > 0 && info.channels <= MAX_SAMPLES) {
    read_metadata(sound, info.channels);
    read_samples(sound, &info);
  }
  sf_close(sound);
  return 0;
}
