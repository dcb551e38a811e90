//! Names of files, taken literally.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Configuration, Error, Result};

/// The place of a file or folder: a scheme, an authority and an absolute path.
///
/// It looks like a URL but is never percent-decoded: `%`, `#`, `?` and spaces are part of the name.
///
/// ```
/// # use howdah_hadoop::{Configuration, FilePath};
/// let path = FilePath::parse("s3a://logs/2024/a%20b#1", &Configuration::default())?;
/// assert_eq!((path.authority(), path.name()), ("logs", "a%20b#1"));
/// # Ok::<(), howdah_hadoop::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FilePath {
    scheme: String,
    authority: String,
    path: String,
}

impl FilePath {
    /// Reads a URL or a plain path.
    ///
    /// A plain path is always local, and relative to the working directory. `hdfs:///x` takes its
    /// authority from `fs.defaultFS`. As in Hadoop, `.`, `..` and doubled slashes are resolved by name.
    pub fn parse(text: &str, conf: &Configuration) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::invalid("a path is empty; give a local path or a URL such as hdfs:///data"));
        }
        let Some((scheme, authority, path)) = split_url(text) else {
            return Self::local(text);
        };
        // A secret key may hold a slash, which ends the authority before its `@`.
        let has_login = authority.split_once(':').is_some_and(|(_, after)| {
            authority.contains('@') || (scheme.starts_with("s3") && text.contains('@') && after.parse::<u16>().is_err())
        });
        if has_login {
            return Err(Error::invalid(format!(
                "a {scheme}:// path holds a password, which would end up in logs; give it in the settings instead"
            )));
        }
        if scheme == "file" {
            return match authority {
                "" | "localhost" => Ok(Self::new("file", "", path)),
                _ => Err(Error::invalid(format!(
                    "{text} names the host {authority}; a local URL has three slashes, as in file:///{authority}{path}"
                ))),
            };
        }
        if !authority.is_empty() {
            return Ok(Self::new(&scheme, authority, path));
        }
        let default = conf.get("fs.defaultFS").or_else(|| conf.get("fs.default.name")).unwrap_or_default();
        match split_url(&default) {
            Some((default_scheme, authority, _)) if default_scheme == scheme => Ok(Self::new(&scheme, authority, path)),
            _ if scheme.starts_with("s3") => {
                Err(Error::invalid(format!("{text} names no bucket; write {scheme}://BUCKET{path}")))
            }
            _ => Err(Error::invalid(format!(
                "{text} names no host, and fs.defaultFS is no {scheme}:// URL; set HADOOP_CONF_DIR to the folder \
                 that holds core-site.xml, or write {scheme}://HOST:PORT{path}"
            ))),
        }
    }

    /// Builds a path from its parts. `path` is taken from the root.
    pub fn new(scheme: &str, authority: &str, path: &str) -> Self {
        let mut normal = String::with_capacity(path.len() + 1);
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => normal.truncate(normal.rfind('/').unwrap_or(0)),
                name => normal.extend(["/", name]),
            }
        }
        if normal.is_empty() {
            normal.push('/');
        }
        Self { scheme: scheme.to_ascii_lowercase(), authority: authority.to_owned(), path: normal }
    }

    /// Names a file on local disk. A relative `path` starts at the working directory.
    pub fn local(path: impl AsRef<std::path::Path>) -> Result<Self> {
        let path = path.as_ref();
        let absolute = std::path::absolute(path).map_err(|error| Error::io("resolve", path.display(), error))?;
        match absolute.to_str() {
            Some(text) => Ok(Self::new("file", "", text)),
            None => Err(Error::invalid(format!("the name of {} is not UTF-8; rename it", absolute.display()))),
        }
    }

    /// The scheme in lower case, such as `hdfs`; `file` for local disk.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    /// The host and port, nameservice or bucket; empty for local disk.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The absolute path. Only the root ends with a slash.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The last component; empty for the root.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// Appends one or more components.
    pub fn join(&self, relative: &str) -> Self {
        self.with_path(&format!("{}/{relative}", self.path))
    }

    /// Another absolute path on the same file system.
    pub fn with_path(&self, path: &str) -> Self {
        Self::new(&self.scheme, &self.authority, path)
    }

    /// The folder that holds this path; `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        (self.path != "/").then(|| self.join(".."))
    }

    /// Whether this path is `other` or lies below it.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.relative_to(other).is_some()
    }

    /// The components below `base`, with no leading slash; `None` if this path is not within `base`.
    pub fn relative_to(&self, base: &Self) -> Option<&str> {
        if self.scheme != base.scheme || self.authority != base.authority {
            return None;
        }
        match self.path.strip_prefix(base.path.trim_end_matches('/'))? {
            "" => Some(""),
            rest => rest.strip_prefix('/'),
        }
    }
}

/// Cuts `scheme://authority/path`, or Hadoop's short form `scheme:/path`.
fn split_url(text: &str) -> Option<(String, &str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let is_scheme = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    if !is_scheme || !rest.starts_with('/') {
        return None;
    }
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", rest),
    };
    Some((scheme.to_ascii_lowercase(), authority, path))
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}{}", self.scheme, self.authority, self.path)
    }
}

impl fmt::Debug for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(text: &str) -> Result<FilePath> {
        let mut conf = Configuration::default();
        conf.set("fs.defaultFS", "hdfs://nn:8020/")?;
        FilePath::parse(text, &conf)
    }

    #[test]
    fn every_spelling_of_a_path_is_normalised() {
        let here = std::env::current_dir().unwrap();
        for (text, url) in [
            ("hdfs:///a//b/./c/../", "hdfs://nn:8020/a/b".to_owned()),
            ("HDFS:/a", "hdfs://nn:8020/a".to_owned()),
            ("hdfs://other", "hdfs://other/".to_owned()),
            ("s3a://bucket/../a%2Fb?c#d@e", "s3a://bucket/a%2Fb?c#d@e".to_owned()),
            ("file:/a", "file:///a".to_owned()),
            ("/a:/b", "file:///a:/b".to_owned()),
            ("12:30.log", format!("file://{}/12:30.log", here.display())),
        ] {
            assert_eq!(parse(text).unwrap().to_string(), url);
        }
    }

    #[test]
    fn a_malformed_path_names_its_fix_and_never_a_password() {
        for (text, fix) in [
            ("", "empty"),
            ("file://tmp/x", "file:///tmp/x"),
            ("s3a:///x", "s3a://BUCKET/x"),
            ("viewfs:///x", "HADOOP_CONF_DIR"),
            ("s3a://key:hunter2@bucket/x", "password"),
            ("s3a://key:hunter2/more@bucket/x", "password"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(fix) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn containment_goes_by_whole_components_of_one_file_system() {
        let inside = |path, base| parse(path).unwrap().starts_with(&parse(base).unwrap());
        assert!(inside("/out/a", "/out") && inside("/out", "/out/") && inside("/out", "/"));
        assert!(!inside("/out2", "/out") && !inside("hdfs:///out/a", "/out") && !inside("s3a://a/x", "s3a://b/"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_survives_printing_and_parsing(name in r"[a.%2F#?:@+, \[\]{}*\\é🐘\n]{1,12}") {
            prop_assume!(name != "." && name != "..");
            for dir in ["/d", "hdfs:///", "s3a://bucket/d"].map(|dir| parse(dir).unwrap()) {
                let path = parse(&dir.join(&name).to_string()).unwrap();
                prop_assert_eq!((path.name(), path.relative_to(&dir)), (&*name, Some(&*name)));
                prop_assert_eq!(path.parent(), Some(dir));
            }
        }
    }
}
