/* Extracts the first files of a CAB, CHM, KWAJ or SZDD archive in memory, and discards them. */
#include "../budget.h"
#include "mspack.h"

/* A step is a read, or 256 bytes written. The largest LZX window takes 2 MiB. */
enum { MAX_STEPS = 1000, BYTES_PER_STEP = 256, MAX_LIVE_BYTES = 3 << 20, MAX_FILES = 4 };

static const uint8_t *archive;
static off_t archive_size;

/* An open file is only its position. */
static off_t *position(struct mspack_file *file) { return (off_t *)file; }

static struct mspack_file *open_file(struct mspack_system *system, const char *name, int mode) {
  return budget_malloc(sizeof(off_t));
}

static void close_file(struct mspack_file *file) { budget_free(file); }

static int read_file(struct mspack_file *file, void *into, int count) {
  budget_step();
  if (count < 0) return -1;
  if (count > archive_size - *position(file)) count = archive_size - *position(file);
  memcpy(into, archive + *position(file), count);
  *position(file) += count;
  return count;
}

static int write_file(struct mspack_file *file, void *bytes, int count) {
  for (int written = 0; written < count; written += BYTES_PER_STEP) budget_step();
  return count;
}

static int seek_file(struct mspack_file *file, off_t offset, int whence) {
  off_t base = whence == MSPACK_SYS_SEEK_CUR ? *position(file) : whence == MSPACK_SYS_SEEK_END ? archive_size : 0;
  if (offset < -base || offset > archive_size - base) return -1;
  *position(file) = base + offset;
  return 0;
}

static off_t tell_file(struct mspack_file *file) { return *position(file); }

static void ignore_message(struct mspack_file *file, const char *format, ...) {}

static void *allocate(struct mspack_system *system, size_t size) { return budget_malloc(size); }

static void copy(void *from, void *into, size_t size) { memmove(into, from, size); }

static struct mspack_system in_memory = {open_file, close_file,     read_file, write_file,  seek_file,
                                         tell_file, ignore_message, allocate,  budget_free, copy};

static void extract_cab(void) {
  struct mscab_decompressor *reader = mspack_create_cab_decompressor(&in_memory);
  struct mscabd_cabinet *cabinet = reader->open(reader, "in");
  if (!cabinet) return;
  struct mscabd_file *file = cabinet->files;
  for (int i = 0; file && i < MAX_FILES; i++, file = file->next) reader->extract(reader, file, "out");
  reader->close(reader, cabinet);
}

static void extract_chm(void) {
  struct mschm_decompressor *reader = mspack_create_chm_decompressor(&in_memory);
  struct mschmd_header *help = reader->open(reader, "in");
  if (!help) return;
  struct mschmd_file *file = help->files, found;
  for (int i = 0; file && i < MAX_FILES; i++, file = file->next) {
    reader->fast_find(reader, help, file->filename, &found, sizeof found);
    reader->extract(reader, file, "out");
  }
  reader->close(reader, help);
}

static void extract(const uint8_t *data, size_t size) {
  archive = data;
  archive_size = size;
  extract_cab();
  extract_chm();
  struct mskwaj_decompressor *kwaj = mspack_create_kwaj_decompressor(&in_memory);
  kwaj->decompress(kwaj, "in", "out");
  struct msszdd_decompressor *szdd = mspack_create_szdd_decompressor(&in_memory);
  szdd->decompress(szdd, "in", "out");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_within(MAX_STEPS, MAX_LIVE_BYTES, extract, data, size);
  return 0;
}
