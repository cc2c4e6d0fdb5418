fn main() {
    // AFL++ unloads the library right after `deinit`, when a stuck thread may still run its code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
