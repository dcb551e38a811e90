//! `HOWDAH_GENERATE=1 cargo test --workspace --test generated` rewrites the protocol's checked-in code.

#[test]
fn neither_the_proto_file_nor_its_code_has_changed_since_that_was_generated() {
    let mut check = std::process::Command::new("sha256sum");
    check.args(["--check", "--strict", "src/generated/SHA256SUMS"]).current_dir("../../crates/howdah-protocol");
    assert!(check.status().unwrap().success(), "install protoc, and run this test again with HOWDAH_GENERATE=1");
}
