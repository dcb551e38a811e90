//! Encryption zones: a file's key comes from the KMS, and its bytes are encrypted and decrypted here.

mod cipher;
mod kms;
mod servers;
mod trust;

pub(crate) use self::cipher::{Cipher, FileKey};
pub(crate) use self::kms::Kms;
