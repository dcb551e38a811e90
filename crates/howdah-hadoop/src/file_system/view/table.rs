//! A ViewFS mount table, from the `fs.viewfs.mounttable` settings.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Configuration, Error, FilePath, Result};

const PREFIX: &str = "fs.viewfs.mounttable.";

#[derive(Debug)]
pub(crate) struct MountTable {
    /// The target of each mount point. That of the root is the fallback.
    links: BTreeMap<FilePath, FilePath>,
}

impl MountTable {
    /// The table of the view whose root is `root`.
    pub(crate) fn read(root: &FilePath, conf: &Configuration) -> Result<Self> {
        let in_file = format!("{PREFIX}path");
        if conf.get_text(&in_file).is_some() {
            return Err(Error::setting(
                in_file,
                "Howdah reads mount tables only from the site files; include it there",
            ));
        }
        let ignores_port = conf.get_bool("fs.viewfs.ignore.port.in.mount.table.name")?.unwrap_or(false);
        let name = match root.authority() {
            "" => conf.get_text(&format!("{PREFIX}default.name.key")).unwrap_or_else(|| "default".to_owned()),
            authority if ignores_port => authority.split(':').next().unwrap_or_default().to_owned(),
            authority => authority.to_owned(),
        };
        let (own, mut links) = (format!("{PREFIX}{name}."), BTreeMap::new());
        for (key, target) in conf.entries() {
            let Some(kind) = key.strip_prefix(&own).filter(|kind| kind.starts_with("link")) else { continue };
            let point = match kind.strip_prefix("link.") {
                _ if target.trim().is_empty() => continue,
                Some(point) => root.with_path(point),
                None if matches!(kind, "linkFallback" | "linkMergeSlash") => root.clone(),
                None => return Err(Error::setting(key, "Howdah follows only link, linkFallback and linkMergeSlash")),
            };
            // Hadoop would look for a plain path on fs.defaultFS, where Howdah's are local.
            if !target.contains(":/") || target.trim().starts_with("viewfs:") {
                return Err(Error::setting(
                    key,
                    "its target must be a URL of another file system, such as hdfs://prod/",
                ));
            }
            let target = FilePath::parse(target.trim(), conf).map_err(|error| Error::setting(&key, error))?;
            if links.insert(point, target).is_some() {
                return Err(Error::setting(key, "another entry of the table mounts the same folder"));
            }
        }
        if links.is_empty() {
            return Err(Error::invalid(format!(
                "cannot open {root}: no setting starts with {own}link; point HADOOP_CONF_DIR at the site files that \
                 hold its mount table"
            )));
        }
        Ok(Self { links })
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = &FilePath> {
        self.links.values()
    }

    pub(super) fn is_mount_point(&self, path: &FilePath) -> bool {
        self.links.contains_key(path)
    }

    /// Where the deepest mount point at or above `path` sends it.
    pub(super) fn follow(&self, path: &FilePath) -> Option<FilePath> {
        self.links.iter().rev().find_map(|(point, target)| Some(target.join(path.relative_to(point)?)))
    }

    /// The children of `dir` that are mount points, or lead to one.
    pub(super) fn mounted_in(&self, dir: &FilePath) -> BTreeSet<FilePath> {
        let names = self.links.keys().filter_map(|point| point.relative_to(dir)?.split('/').next());
        names.filter(|name| !name.is_empty()).map(|name| dir.join(name)).collect()
    }
}
