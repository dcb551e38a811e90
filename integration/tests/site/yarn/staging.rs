//! Programs reach the nodes through a private folder on HDFS.

use super::site::Site;
use howdah_integration::{Folder, Run, assert_mentions, hadoop, howdah, trials, unique};
use std::process::Command;

trials![a_file_is_staged_once_and_privately_and_another_users_is_never_used];

fn a_file_is_staged_once_and_privately_and_another_users_is_never_used() {
    let (mut site, local, home) = (Site::shared(), Folder::new(), unique("hdfs://"));
    let (file, folder) = (local.put("list", "honest\n"), format!("{home}/.howdah-yarn-1-alice"));
    let staged = format!("{folder}/{}", &Command::new("sha256sum").arg(&file).succeeds()[..64]);
    site.fs(&["-D", "fs.permissions.umask-mode=000", "-mkdir", &home]);
    let print = |site: &Site, user: &str| {
        let mut command = howdah(&["cat", "list", "--files", &file, "--deploy-mode=cluster"]);
        site.aim(command.arg(format!("-Dhowdah.yarn.stagingDir={home}")).env("HADOOP_USER_NAME", user));
        command
    };
    let describe = || hadoop(&["fs", "-stat", "%a %u %Y", &folder, &staged]);

    assert_eq!(print(&site, "alice").succeeds(), "honest\n");
    let first = describe();
    assert!(first.starts_with("700 alice"), "{first}");
    assert_eq!(print(&site, "alice").succeeds(), "honest\n");
    assert_eq!(describe().lines().last(), first.lines().last());

    // The superuser stands in for someone who could once write there.
    site.fs(&["-put", "-f", &local.put("other", "forged\n"), &staged]);
    assert_eq!(print(&site, "alice").succeeds(), "honest\n");

    let superuser = Command::new("id").arg("-un").succeeds();
    site.fs(&["-mv", &folder, &format!("{home}/.howdah-yarn-1-{}", superuser.trim())]);
    assert_mentions(print(&site, superuser.trim()).fails(), &["it belongs to alice", "howdah.yarn.stagingDir"]);
}
