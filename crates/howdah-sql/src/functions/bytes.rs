//! Turns bytes into text and back, and takes their digests.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use itertools::Itertools;
use sha2::Digest;

use super::fault::{Fault, Outcome, bad_call, bad_value};
use super::scalar::Scalars;
use super::value::{Value, ok};

pub(super) const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn define(functions: &mut Scalars) {
    functions.add("md5", "binary -> string", |r| ok(hex::encode(md5::Md5::digest(r.bytes(0)))));
    functions.add("sha sha1", "binary -> string", |r| ok(hex::encode(sha1::Sha1::digest(r.bytes(0)))));
    functions.add("sha2", "binary, int -> string", |r| match r.int(1) {
        224 => ok(hex::encode(sha2::Sha224::digest(r.bytes(0)))),
        0 | 256 => ok(hex::encode(sha2::Sha256::digest(r.bytes(0)))),
        384 => ok(hex::encode(sha2::Sha384::digest(r.bytes(0)))),
        512 => ok(hex::encode(sha2::Sha512::digest(r.bytes(0)))),
        _ => Ok(Value::Null),
    });
    functions.add("crc32", "binary -> bigint", |r| ok(crc32fast::hash(r.bytes(0))));
    functions.add("hex", "bigint|binary|string -> string", |r| match r.get(0) {
        Value::Int(number) => ok(format!("{number:X}")),
        other => ok(hex::encode_upper(other.bytes())),
    });
    functions.add("unhex", "string -> binary", |r| ok(unhex(r.text(0))));
    // As in MIME, a line has 76 characters.
    functions
        .add("base64", "binary -> string", |r| ok(r.bytes(0).chunks(57).map(|line| BASE64.encode(line)).join("\r\n")));
    functions.add("unbase64", "string -> binary", |r| unbase64(r.text(0)));
    functions.add("encode", "string, string -> binary", |r| ok(encode(r.text(0), r.text(1))?));
    functions.add("decode", "binary, string -> string", |r| ok(decode(r.bytes(0), r.text(1))?));
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    hex::decode(["0".repeat(text.len() % 2).as_str(), text].concat()).ok()
}

/// As in MIME, other characters are passed over.
fn unbase64<'a>(text: &str) -> Outcome<Value<'a>> {
    let kept = text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte)).collect_vec();
    match BASE64.decode(&kept) {
        Ok(bytes) if kept.len() % 4 == 0 || !kept.ends_with(b"=") => ok(bytes),
        _ => bad_value!("'{text}' is not Base64"),
    }
}

enum Charset {
    Utf8,
    /// One byte for each character, up to this one.
    Single(u8),
    Utf16 {
        is_big_endian: bool,
        has_mark: bool,
    },
}

impl Charset {
    fn named(name: &str) -> Outcome<Self> {
        Ok(match name.to_uppercase().as_str() {
            "UTF-8" => Self::Utf8,
            "US-ASCII" => Self::Single(0x7f),
            "ISO-8859-1" => Self::Single(0xff),
            "UTF-16" => Self::Utf16 { is_big_endian: true, has_mark: true },
            "UTF-16BE" => Self::Utf16 { is_big_endian: true, has_mark: false },
            "UTF-16LE" => Self::Utf16 { is_big_endian: false, has_mark: false },
            _ => bad_call!(
                "the charset '{name}' is not supported; use UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE or UTF-16LE"
            ),
        })
    }
}

fn encode(text: &str, charset: &str) -> Outcome<Vec<u8>> {
    let bytes = match Charset::named(charset)? {
        Charset::Utf8 => Some(text.into()),
        Charset::Single(last) => text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last)).collect(),
        Charset::Utf16 { is_big_endian, has_mark } => {
            let units = (has_mark && !text.is_empty()).then_some(0xfeff).into_iter().chain(text.encode_utf16());
            Some(units.flat_map(if is_big_endian { u16::to_be_bytes } else { u16::to_le_bytes }).collect())
        }
    };
    bytes.ok_or_else(|| Fault::Value(format!("'{text}' cannot be written in {charset}")))
}

fn decode(bytes: &[u8], charset: &str) -> Outcome<String> {
    let text = match Charset::named(charset)? {
        Charset::Utf8 => String::from_utf8(bytes.into()).ok(),
        Charset::Single(last) => bytes.iter().map(|byte| (*byte <= last).then_some(char::from(*byte))).collect(),
        Charset::Utf16 { is_big_endian, has_mark } => {
            let (is_big_endian, bytes) = match bytes {
                [0xfe, 0xff, rest @ ..] | [0xff, 0xfe, rest @ ..] if has_mark => (bytes[0] == 0xfe, rest),
                _ => (is_big_endian, bytes),
            };
            let (pairs, rest) = bytes.as_chunks::<2>();
            let units = pairs.iter().copied().map(if is_big_endian { u16::from_be_bytes } else { u16::from_le_bytes });
            String::from_utf16(&units.collect_vec()).ok().filter(|_| rest.is_empty())
        }
    };
    text.ok_or_else(|| Fault::Value(format!("the bytes are not {charset}")))
}
