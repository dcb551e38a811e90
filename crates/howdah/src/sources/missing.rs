//! Hadoop looks for a path with no scheme on its default file system, where Howdah looks on local disk.

use crate::{Context, Error, ErrorKind};
use howdah_core::classify;
use howdah_hadoop::input::{match_globs, split_list};
use howdah_hadoop::security::User;
use howdah_hadoop::{FilePath, Result};
use std::time::Duration;

/// The job has failed already, so a NameNode that does not answer must not hold up the error.
const PATIENCE: Duration = Duration::from_secs(5);

impl Context {
    /// Adds to `error`, which came of listing `paths`, if one of them is missing here but exists where Hadoop looks.
    pub(crate) fn point_to_default_file_system(&self, paths: &str, error: Error) -> Error {
        if error.kind() == ErrorKind::Cancelled {
            return error;
        }
        let search = async { tokio::time::timeout(PATIENCE, self.find_on_default(paths)).await.map_err(Error::new) };
        let Ok(Ok(Some(found))) = self.block_on(search) else { return error };
        let message = format!("{error}; a path with no scheme is local, but {found} exists, so write that URL");
        classify::reword(error, message)
    }

    async fn find_on_default(&self, paths: &str) -> Result<Option<FilePath>> {
        let (settings, file_systems) = (self.configuration(), self.file_systems());
        let default = settings.get_text("fs.defaultFS").or_else(|| settings.get_text("fs.default.name"));
        let Some(root) = default.map(|url| FilePath::parse(&url, settings)).transpose()? else { return Ok(None) };
        let is_plain = |path: &&str| {
            !path.starts_with("file:") && FilePath::parse(path, settings).is_ok_and(|path| path.scheme() == "file")
        };
        for path in
            split_list(paths).into_iter().filter(is_plain).filter(|_| root.scheme() != "file").collect::<Vec<_>>()
        {
            let there = if path.starts_with('/') {
                root.with_path(path)
            } else {
                let homes = settings.get_text("dfs.user.home.dir.prefix").unwrap_or_else(|| "/user".into());
                root.with_path(&format!("{homes}/{}/{path}", User::new(settings)?.name()))
            };
            if match_globs(file_systems, path).await.is_err()
                && match_globs(file_systems, &there.to_string()).await.is_ok()
            {
                return Ok(Some(there));
            }
        }
        Ok(None)
    }
}
