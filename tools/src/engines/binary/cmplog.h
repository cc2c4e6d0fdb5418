/* Writes the operands of comparisons into AFL++'s cmplog map. Its layout has changed twice, and
 * only its size tells which it has. This runs amid the program's code, so it calls no library. */

enum { SITES = 65536, NUMBER_SLOTS = 32, STRING_BYTES = 31, PAGE_BYTES = 4096 };

static const struct cmplog_layout {
  size_t header_bytes, number_bytes, second_number;
  size_t string_slots, string_bytes, second_string, first_length, second_length;
  /* The header's fields: the count of hits is lowest, and these are the others' first bits. */
  unsigned shape_bit, type_bit, attribute_bit, number_type;
} cmplog_layouts[] = {
    {8, 32, 8, 8, 64, 32, 31, 63, 48, 53, 55, 1}, /* 4.04c to 4.10c */
    {2, 42, 8, 16, 66, 33, 32, 65, 6, 11, 12, 0}, /* 4.20c and 4.21c */
    {2, 72, 32, 16, 72, 32, 64, 65, 6, 11, 12, 0}, /* from 4.30c */
}, *cmplog_layout;
static uint8_t *cmplog_map;

/* Returns whether this is cmplog's fork server, and its map is of a known layout. */
static int start_cmplog(void) {
  size_t bytes = 0;
  if (variable("___AFL_EINS_ZWEI_POLIZEI___")) cmplog_map = attach("__AFL_CMPLOG_SHM_ID", &bytes);
  for (size_t i = 0; i < sizeof cmplog_layouts / sizeof *cmplog_layouts; i++)
    if (bytes == SITES * (cmplog_layouts[i].header_bytes + NUMBER_SLOTS * cmplog_layouts[i].number_bytes))
      cmplog_layout = &cmplog_layouts[i];
  return cmplog_layout != NULL;
}

static void store(uint8_t *place, uint64_t value, size_t bytes) {
  for (volatile uint8_t *byte = place; bytes--; value >>= 8) *byte++ = value;
}

/* A site's slots are filled once in a run, so the count never passes 32 and fits its first byte. */
static size_t hits_of(size_t site) { return cmplog_map[site * cmplog_layout->header_bytes] & 63; }

/* Counts a hit, and returns its slot. */
static uint8_t *add_hit(size_t site, uint64_t bytes, int is_string, uint64_t attribute) {
  const struct cmplog_layout *layout = cmplog_layout;
  uint64_t hits = hits_of(site), type = layout->number_type + is_string;
  uint64_t header = (hits + 1) | (bytes - 1) << layout->shape_bit | type << layout->type_bit;
  store(cmplog_map + site * layout->header_bytes, header | attribute << layout->attribute_bit, layout->header_bytes);
  uint8_t *slots = cmplog_map + SITES * layout->header_bytes + site * NUMBER_SLOTS * layout->number_bytes;
  return slots + hits * (is_string ? layout->string_bytes : layout->number_bytes);
}

static void log_numbers(size_t site, uint64_t first, uint64_t second, size_t bytes, int is_equality) {
  enum { EQUAL = 1, GREATER = 2 };
  uint64_t mask = ~(uint64_t)0 >> (64 - 8 * bytes);
  if (hits_of(site) >= NUMBER_SLOTS) return;
  uint8_t *slot = add_hit(site, bytes, 0, is_equality ? EQUAL : EQUAL | GREATER);
  store(slot, first & mask, 8);
  store(slot + cmplog_layout->second_number, second & mask, 8);
}

/* How many of the bytes that a slot holds can be read at `address`. The kernel reads a signal mask
 * before it sees that the rest of this call is invalid, and so tells without a fault. */
static size_t readable_bytes(uint64_t address) {
  size_t in_page = PAGE_BYTES - address % PAGE_BYTES;
  if (address < 0x10000 || address >> 47) return 0;
  if (system_call(SYS_rt_sigprocmask, -1, address & ~7ul, 0, 8) == -EFAULT) return 0;
  if (in_page >= STRING_BYTES) return STRING_BYTES;
  return readable_bytes(address + in_page) ? STRING_BYTES : in_page;
}

static void log_strings(size_t site, uint64_t first, uint64_t second) {
  const struct cmplog_layout *layout = cmplog_layout;
  if (hits_of(site) >= layout->string_slots || first == second || second < 0x10000) return;
  size_t bytes = readable_bytes(first), other = bytes ? readable_bytes(second) : 0;
  if (!other) return;
  bytes = bytes < other ? bytes : other;
  volatile uint8_t *slot = add_hit(site, STRING_BYTES, 1, 0);
  for (size_t i = 0; i < bytes; i++) {
    slot[i] = ((const uint8_t *)first)[i];
    slot[layout->second_string + i] = ((const uint8_t *)second)[i];
  }
  slot[layout->first_length] = slot[layout->second_length] = bytes;
}
