//! Checks `fs.SCHEME.impl`. A site that serves a scheme with another class may keep its files somewhere else.

use crate::{Configuration, Error, FilePath, Result};

const S3A: &str = "org.apache.hadoop.fs.s3a.S3AFileSystem";

/// The classes that Howdah stands in for, by scheme.
const STOOD_IN_FOR: [(&str, &[&str]); 5] = [
    (
        "file",
        &[
            "org.apache.hadoop.fs.LocalFileSystem",
            "org.apache.hadoop.fs.RawLocalFileSystem",
            "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem",
        ],
    ),
    ("hdfs", &["org.apache.hadoop.hdfs.DistributedFileSystem"]),
    ("viewfs", &["org.apache.hadoop.fs.viewfs.ViewFileSystem"]),
    ("s3a", &[S3A]),
    ("s3", &[S3A]),
];

/// These send a path wherever its authority's mount table says. With no such table they change nothing.
const MOUNTING: [&str; 2] =
    ["org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme", "org.apache.hadoop.hdfs.ViewDistributedFileSystem"];

/// Fails if Hadoop would serve `root` with a class that Howdah's connector does not stand in for.
pub(super) fn check(root: &FilePath, conf: &Configuration) -> Result<()> {
    let scheme = root.scheme();
    let Some((_, known)) = STOOD_IN_FOR.iter().find(|(name, _)| *name == scheme) else { return Ok(()) };
    let class_in = |key: String| conf.get(&key).filter(|class| !class.is_empty()).map(|class| (key, class));
    let mut chosen = class_in(format!("fs.{scheme}.impl"));
    if let Some((key, class)) = chosen.take_if(|(_, class)| MOUNTING.contains(&class.as_str())) {
        if has_mount_table(root, conf) {
            return Err(Error::setting(
                &key,
                format!(
                    "{class} sends the paths of {root} through a mount table, which Howdah follows only for viewfs:// \
                     paths; name the file on the cluster that holds it, and pass -D {key}="
                ),
            ));
        }
        chosen = class_in(format!("fs.viewfs.overload.scheme.target.{scheme}.impl"));
    }
    match chosen {
        Some((key, class)) if !known.contains(&class.as_str()) => Err(Error::setting(
            &key,
            format!(
                "Howdah cannot run {class}, which may keep the files of {root} elsewhere or guard them; to use them as \
                 {} would, pass -D {key}=",
                known[0]
            ),
        )),
        _ => Ok(()),
    }
}

fn has_mount_table(root: &FilePath, conf: &Configuration) -> bool {
    let host = root.authority().split(':').next().unwrap_or_default().to_ascii_lowercase();
    // `path` names a file of mount tables, and `default` can stand in for any name.
    let is_for_root = |table: &str| {
        let after_host = table.strip_prefix(&host).is_some_and(|rest| host.is_empty() || rest.starts_with(['.', ':']));
        after_host || table == "path" || table.starts_with("default.")
    };
    let entries = conf.entries();
    let mut tables = entries.iter().filter_map(|(key, _)| key.strip_prefix("fs.viewfs.mounttable."));
    tables.any(|table| is_for_root(&table.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(root: (&str, &str), settings: &[(&str, &str)]) -> Option<String> {
        let mut conf = Configuration::default();
        settings.iter().for_each(|(key, value)| conf.set(key, value).unwrap());
        check(&FilePath::new(root.0, root.1, "/"), &conf).err().map(|error| error.to_string())
    }

    #[test]
    fn another_class_is_refused_for_its_own_scheme_alone() {
        for (scheme, known) in STOOD_IN_FOR {
            let key = format!("fs.{scheme}.impl");
            for class in known.iter().chain(&[""]) {
                assert_eq!(refusal((scheme, ""), &[(&key, class)]), None);
            }
            for (other, _) in STOOD_IN_FOR {
                let message = refusal((other, ""), &[(&key, "com.example.Vault")]);
                assert_eq!(
                    message.is_some_and(|text| text.starts_with(&key) && text.contains("Vault")),
                    other == scheme
                );
            }
        }
        assert_eq!(refusal(("gs", "b"), &[("fs.gs.impl", "com.example.Gs")]), None);
    }

    #[test]
    fn an_overloaded_scheme_is_refused_wherever_a_mount_table_could_apply() {
        for class in MOUNTING {
            let with = |authority, key| refusal(("hdfs", authority), &[("fs.hdfs.impl", class), (key, "hdfs://b/x")]);
            for (authority, key) in [
                ("ns1", "fs.viewfs.mounttable.ns1.link./data"),
                ("nn:8020", "fs.viewfs.mounttable.NN.linkFallback"),
                ("nn:8020", "fs.viewfs.mounttable.nn:8020.link./data"),
                ("ns1", "fs.viewfs.mounttable.default.link./data"),
                ("ns1", "fs.viewfs.mounttable.path"),
                ("ns1", "fs.viewfs.overload.scheme.target.hdfs.impl"),
            ] {
                assert!(with(authority, key).is_some(), "{key}");
            }
            assert_eq!(with("ns1", "fs.viewfs.mounttable.ns10.link./data"), None);
        }
    }
}
