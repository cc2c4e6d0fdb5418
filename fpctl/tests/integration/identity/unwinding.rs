//! An exception belongs to the place that threw it, however the program then ends.

use super::{bugs_of, rows, with_inputs};

const SOURCE: &str = r#"#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <stdexcept>
void width(int c) { if (c % 2) throw std::out_of_range("bad"); }
void height(int c) { if (c % 2 == 0) throw std::out_of_range("bad"); }
void parse(int c) { width(c); height(c); }
void tidy() { try { throw 1; } catch (int) {} }
void relay(int c) { try { parse(c); } catch (...) { tidy(); throw; } }
void promise(int c) noexcept { parse(c); }
void wrap(int c) { try { parse(c); } catch (std::exception &e) { throw std::runtime_error(e.what()); } }
void give_up(int c) { try { parse(c); } catch (...) { abort(); } }
void deny(int c) { try { parse(c); } catch (...) { assert(false); } }
void keep(int c) {
  std::exception_ptr kept;
  try { parse(c); } catch (...) { kept = std::current_exception(); }
  std::rethrow_exception(kept);
}
void unrelated(int c) { assert(c != 'z'); }
int main() {
  int c = getchar();
  if (c == 'm') std::set_terminate([] { abort(); });
  void (*ways[])(int) = {relay, promise, wrap, give_up, deny, keep, parse};
  if (c != 'z') ways[(c - 'a') / 2](c);
  try { parse(c); } catch (...) { unrelated(c); }
}
"#;

fn assert_traced(compiler: &str) {
    let bugs = bugs_of(&with_inputs("abcdefghijklmz"), compiler, "t.cc", SOURCE);
    let titles = [
        "acegikm: uncaught-exception in width",
        "bdfhjl: uncaught-exception in height",
        "z: assertion-failure in unrelated",
    ];
    assert_eq!(rows(&bugs, "title"), titles);
}

#[test]
fn with_clang() {
    assert_traced("clang++");
}

#[test]
fn with_gcc() {
    assert_traced("g++");
}

#[test]
fn with_a_sanitizer() {
    assert_traced("clang++ -fsanitize=address");
}

#[test]
fn with_the_runtime_linked_in() {
    let bugs = bugs_of(
        &with_inputs("cdkl"),
        "g++ -static-libstdc++",
        "t.cc",
        SOURCE,
    );
    let titles = [
        "ck: uncaught-exception in width",
        "dl: uncaught-exception in height",
    ];
    assert_eq!(rows(&bugs, "title"), titles);
}

#[test]
fn a_plugin_with_a_runtime_of_its_own_can_still_throw() {
    let workspace = with_inputs("ab");
    let plugin = "extern \"C\" void run(int c) noexcept {\n\
        try { throw 1; } catch (int) {}\n if (c == 'a') throw 2;\n}\n";
    workspace.write("plugin.cc", plugin);
    workspace.compile("g++ -w -g -shared -fPIC plugin.cc", "plugin.so");
    let host = format!(
        "#include <dlfcn.h>\n#include <stdio.h>\nint main(void) {{\n\
         ((void (*)(int))dlsym(dlopen({:?}, RTLD_NOW), \"run\"))(getchar());\n}}\n",
        workspace.path("plugin.so")
    );
    let bugs = bugs_of(&workspace, "gcc -Wl,--no-as-needed -ldl", "t.c", &host);
    assert_eq!(rows(&bugs, "title"), ["a: uncaught-exception in run"]);
}
