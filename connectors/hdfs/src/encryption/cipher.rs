//! AES in counter mode, which can start at any byte of a file.

use aes::{Aes128, Aes192, Aes256};
use bytes::{Bytes, BytesMut};
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};

/// A file's own key, ready for use.
pub(crate) struct FileKey(Cipher);

/// Encrypts or decrypts consecutive pieces of a file.
#[derive(Clone)]
pub(crate) enum Cipher {
    Short(Box<Ctr128BE<Aes128>>),
    Medium(Box<Ctr128BE<Aes192>>),
    Long(Box<Ctr128BE<Aes256>>),
}

impl FileKey {
    /// `None` if a length is not one of AES's.
    pub(super) fn new(key: &[u8], iv: &[u8]) -> Option<Self> {
        Some(Self(match key.len() {
            16 => Cipher::Short(Box::new(Ctr128BE::new_from_slices(key, iv).ok()?)),
            24 => Cipher::Medium(Box::new(Ctr128BE::new_from_slices(key, iv).ok()?)),
            _ => Cipher::Long(Box::new(Ctr128BE::new_from_slices(key, iv).ok()?)),
        }))
    }

    pub(crate) fn cipher_at(&self, offset: u64) -> Cipher {
        let mut cipher = self.0.clone();
        match &mut cipher {
            Cipher::Short(stream) => stream.seek(offset),
            Cipher::Medium(stream) => stream.seek(offset),
            Cipher::Long(stream) => stream.seek(offset),
        }
        cipher
    }
}

impl Cipher {
    pub(crate) fn apply(&mut self, piece: Bytes) -> Bytes {
        let mut piece = BytesMut::from(piece);
        match self {
            Self::Short(stream) => stream.apply_keystream(&mut piece),
            Self::Medium(stream) => stream.apply_keystream(&mut piece),
            Self::Long(stream) => stream.apply_keystream(&mut piece),
        }
        piece.freeze()
    }
}
