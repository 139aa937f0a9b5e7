//! Finds an installed corun with pkg-config.

use std::process::Command;

fn main() {
    println!("cargo:rerun-if-env-changed=PKG_CONFIG_PATH");
    let output = Command::new("pkg-config")
        .args(["--variable=libdir", "corun"])
        .output()
        .expect("pkg-config is not installed");
    assert!(
        output.status.success(),
        "install corun, and add its lib/pkgconfig to PKG_CONFIG_PATH"
    );
    let folder = String::from_utf8_lossy(&output.stdout);
    println!("cargo:rustc-link-search={}", folder.trim());
    println!("cargo:rustc-link-arg=-Wl,-rpath,{}", folder.trim());
    println!("cargo:rustc-link-lib=corun");
}
