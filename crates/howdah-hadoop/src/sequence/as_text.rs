//! The standard Writables as Java's `toString` prints them.

use std::fmt::{Display, LowerExp};
use std::io::Write;

use super::{VLong, Writable};
use crate::varint;

/// Appends the text of a stored `class`, or returns `None` if it is malformed. Other classes are shown in hexadecimal.
pub(super) fn append(class: &str, bytes: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match class.strip_prefix("org.apache.hadoop.io.").unwrap_or_default() {
        "Text" => out.write_all(varint::strip_prefix(bytes)?),
        "BytesWritable" => hexadecimal(&Vec::from_bytes(bytes)?, out),
        "NullWritable" => out.write_all(b"(null)"),
        "BooleanWritable" => write!(out, "{}", bool::from_bytes(bytes)?),
        "ByteWritable" => write!(out, "{}", i8::from_bytes(bytes)?),
        "ShortWritable" => write!(out, "{}", i16::from_bytes(bytes)?),
        "IntWritable" => write!(out, "{}", i32::from_bytes(bytes)?),
        "LongWritable" => write!(out, "{}", i64::from_bytes(bytes)?),
        "VIntWritable" | "VLongWritable" => write!(out, "{}", VLong::from_bytes(bytes)?.0),
        "FloatWritable" => out.write_all(java_float(f32::from_bytes(bytes)?).as_bytes()),
        "DoubleWritable" => out.write_all(java_float(f64::from_bytes(bytes)?).as_bytes()),
        _ => hexadecimal(bytes, out),
    }
    .ok()
}

fn hexadecimal(bytes: &[u8], out: &mut Vec<u8>) -> std::io::Result<()> {
    for (index, byte) in bytes.iter().enumerate() {
        write!(out, "{}{byte:02x}", if index == 0 { "" } else { " " })?;
    }
    Ok(())
}

/// Always with a fraction, and with an exponent outside 0.001 to 10,000,000.
fn java_float(value: impl Display + LowerExp) -> String {
    let with_fraction = |digits: &str| format!("{digits}{}", if digits.contains('.') { "" } else { ".0" });
    let scientific = format!("{value:e}");
    match scientific.split_once('e') {
        None => scientific.replace("inf", "Infinity"),
        Some((_, exponent)) if matches!(exponent.parse(), Ok(-3..7)) => with_fraction(&value.to_string()),
        Some((digits, exponent)) => format!("{}E{exponent}", with_fraction(digits)),
    }
}
