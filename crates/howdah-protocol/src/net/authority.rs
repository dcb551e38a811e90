//! The certificate authority that every holder of a secret can work out for itself.
//!
//! A certificate from it proves that its bearer has the secret, and does not give the secret away.

use std::num::NonZeroU32;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use ring::pbkdf2;

use super::secret::Secret;

/// The authority's key must never change for a secret: Prometheus keeps a copy of its certificate.
const SALT: &[u8] = b"howdah certificate authority 1";
/// Whoever sees a certificate can test guesses of the secret at home. This many rounds make each guess slow.
const ROUNDS_FOR_A_PASSWORD: NonZeroU32 = NonZeroU32::new(210_000).unwrap();
/// A secret of this many hexadecimal digits is past guessing, and is spared the wait.
const RANDOM_DIGITS: usize = 32;
/// What precedes the 32 bytes of an Ed25519 key in PKCS #8 (RFC 8410).
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

pub(super) struct Authority {
    pub(super) issuer: CertifiedIssuer<'static, KeyPair>,
    /// The key of this process's own certificates.
    pub(super) key: KeyPair,
}

impl Authority {
    pub(super) fn of(secret: &Secret) -> Self {
        let secret = secret.reveal().as_bytes();
        let is_random = secret.len() >= RANDOM_DIGITS && secret.iter().all(u8::is_ascii_hexdigit);
        let rounds = if is_random { NonZeroU32::MIN } else { ROUNDS_FOR_A_PASSWORD };
        let mut seed = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, rounds, SALT, secret, &mut seed);
        let key = KeyPair::try_from([ED25519_PREFIX, &seed].concat()).expect("any 32 bytes are an Ed25519 key");

        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Howdah cluster secret");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Self {
            issuer: CertifiedIssuer::self_signed(params, key).expect("these parameters are valid"),
            key: KeyPair::generate().expect("the system gives random numbers"),
        }
    }

    /// A certificate of [`Self::key`] for these host names or addresses.
    pub(super) fn certify(
        &self,
        names: Vec<String>,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<Certificate, rcgen::Error> {
        let mut params = CertificateParams::new(names)?;
        params.distinguished_name.push(DnType::CommonName, "Howdah process");
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        // The default is a digest of the key, which several certificates share.
        params.serial_number = Some(uuid::Uuid::new_v4().as_u64_pair().0.into());
        params.signed_by(&self.key, &self.issuer)
    }
}
