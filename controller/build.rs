//! Tells fpctl's build script whether this same build makes libfuzzpilot.so.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_FEATURE_SHARED_OBJECT").is_some() {
        println!("cargo::metadata=shared_object=1");
    }
}
