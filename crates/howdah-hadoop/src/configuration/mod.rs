//! Hadoop's settings: site files, overrides and `${...}` expansion.

mod s3a;
mod site_file;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::credentials::{Credentials, Keyring};
use crate::{Error, Result};

const SITE_FILES: [&str; 3] = ["core-site.xml", "hdfs-site.xml", "mapred-site.xml"];

/// Hadoop's limit on the substitutions in one value. It also ends cycles.
const MAX_SUBSTITUTIONS: usize = 20;

/// Settings by key, as in Hadoop's class of the same name. `Debug` leaves out secrets.
///
/// ```
/// # use howdah_hadoop::Configuration;
/// let mut conf = Configuration::default();
/// conf.set("part", "64m")?;
/// conf.set("fs.s3a.multipart.size", "${part}")?;
/// assert_eq!(conf.get_size("fs.s3a.multipart.size")?, Some(64 << 20));
/// # Ok::<(), howdah_hadoop::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Configuration {
    values: BTreeMap<String, String>,
    final_keys: BTreeSet<String>,
    /// Where the site files are.
    dir: Option<PathBuf>,
    keyring: Keyring,
}

/// A value after substitution, with the variables that went into it.
struct Expansion {
    value: String,
    variables: Vec<String>,
}

impl Configuration {
    /// The setting that has a driver give its secret settings, and its credentials for S3, to its tasks.
    pub const SHARE_SECRETS: &str = "howdah.secrets.share";

    /// Reads the site files in `HADOOP_CONF_DIR`, or else in `HADOOP_HOME/etc/hadoop`.
    ///
    /// With neither variable set, there are no settings. The keyring gets the tokens in `HADOOP_TOKEN_FILE_LOCATION`.
    pub fn load() -> Result<Self> {
        const TOKEN_FILE: &str = "HADOOP_TOKEN_FILE_LOCATION";
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let conf = match variable("HADOOP_CONF_DIR") {
            Some(dir) if dir.is_dir() => Self::load_dir(&dir),
            Some(dir) => Err(Error::setting(
                "HADOOP_CONF_DIR",
                format!("{} is not a folder; name the one that holds core-site.xml, or unset it", dir.display()),
            )),
            None => {
                variable("HADOOP_HOME").map_or(Ok(Self::default()), |home| Self::load_dir(&home.join("etc/hadoop")))
            }
        }?;
        // As in Hadoop, a file that has gone is passed over: the variable outlives the container that it was set for.
        if let Some(file) = variable(TOKEN_FILE).filter(|file| file.exists()) {
            conf.keyring.add(Credentials::read_file(TOKEN_FILE, &file)?);
        }
        Ok(conf)
    }

    /// Reads those of `core-site.xml`, `hdfs-site.xml` and `mapred-site.xml` that are in `dir`, in that order.
    pub fn load_dir(dir: &Path) -> Result<Self> {
        let mut conf = Self { dir: Some(dir.to_owned()), ..Self::default() };
        for file in SITE_FILES.map(|name| dir.join(name)) {
            if file.try_exists().map_err(|error| Error::io("read", file.display(), error))? {
                conf.add_site_file(&file)?;
            }
        }
        Ok(conf)
    }

    /// The file `name` beside the site files, if it exists. Hadoop finds such files on its class path.
    pub fn site_file(&self, name: &str) -> Option<PathBuf> {
        Some(self.dir.clone().unwrap_or_default().join(name))
            .filter(|file| file.is_absolute() || self.dir.is_some())
            .filter(|file| file.exists())
    }

    /// Reads one more site file. Its values replace earlier ones, except those marked `<final>`.
    pub fn add_site_file(&mut self, file: &Path) -> Result<()> {
        for property in site_file::read(file)? {
            if let Some(value) = property.value.filter(|_| !self.final_keys.contains(&property.name)) {
                self.values.insert(property.name.clone(), value);
            }
            if property.is_final {
                self.final_keys.insert(property.name);
            }
        }
        Ok(())
    }

