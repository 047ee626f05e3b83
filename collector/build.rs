//! Builds `libcollect-preload`, which the collector carries within it.

use std::env;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

const SOURCES: [&str; 5] = ["libcollect-preload", "trace-protocol", "unwind", "Cargo.toml", "Cargo.lock"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn main() {
    let workspace = PathBuf::from(variable("CARGO_MANIFEST_DIR")).join("..");
    // Cargo takes sources in its own checkouts for unchanging, so each checkout needs its own folder.
    let checkout = BuildHasherDefault::<DefaultHasher>::new().hash_one(&workspace);
    let folder = PathBuf::from(variable("OUT_DIR")).join(format!("preload-{checkout:x}"));
    let target = variable("TARGET");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--package", "libcollect-preload", "--profile", "preload"]);
    cargo.args(["--target", &target]).arg("--target-dir").arg(&folder).current_dir(&workspace);
    // The outer build's flags, lints and folders do not suit a library that runs in other programs.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "").env("CARGO_BUILD_BUILD_DIR", &folder);
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    assert!(cargo.status().expect("cargo runs").success(), "libcollect-preload did not build");

    let library = folder.join(target).join("preload/libcollect_preload.so");
    println!("cargo::rustc-env=PRELOAD_LIBRARY={}", library.display());
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", workspace.join(source).display());
    }
}
