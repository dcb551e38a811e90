//! Tokens and secrets, and where a process keeps them.

mod file;
mod keyring;
mod token;

pub use self::file::Credentials;
pub use self::keyring::Keyring;
pub use self::token::{Token, TokenIssuer};
