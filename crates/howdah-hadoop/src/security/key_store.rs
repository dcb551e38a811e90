//! Java's JKS and JCEKS files, in which sites keep passwords and trusted certificates.

use std::collections::HashMap;

use bytes::Buf;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeDecrypt, KeyIvInit};
use des::TdesEde3;
use md5::{Digest, Md5};

use super::java_objects::{byte_arrays, take, take_text};
use crate::{Error, Result};

const JKS: u32 = 0xfeed_feed;
const JCEKS: u32 = 0xcece_cece;
const PRIVATE_KEY: u32 = 1;
const CERTIFICATE: u32 = 2;
const SECRET: u32 = 3;
/// Java's own limit.
const MOST_ITERATIONS: u32 = 5_000_000;

/// The entries of a key store, but for its private keys.
#[derive(Default)]
pub struct KeyStore {
    /// By alias, how each was encrypted, and the result.
    secrets: HashMap<String, [Vec<u8>; 2]>,
    certificates: Vec<Vec<u8>>,
}

impl KeyStore {
    /// Reads a store's contents, which takes no password.
    pub fn parse(mut bytes: &[u8]) -> Result<Self> {
        Self::read(&mut bytes).ok_or_else(|| Error::invalid("it is not a JCEKS or JKS file, or is cut short"))
    }

    fn read(input: &mut &[u8]) -> Option<Self> {
        let number = |input: &mut &[u8]| input.try_get_u32().ok();
        let counted = |input: &mut &[u8]| number(input).and_then(|length| take(input, length as usize).map(Vec::from));
        let certificate = |input: &mut &[u8]| take_text(input).and_then(|_kind| counted(input));
        let (JKS | JCEKS, 2) = (number(input)?, number(input)?) else { return None };
        let mut store = Self::default();
        for _ in 0..number(input)? {
            let (kind, alias, _date) = (number(input)?, take_text(input)?, take(input, 8)?);
            match kind {
                PRIVATE_KEY => {
                    counted(input)?;
                    (0..number(input)?).try_for_each(|_| certificate(input).map(drop))?;
                }
                CERTIFICATE => store.certificates.push(certificate(input)?),
                SECRET => drop(store.secrets.insert(alias, byte_arrays(input)?.try_into().ok()?)),
                _ => return None,
            }
        }
        Some(store)
    }

    /// The trusted certificates, in DER.
    pub fn certificates(&self) -> &[Vec<u8>] {
        &self.certificates
    }

    /// What `hadoop credential create` stored as `alias`. Decrypting it takes tens of milliseconds.
    pub fn secret(&self, alias: &str, password: &str) -> Result<Option<String>> {
        let Some([parameters, sealed]) = self.secrets.get(&alias.to_lowercase()) else { return Ok(None) };
        let secret = unseal(parameters, sealed.clone(), password.as_bytes());
        secret.map(Some).ok_or_else(|| Error::invalid(format!("the password does not open its entry {alias}")))
    }
}

/// Java's `PBEWithMD5AndTripleDES`. The parameters are in DER: eight bytes of salt, and a count.
fn unseal(parameters: &[u8], mut sealed: Vec<u8>, password: &[u8]) -> Option<String> {
    let [0x30, _, 0x04, 8, rest @ ..] = parameters else { return None };
    let (salt, [0x02, 1..=4, count @ ..]) = rest.split_first_chunk::<8>()? else { return None };
    let count =
        Some(count.iter().fold(0, |sum, digit| sum << 8 | u32::from(*digit))).filter(|it| *it <= MOST_ITERATIONS)?;
    let stretch = |half: &[u8]| {
        let round = |input: &[u8]| Md5::new().chain_update(input).chain_update(password).finalize();
        (1..count).fold(round(half), |digest, _| round(&digest))
    };
    let derived = [stretch(&salt[..4]), stretch(&salt[4..])].concat();
    let cipher = cbc::Decryptor::<TdesEde3>::new_from_slices(&derived[..24], &derived[24..]).ok()?;
    let mut key = cipher.decrypt_padded::<Pkcs7>(&mut sealed).ok()?;
    String::from_utf8(byte_arrays(&mut key)?.pop()?).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_entry_never_panics(
            kind in 0..5u8,
            rest in prop::collection::vec(prop_oneof![Just(0), Just(1), 0x70..0x79u8, any::<u8>()], 0..64),
        ) {
            let head = [0xce, 0xce, 0xce, 0xce, 0, 0, 0, 2, 0, 0, 0, 2, 0, 0, 0, kind, 0, 1, b'a'];
            let store = [&head[..], &[0; 8], &[0xac, 0xed, 0, 5], &rest].concat();
            assert!(KeyStore::parse(&store).is_err());
        }
    }
}