    /// Sets a value, as `-D key=value` does.
    ///
    /// As in Hadoop, this replaces even a `<final>` value: that mark binds only later site files.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let key = key.trim();
        if key.is_empty() {
            return Err(Error::invalid("a setting has no name; write it as key=value"));
        }
        self.values.insert(key.to_owned(), value.to_owned());
        Ok(())
    }

    /// The value of `key`, expanded and trimmed.
    pub fn get(&self, key: &str) -> Option<String> {
        self.get_raw(key).map(|value| value.trim().to_owned())
    }

    /// The same, but an empty value counts as unset.
    pub fn get_text(&self, key: &str) -> Option<String> {
        self.get(key).filter(|value| !value.is_empty())
    }

    /// The items of a list with commas, trimmed, without the empty ones.
    pub fn get_list(&self, key: &str) -> Vec<String> {
        let value = self.get(key).unwrap_or_default();
        value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// The application's tokens and secrets, which all clones share.
    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    /// The value of `key`, expanded but not trimmed, for values in which white space counts.
    pub fn get_raw(&self, key: &str) -> Option<String> {
        self.values.get(key).map(|value| self.expand(value).value)
    }

    /// The value of `key` as `true` or `false`, in any case. An empty value counts as unset.
    pub fn get_bool(&self, key: &str) -> Result<Option<bool>> {
        self.get_parsed(key, "true or false", |text| text.parse().ok())
    }

    /// The value of `key` in bytes: a whole number, with `k`, `m`, `g`, `t` or `p` for powers of 1024.
    pub fn get_size(&self, key: &str) -> Result<Option<u64>> {
        self.get_parsed(key, "a size such as 1048576, 512k, 48m or 2g", |text| {
            let (number, unit) = split_unit(text)?;
            let prefix = unit.strip_suffix("ib").filter(|prefix| !prefix.is_empty()).or(unit.strip_suffix('b'));
            let power = ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix.unwrap_or(unit))?;
            number.checked_mul(1 << (10 * power))
        })
    }

    /// The value of `key` as a time: a whole number with `ns`, `us`, `ms`, `s`, `m`, `min`, `h` or `d`.
    ///
    /// A bare number counts milliseconds.
    pub fn get_duration(&self, key: &str) -> Result<Option<Duration>> {
        self.get_parsed(key, "a time such as 500ms, 3s, 10m or 1h", |text| {
            let (number, unit) = split_unit(text)?;
            let nanoseconds: u64 = match unit {
                "ns" => 1,
                "us" => 1_000,
                "ms" | "" => 1_000_000,
                "s" => 1_000_000_000,
                "m" | "min" => 60_000_000_000,
                "h" => 3_600_000_000_000,
                "d" => 86_400_000_000_000,
                _ => return None,
            };
            number.checked_mul(nanoseconds).map(Duration::from_nanos)
        })
    }

    /// Every key with its expanded, untrimmed value, in key order. Secrets are included.
    pub fn entries(&self) -> Vec<(String, String)> {
        self.values.iter().map(|(key, value)| (key.clone(), self.expand(value).value)).collect()
    }

    /// The entries that are safe to log or to send to another process.
    ///
    /// Secrets are left out, and so is every entry that feeds a secret or draws on one through `${...}`.
    pub fn shareable_entries(&self) -> Vec<(String, String)> {
        let expanded: Vec<_> = self.values.iter().map(|(key, value)| (key, self.expand(value))).collect();
        let holds_a_secret = |key: &str| Self::is_secret(key) && !self.names_a_kms_key(key);
        let feeds_a_secret: BTreeSet<&String> =
            expanded.iter().filter(|(key, _)| holds_a_secret(key)).flat_map(|(_, secret)| &secret.variables).collect();
        let is_secret = |name: &String| holds_a_secret(name) || feeds_a_secret.contains(name);
        // The name of a key in KMS may well come from a variable such as S3_ENCRYPTION_KEY.
        let may_name_a_key = |name: &String| name.starts_with("env.") && !feeds_a_secret.contains(name);
        let taints = |key: &str, name: &String| is_secret(name) && !(may_name_a_key(name) && self.names_a_kms_key(key));
        expanded
            .iter()
            .filter(|(key, expansion)| !is_secret(key) && !expansion.variables.iter().any(|name| taints(key, name)))
            .map(|(key, expansion)| ((*key).clone(), expansion.value.clone()))
            .collect()
    }

    /// Whether [`SHARE_SECRETS`](Self::SHARE_SECRETS) is on.
    pub fn shares_secrets(&self) -> bool {
        matches!(self.get_bool(Self::SHARE_SECRETS), Ok(Some(true)))
    }

    /// Whether the name of a setting or environment variable marks its value as a secret.
    pub fn is_secret(key: &str) -> bool {
        const ENDINGS: [&str; 16] = [
            "secret",
            "secretkey",
            "accesskey",
            "accesskeyid",
            "apikey",
            "privatekey",
            "encryptionkey",
            "encryptionkeys",
            "customerkey",
            "customheaders",
            "password",
            "passwd",
            "storepass",
            "token",
            "hadooptokens",
            "credential",
        ];
        let letters: String = key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
        ENDINGS.iter().any(|ending| letters.ends_with(ending))
            || ["fs.azure.account.key", "fs.azure.account.oauth2", "fs.azure.sas"].iter().any(|p| key.starts_with(p))
    }

    fn get_parsed<T>(&self, key: &str, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let Some(text) = self.get_text(key) else {
            return Ok(None);
        };
        parse(&text.to_ascii_lowercase())
            .map(Some)
            .ok_or_else(|| Error::setting(key, format!("{text:?} is not {wanted}")))
    }

    /// Substitutes variables, innermost first. As in Hadoop, it stops at one that has no value.
    fn expand(&self, value: &str) -> Expansion {
        let mut expansion = Expansion { value: value.to_owned(), variables: Vec::new() };
        for _ in 0..MAX_SUBSTITUTIONS {
            let Some(range) = first_variable(&expansion.value) else { break };
            let reference = &expansion.value[range.clone()];
            let (name, replacement) = self.variable(&reference[2..reference.len() - 1]);
            let Some(replacement) = replacement.filter(|text| !text.contains(reference)) else { break };
            expansion.variables.push(name.to_owned());
            expansion.value.replace_range(range, &replacement);
        }
        expansion
    }

    /// The name and the value of what stands between `${` and `}`.
    fn variable<'a>(&self, text: &'a str) -> (&'a str, Option<String>) {
        let environment = |name: &str| std::env::var(name).ok();
        if !text.starts_with("env.") {
            // Site files lean on these Java system properties.
            let property = || match text {
                "user.name" => environment("USER").or_else(|| environment("LOGNAME")),
                "user.home" => environment("HOME"),
                _ => None,
            };
            return (text, self.values.get(text).cloned().or_else(property));
        }
        let (name, default) = text.split_once('-').map_or((text, None), |(name, default)| (name, Some(default)));
        let (name, empty_is_unset) = name.strip_suffix(':').map_or((name, false), |name| (name, true));
        let value = environment(&name["env.".len()..]).filter(|value| !(empty_is_unset && value.is_empty()));
        (name, value.or(default.map(str::to_owned)))
    }
}

/// Finds the first `${name}` whose name holds no `$` or space.
fn first_variable(text: &str) -> Option<Range<usize>> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let length = rest.find(['}', '$', ' '])?;
        (length > 0 && rest[length..].starts_with('}')).then_some(start..start + length + 3)
    })
}

fn split_unit(text: &str) -> Option<(u64, &str)> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    Some((digits.parse().ok()?, unit.trim_start()))
}

impl fmt::Debug for Configuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown: BTreeMap<_, _> = self.shareable_entries().into_iter().collect();
        f.debug_map()
            .entries(self.values.keys().map(|key| (key, shown.get(key).map_or("<hidden>", String::as_str))))
            .finish()
    }
}
