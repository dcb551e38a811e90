//! Single values as text: reading them, guessing their type, and printing them.

mod column;
mod float;
mod guess;
mod number;
mod pattern;
mod print;
mod time;
mod zone;

pub(crate) use self::column::{Column, Values};
pub use self::float::{double_text, float_text};
pub(crate) use self::guess::Guess;
pub(crate) use self::number::parse_decimal;
pub(crate) use self::pattern::Patterns;
pub(crate) use self::print::{Printer, Printing};
pub(crate) use self::time::Parsing;
pub(crate) use self::zone::Zone;
pub use self::zone::default_zone;
