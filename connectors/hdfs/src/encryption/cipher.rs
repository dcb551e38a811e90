//! AES in counter mode, which can start at any byte of a file.

use aes::{Aes128, Aes192, Aes256};
use bytes::{Bytes, BytesMut};
use ctr::Ctr128BE;
use ctr::cipher::{KeyIvInit, StreamCipher, StreamCipherSeek};

/// A file's own key, and where its counter starts.
pub(crate) struct FileKey {
    key: Vec<u8>,
    iv: [u8; 16],
}

/// Encrypts or decrypts consecutive pieces of a file.
pub(crate) struct Cipher(Box<dyn StreamCipher + Send + Sync>);

impl FileKey {
    /// `None` if a length is not one of AES's.
    pub(super) fn new(key: Vec<u8>, iv: &[u8]) -> Option<Self> {
        Some(Self { key, iv: iv.try_into().ok()? }).filter(|it| matches!(it.key.len(), 16 | 24 | 32))
    }

    pub(crate) fn cipher_at(&self, offset: u64) -> Cipher {
        match self.key.len() {
            16 => self.start::<Ctr128BE<Aes128>>(offset),
            24 => self.start::<Ctr128BE<Aes192>>(offset),
            _ => self.start::<Ctr128BE<Aes256>>(offset),
        }
    }

    fn start<C: KeyIvInit + StreamCipher + StreamCipherSeek + Send + Sync + 'static>(&self, offset: u64) -> Cipher {
        let mut stream = C::new_from_slices(&self.key, &self.iv).expect("the lengths were checked");
        stream.seek(offset);
        Cipher(Box::new(stream))
    }
}

impl Cipher {
    pub(crate) fn apply(&mut self, piece: Bytes) -> Bytes {
        let mut piece = BytesMut::from(piece);
        self.0.apply_keystream(&mut piece);
        piece.freeze()
    }
}
