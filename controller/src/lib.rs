//! The control plane: everything slow that happens beside the fuzzer.
