//! How S3A finds a bucket's settings. The connector reads by these rules, and secrets are told apart by them.

use super::Configuration;

const SHARED: &str = "fs.s3a.";
const OF_BUCKET: &str = "fs.s3a.bucket.";

/// Each setting's name, and then its older one.
const ALGORITHM: [&str; 2] = ["encryption.algorithm", "server-side-encryption-algorithm"];
const KEY: [&str; 2] = ["encryption.key", "server-side-encryption.key"];

/// What S3A reads as passwords, besides the two above. For a bucket they may be spelt `fs.s3a.bucket.NAME.fs.s3a.X`.
const PASSWORDS: [&str; 6] =
    ["access.key", "secret.key", "session.token", "encryption.context", "proxy.username", "proxy.password"];

/// No bucket has this name, so it stands for all those without settings of their own.
const ANY_OTHER_BUCKET: &str = "";

impl Configuration {
    /// The keys that can give `bucket` the S3A setting `name`, such as `endpoint`. The first that is set decides.
    pub fn s3a_keys(bucket: &str, name: &str) -> Vec<String> {
        let renamed = [ALGORITHM, KEY].into_iter().find(|names| names[0] == name);
        let is_password = renamed.is_some() || PASSWORDS.contains(&name);
        let names = renamed.map_or(vec![name], Vec::from);
        let mut keys = Vec::new();
        for name in &names {
            keys.extend(is_password.then(|| format!("{OF_BUCKET}{bucket}.{SHARED}{name}")));
            keys.push(format!("{OF_BUCKET}{bucket}.{name}"));
        }
        keys.extend(names.iter().map(|name| format!("{SHARED}{name}")));
        keys
    }

    /// The one of [`s3a_keys`](Self::s3a_keys) that decides, or `fs.s3a.NAME` if none is set.
    pub fn s3a_key(&self, bucket: &str, name: &str) -> String {
        let is_set = |key: &String| self.values.contains_key(key);
        Self::s3a_keys(bucket, name).into_iter().find(is_set).unwrap_or_else(|| format!("{SHARED}{name}"))
    }

    /// Whether `key` is one of S3A's `encryption.key` settings and certainly holds no key material.
    ///
    /// That setting holds the secret key of SSE-C, or the mere name of a key in KMS. Executors need the name, or they
    /// would encrypt with the account's default key.
    pub fn names_a_kms_key(&self, key: &str) -> bool {
        if !key.starts_with(SHARED) || !KEY.iter().any(|name| key.ends_with(&format!(".{name}"))) {
            return false;
        }
        let value = self.get(key).unwrap_or_default();
        let uses_kms = |bucket: &str| {
            let algorithm = self.get(&self.s3a_key(bucket, ALGORITHM[0])).filter(|name| !name.is_empty())?;
            Some(["SSE-KMS", "DSSE-KMS"].iter().any(|kms| algorithm.eq_ignore_ascii_case(kms)))
        };
        let users = self.encrypted_buckets().filter(|bucket| self.s3a_key(bucket, KEY[0]) == key);
        let uses: Vec<bool> = users.filter_map(uses_kms).collect();
        // The Base64 of a 256-bit key ends in `=`, which no name in KMS does.
        let may_be_a_name = uses.contains(&true) && !value.ends_with('=');
        let is_only_a_name = !uses.contains(&false) || value.starts_with("arn:") || value.starts_with("alias/");
        value.is_empty() || (may_be_a_name && is_only_a_name)
    }

    /// The buckets that have encryption settings of their own, and one that has none.
    fn encrypted_buckets(&self) -> impl Iterator<Item = &str> {
        let named = self.values.keys().filter_map(|key| {
            let rest = key.strip_prefix(OF_BUCKET)?;
            let scope = ALGORITHM.iter().chain(&KEY).find_map(|name| rest.strip_suffix(name)?.strip_suffix('.'))?;
            Some(scope.strip_suffix(".fs.s3a").unwrap_or(scope))
        });
        named.chain([ANY_OTHER_BUCKET])
    }
}
