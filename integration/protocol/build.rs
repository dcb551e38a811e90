//! With `HOWDAH_GENERATE` set, rewrites the protocol's checked-in code. Only that needs `protoc`.

use std::fs;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=HOWDAH_GENERATE");
    let (proto, generated) = ("../../crates/howdah-protocol/proto", "../../crates/howdah-protocol/src/generated");
    println!("cargo::rerun-if-changed={proto}");
    if std::env::var_os("HOWDAH_GENERATE").is_none() {
        return Ok(());
    }
    let source = format!("{proto}/howdah.proto");
    tonic_prost_build::configure().bytes(".").out_dir(generated).compile_protos(&[&*source], &[proto])?;
    let sums = std::process::Command::new("sha256sum")
        .args(["proto/howdah.proto", "src/generated/howdah.rs"])
        .current_dir(format!("{proto}/.."))
        .output()?;
    fs::write(format!("{generated}/SHA256SUMS"), sums.stdout)
}
