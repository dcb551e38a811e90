//! The settings that become headers of new objects: encryption, the canned ACL and the storage class.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use howdah_hadoop::{Error, Result};
use http::{HeaderMap, HeaderValue};
use md5::{Digest, Md5};

use super::sources::{Sources, list};

const ENCRYPTION: &str = "x-amz-server-side-encryption";

/// S3A names them in camel case.
const CANNED_ACLS: [&str; 8] = [
    "private",
    "public-read",
    "public-read-write",
    "authenticated-read",
    "aws-exec-read",
    "bucket-owner-read",
    "bucket-owner-full-control",
    "log-delivery-write",
];

#[derive(Default)]
pub(crate) struct ObjectHeaders {
    /// For every new object.
    pub protection: HeaderMap,
    /// For new objects that hold the user's data.
    pub data: HeaderMap,
    /// For every request that reads or writes an object's bytes.
    pub customer_key: HeaderMap,
}

fn add(headers: &mut HeaderMap, name: &'static str, setting: &str, value: &str) -> Result<()> {
    let value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii());
    let mut value = value.ok_or_else(|| Error::setting(setting, "holds a line break or other stray character"))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

impl ObjectHeaders {
    pub(super) fn read(sources: &Sources) -> Result<Self> {
        let mut headers = Self::default();
        headers.add_encryption(sources)?;
        if let Some(name) = sources.get("acl.default") {
            let key = sources.key("acl.default");
            let is_named = |acl: &&str| acl.replace('-', "").eq_ignore_ascii_case(&name.replace('-', ""));
            let unknown =
                || Error::setting(&key, format!("{name:?} is not a canned ACL, such as BucketOwnerFullControl"));
            add(
                &mut headers.protection,
                "x-amz-acl",
                &key,
                CANNED_ACLS.into_iter().find(is_named).ok_or_else(unknown)?,
            )?;
        }
        if let Some(class) = sources.get("create.storage.class") {
            let key = sources.key("create.storage.class");
            add(&mut headers.data, "x-amz-storage-class", &key, &class.to_ascii_uppercase())?;
        }
        if let Some(encoding) = sources.get("object.content.encoding") {
            add(&mut headers.data, "content-encoding", &sources.key("object.content.encoding"), &encoding)?;
        }
        Ok(headers)
    }

    fn add_encryption(&mut self, sources: &Sources) -> Result<()> {
        let algorithm_key = sources.password_key("encryption.algorithm")?;
        let key_key = sources.password_key("encryption.key")?;
        let algorithm = sources.value(&algorithm_key).map(|name| name.to_ascii_uppercase());
        match (algorithm.as_deref(), sources.value(&key_key)) {
            (None, None) => Ok(()),
            // A shared key may be meant for the buckets that have an algorithm of their own.
            (None, Some(_)) if sources.conf.names_a_kms_key(&key_key) => Ok(()),
            (None, Some(_)) => Err(Error::setting(key_key, format!("is set, but {algorithm_key} is not"))),
            (Some("AES256" | "SSE-S3"), None) => add(&mut self.protection, ENCRYPTION, &algorithm_key, "AES256"),
            (Some("AES256" | "SSE-S3"), Some(_)) => Err(Error::setting(key_key, "must be unset for AES256")),
            (Some("SSE-KMS"), _) => self.add_kms(sources, "aws:kms", &key_key),
            (Some("DSSE-KMS"), _) => self.add_kms(sources, "aws:kms:dsse", &key_key),
            (Some("SSE-C"), key) => self.add_customer_key(&key_key, &key.unwrap_or_default()),
            (Some(_), _) => {
                let reason = "Howdah supports only encryption by the server: AES256, SSE-KMS, DSSE-KMS or SSE-C";
                Err(Error::setting(algorithm_key, reason))
            }
        }
    }

    fn add_kms(&mut self, sources: &Sources, algorithm: &str, key_key: &str) -> Result<()> {
        add(&mut self.protection, ENCRYPTION, key_key, algorithm)?;
        if let Some(name) = sources.value(key_key) {
            // S3 logs the name of a key, and repeats it in errors.
            let is_stored_name = sources.key_stores.get(key_key).is_some() && name.starts_with("arn:");
            if !is_stored_name && !sources.conf.names_a_kms_key(key_key) {
                let reason = format!(
                    "may be a key for SSE-C, but the bucket {} would send it as the name of a key in KMS; give each \
                     bucket an encryption.key of its own",
                    sources.bucket
                );
                return Err(Error::setting(key_key, reason));
            }
            add(&mut self.protection, "x-amz-server-side-encryption-aws-kms-key-id", key_key, &name)?;
        }
        let context_key = sources.password_key("encryption.context")?;
        let Some(context) = sources.value(&context_key) else { return Ok(()) };
        let pairs: Option<BTreeMap<_, _>> =
            list(&context).map(|pair| pair.split_once('=').map(|(name, value)| (name.trim(), value.trim()))).collect();
        let pairs = pairs.ok_or_else(|| Error::setting(&context_key, "must be a list such as project=a,team=b"))?;
        let json = BASE64_STANDARD.encode(serde_json::to_string(&pairs).map_err(Error::invalid)?);
        add(&mut self.protection, "x-amz-server-side-encryption-context", &context_key, &json)
    }

    fn add_customer_key(&mut self, key_key: &str, key: &str) -> Result<()> {
        let bytes = BASE64_STANDARD.decode(key).ok().filter(|bytes| bytes.len() == 32);
        let bytes = bytes.ok_or_else(|| Error::setting(key_key, "must hold a 256-bit key in Base64 for SSE-C"))?;
        let (headers, md5) = (&mut self.customer_key, BASE64_STANDARD.encode(Md5::digest(bytes)));
        add(headers, "x-amz-server-side-encryption-customer-algorithm", key_key, "AES256")?;
        add(headers, "x-amz-server-side-encryption-customer-key", key_key, key)?;
        add(headers, "x-amz-server-side-encryption-customer-key-md5", key_key, &md5)
    }
}
