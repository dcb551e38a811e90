//! The signing and encryption that follow a DIGEST-MD5 login (RFC 2831, 2.3 and 2.4).

use cbc::cipher::{Array, BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use des::TdesEde2;
use hmac::{Hmac, KeyInit, Mac};
use md5::{Digest, Md5};

const BLOCK: usize = 8;
const SIGNATURE: usize = 10;
const VERSION: [u8; 2] = [0, 1];

pub(super) struct Layer {
    sending: Direction<cbc::Encryptor<TdesEde2>>,
    receiving: Direction<cbc::Decryptor<TdesEde2>>,
}

struct Direction<C> {
    signer: Hmac<Md5>,
    /// Its chain of blocks runs on from one message to the next.
    cipher: Option<C>,
    sequence: u32,
}

impl<C: KeyIvInit> Direction<C> {
    fn new(session_key: &[u8], way: &str, encrypts: bool) -> Self {
        let derive = |purpose: String| Md5::digest([session_key, purpose.as_bytes()].concat());
        let signing = derive(format!("Digest session key to {way} signing key magic constant"));
        let sealing = derive(format!("Digest H(A1) to {way} sealing key magic constant"));
        // DES takes seven bits of key from each byte.
        let bits = u128::from_be_bytes(sealing.into());
        let key: Vec<u8> = (0..16).map(|index| (bits >> (120 - 7 * index)) as u8 & 0xfe).collect();
        Self {
            signer: Hmac::new_from_slice(&signing).expect("HMAC takes a key of any length"),
            cipher: encrypts.then(|| C::new_from_slices(&key, &sealing[BLOCK..]).expect("the lengths are 3DES's")),
            sequence: 0,
        }
    }

    /// The signer of the next message, and what ends that message.
    fn next(&mut self, plain: &[u8]) -> (Hmac<Md5>, Vec<u8>) {
        let number = self.sequence.to_be_bytes();
        self.sequence = self.sequence.wrapping_add(1);
        (self.signer.clone().chain_update(number).chain_update(plain), [&VERSION[..], &number].concat())
    }
}

impl Layer {
    pub(super) fn new(session_key: &[u8], encrypts: bool) -> Self {
        Self {
            sending: Direction::new(session_key, "client-to-server", encrypts),
            receiving: Direction::new(session_key, "server-to-client", encrypts),
        }
    }

    pub(super) fn wrap(&mut self, plain: &[u8]) -> Vec<u8> {
        let (signer, trailer) = self.sending.next(plain);
        let padding = if self.sending.cipher.is_some() { BLOCK - (plain.len() + SIGNATURE) % BLOCK } else { 0 };
        let mut message = [plain, &vec![padding as u8; padding], &signer.finalize().into_bytes()[..SIGNATURE]].concat();
        if let Some(cipher) = &mut self.sending.cipher {
            cipher.encrypt_blocks(Array::slice_as_chunks_mut(&mut message).0);
        }
        message.extend(trailer);
        message
    }

    /// `None` if the message was damaged, forged or out of turn.
    pub(super) fn unwrap(&mut self, wrapped: &[u8]) -> Option<Vec<u8>> {
        let (message, trailer) = wrapped.split_last_chunk::<6>()?;
        let mut message = message.to_vec();
        if let Some(cipher) = &mut self.receiving.cipher {
            cipher.decrypt_blocks(Array::slice_as_chunks_mut(&mut message).0);
        }
        let signature = message.split_off(message.len().checked_sub(SIGNATURE)?);
        if self.receiving.cipher.is_some() {
            message.truncate(message.len().checked_sub(usize::from(*message.last()?))?);
        }
        let (signer, due) = self.receiving.next(&message);
        (signer.verify_truncated_left(&signature).is_ok() && due == trailer).then_some(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_opens_once_and_only_if_it_is_whole() {
        for (encrypts, length) in [false, true].into_iter().flat_map(|it| (0..=BLOCK).map(move |length| (it, length))) {
            let own_reader = || Layer {
                receiving: Direction::new(b"key", "client-to-server", encrypts),
                ..Layer::new(b"key", encrypts)
            };
            let (mut layer, plain) = (own_reader(), vec![7; length]);
            let (first, second) = (layer.wrap(&plain), layer.wrap(&plain));
            assert_eq!([layer.unwrap(&first), layer.unwrap(&second)], [Some(plain.clone()), Some(plain)]);
            assert_eq!(layer.unwrap(&second), None);
            for at in 0..first.len() {
                assert_eq!(own_reader().unwrap(&first[..at]), None);
                assert_eq!(own_reader().unwrap(&[&first[..at], &[!first[at]], &first[at + 1..]].concat()), None);
            }
        }
    }
}
