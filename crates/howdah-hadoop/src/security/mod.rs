//! Who a process acts as, and how it proves that: Kerberos, delegation tokens and SASL.

mod delegation;
mod digest;
mod digest_layer;
mod gssapi;
mod gssapi_library;
mod java_objects;
mod key_store;
mod protection;
mod sasl;
mod services;
mod user;

pub use self::delegation::Delegation;
pub use self::key_store::KeyStore;
pub use self::protection::Protection;
pub use self::sasl::SaslClient;
pub use self::services::{enlist_named_file_systems, token_service};
pub use self::user::User;
pub use crate::credentials::{Credentials, Keyring, Token, TokenIssuer};
