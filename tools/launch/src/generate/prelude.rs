//! The helpers and variables through which a harness's calls get at the input.
//!
//! The call table and the emitted harnesses take them from here, so both mean the same.

use crate::api::declare;
use crate::names;

/// What follows this mark in an input chooses the options. It is optional, so that any sample of
/// the format is a valid input as it is.
pub const OPTIONS_MARK: &str = "\n#options:";
pub const OPTION_COUNT: usize = 64;

const SPLIT: &str = r#"/* An input may end in a mark, 64 bytes of options and a word. Without them, all options are 0. */
static const char options_mark[] = "\n#options:";
static uint8_t option[64];
static char word[128];

/* Returns the size of the part before the mark. */
static size_t read_options(const uint8_t *input, size_t size) {
  const uint8_t *mark = (const uint8_t *)memmem(input, size, options_mark, strlen(options_mark));
  const uint8_t *next = mark ? mark + strlen(options_mark) : input + size;
  size_t left = (size_t)(input + size - next);
  memset(option, 0, sizeof option);
  memset(word, 0, sizeof word);
  memcpy(option, next, left < sizeof option ? left : sizeof option);
  if (left > sizeof option) {
    left -= sizeof option;
    memcpy(word, next + sizeof option, left < sizeof word ? left : sizeof word - 1);
  }
  return mark ? (size_t)(mark - input) : size;
}"#;

/// Each helper's name and definition. One may use those before it.
pub const HELPERS: [(&str, &str); 6] = [
    ("read_options", SPLIT),
    (
        "word_or",
        "static const char *word_or(const char *usual) { return word[0] ? word : usual; }",
    ),
    (
        "flags_at",
        "static unsigned flags_at(int at) { return option[at] | option[(at + 1) % 64] << 8; }",
    ),
    (
        "read_input",
        "static const uint8_t *unread;
static size_t unread_size;

/* Past the end of the input, the buffer gets zeros. */
static size_t read_input(void *buffer, size_t wanted) {
  size_t count = wanted < unread_size ? wanted : unread_size;
  memcpy(buffer, unread, count);
  memset((char *)buffer + count, 0, wanted - count);
  unread += count;
  unread_size -= count;
  return count;
}",
    ),
    (
        "memory_file",
        "static int memory_file(const uint8_t *content, size_t size) {
  int created = memfd_create(\"input\", 0);
  if (pwrite(created, content, size, 0) != (ssize_t)size) abort();
  return created;
}",
    ),
    (
        "path_of",
        "static const char *path_of(int opened) {
  static char name[32];
  snprintf(name, sizeof name, \"/proc/self/fd/%d\", opened);
  return name;
}",
    ),
];

/// A variable that is set up for each input.
pub struct Resource {
    pub name: &'static str,
    kind: &'static str,
    pub value: &'static str,
    pub release: &'static str,
}

/// One may use those before it. Buffers have their exact size, so that an overflow shows.
pub static RESOURCES: [Resource; 9] = [
    resource("char *", "printed", "NULL", "free(printed);"),
    resource(
        "uint8_t *",
        "data",
        "(uint8_t *)memcpy(malloc(size), input, size)",
        "free(data);",
    ),
    resource(
        "char *",
        "text",
        "(char *)memcpy(calloc(size + 1, 1), input, size)",
        "free(text);",
    ),
    resource(
        "size_t",
        "out_size",
        "option[0] ? 4u * option[0] : 65536",
        "",
    ),
    resource("char *", "out", "(char *)calloc(out_size, 1)", "free(out);"),
    resource(
        "FILE *",
        "file",
        "fmemopen((void *)input, size, \"rb\")",
        "fclose(file);",
    ),
    resource(
        "FILE *",
        "sink",
        "fopen(\"/dev/null\", \"w\")",
        "fclose(sink);",
    ),
    resource(
        "int",
        "descriptor",
        "memory_file(input, size)",
        "close(descriptor);",
    ),
    resource("const char *", "path", "path_of(descriptor)", ""),
];
/// Makes the input ready for `read_input`.
pub const REWIND: &str = "unread = input, unread_size = size;";

const fn resource(
    kind: &'static str,
    name: &'static str,
    value: &'static str,
    release: &'static str,
) -> Resource {
    Resource {
        name,
        kind,
        value,
        release,
    }
}

impl Resource {
    pub fn declaration(&self) -> String {
        declare(self.kind, self.name)
    }

    /// Those that `code` needs, directly or through others.
    pub fn used_by(code: &str) -> Vec<&'static Self> {
        let mut used: Vec<&Self> = Vec::new();
        for resource in RESOURCES.iter().rev() {
            let mut users = used.iter().map(|it| it.value).chain([code]);
            if users.any(|user| names::mentions(user, resource.name)) {
                used.insert(0, resource);
            }
        }
        used
    }
}

/// The lines that come before the library's headers.
pub fn opening(is_cxx: bool, has_files: bool) -> String {
    let streams = if is_cxx {
        "#include <sstream>\n#include <string>\n"
    } else {
        ""
    };
    let files = if has_files {
        "#include <sys/mman.h>\n#include <unistd.h>\n"
    } else {
        ""
    };
    format!("#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n{streams}{files}")
}

/// Indents each line that is not empty.
pub fn indented(code: &str, spaces: usize) -> String {
    let indent = |line: &str| format!("{:spaces$}{line}", "").trim_end().to_owned() + "\n";
    code.lines().map(indent).collect()
}
