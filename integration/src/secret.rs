use std::process::Command;
use std::sync::LazyLock;

/// The secret of this test program's clusters, so that none is made in the real home folder.
pub fn secret() -> &'static str {
    static SECRET: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().simple().to_string());
    &SECRET
}

/// Gives `command` the [`secret`], in place of any that the user has named.
pub fn with_secret(command: &mut Command) -> &mut Command {
    command.env_remove("HOWDAH_SECRET_FILE").env("HOWDAH_SECRET", secret())
}
