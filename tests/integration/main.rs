//! The engine, the AFL++ library and the C API, as their users meet them.

mod architecture;
mod c_api;
mod campaigns;
mod engine;
// The benchmarks use these two as well. They need the engine, which the support crate must not.
#[path = "../../benches/support/fitting.rs"]
mod fitting;
#[path = "../../benches/support/hooks.rs"]
mod hooks;
mod hot_path;
