//! Compiles the one C file, tells the tests whether the reference data is present, and gives the linker
//! the library's versioned name and LibTorch's directory.

use std::env;
use std::path::Path;

const FLOAT_ENVIRONMENT: &str = "src/ffi/float_environment.c";
/// Reference data beside the checkout. Without it, the tests that read it are reported as ignored.
const SHARED_DATA: &str = "../shared/data";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_shared_data)");
    if Path::new(SHARED_DATA).is_dir() {
        println!("cargo::rustc-cfg=has_shared_data");
    }

    println!("cargo::rerun-if-changed={FLOAT_ENVIRONMENT}");
    cc::Build::new().file(FLOAT_ENVIRONMENT).warnings_into_errors(true).compile("oard_float_environment");

    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,liboard.so.{}", env!("CARGO_PKG_VERSION_MAJOR"));

    if env::var_os("CARGO_FEATURE_TORCH").is_some() {
        println!("cargo::rerun-if-env-changed=LIBTORCH");
        let libtorch =
            env::var_os("LIBTORCH").expect("LIBTORCH is not set: build through scripts/with-libtorch");
        // libtorch.so is what loads CUDA, and nothing calls into it, so the linker would drop it.
        println!("cargo::rustc-link-arg=-Wl,--push-state,--no-as-needed,-ltorch,--pop-state");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", Path::new(&libtorch).join("lib").display());
    }
}
