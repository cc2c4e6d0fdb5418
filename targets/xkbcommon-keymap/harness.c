/* Compiles an XKB keymap, prints it and types on its first keys. With no include path, it opens no file. */
#include "../budget.h"
#include "xkbcommon/xkbcommon.h"

enum { MAX_LIVE_BYTES = 1 << 21, MAX_KEYS = 8 };

static void ignore_message(struct xkb_context *context, enum xkb_log_level level, const char *format, va_list values) {}

static void type_keys(struct xkb_keymap *keymap) {
  struct xkb_state *state = xkb_state_new(keymap);
  xkb_keycode_t keys[MAX_KEYS];
  size_t count = 0;
  for (xkb_keycode_t key = xkb_keymap_min_keycode(keymap); key <= xkb_keymap_max_keycode(keymap); key++)
    if (count < MAX_KEYS && xkb_keymap_num_layouts_for_key(keymap, key)) keys[count++] = key;
  /* Each key is pressed once alone, and then while the keys before it are held. */
  for (size_t i = 0; i < count; i++) {
    xkb_state_update_key(state, keys[i], XKB_KEY_DOWN);
    xkb_state_update_key(state, keys[i], XKB_KEY_UP);
  }
  for (size_t i = 0; i < count; i++) {
    char text[32];
    xkb_state_key_get_utf8(state, keys[i], text, sizeof text);
    xkb_state_key_get_consumed_mods2(state, keys[i], XKB_CONSUMED_MODE_GTK);
    xkb_state_update_key(state, keys[i], XKB_KEY_DOWN);
  }
  for (size_t i = 0; i < count; i++) xkb_state_update_key(state, keys[i], XKB_KEY_UP);
  xkb_state_unref(state);
}

static void compile(const uint8_t *text, size_t size) {
  struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_DEFAULT_INCLUDES | XKB_CONTEXT_NO_ENVIRONMENT_NAMES);
  xkb_context_set_log_fn(context, ignore_message);
  struct xkb_keymap *keymap =
      xkb_keymap_new_from_buffer(context, (const char *)text, size, XKB_KEYMAP_FORMAT_TEXT_V1, 0);
  if (keymap) {
    xkb_keymap_get_as_string(keymap, XKB_KEYMAP_FORMAT_TEXT_V1);
    type_keys(keymap);
  }
  xkb_keymap_unref(keymap);
  xkb_context_unref(context);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  run_within(0, MAX_LIVE_BYTES, compile, data, size);
  return 0;
}
