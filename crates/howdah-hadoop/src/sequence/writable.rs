//! Hadoop's standard `Writable` classes as Rust types.

use serde::{Deserialize, Serialize};

use crate::text::utf8;
use crate::varint;

pub(super) const TEXT: &str = "org.apache.hadoop.io.Text";

/// A Rust type that stands for a Hadoop `Writable` class, as a SequenceFile's key or value.
///
/// | Rust | Class in `org.apache.hadoop.io` |
/// |---|---|
/// | `String` | `Text` |
/// | `Vec<u8>` | `BytesWritable` |
/// | `i8`, `i16`, `i32`, `i64` | `ByteWritable`, `ShortWritable`, `IntWritable`, `LongWritable` |
/// | [`VInt`], [`VLong`] | `VIntWritable`, `VLongWritable` |
/// | `f32`, `f64` | `FloatWritable`, `DoubleWritable` |
/// | `bool` | `BooleanWritable` |
/// | `()` | `NullWritable` |
/// | [`RawWritable`] | any |
///
/// Implement it for a class of your own:
///
/// ```
/// # use howdah_hadoop::sequence::Writable;
/// struct Point(i32, i32);
///
/// impl Writable for Point {
///     const CLASS: Option<&str> = Some("com.example.PointWritable");
///
///     fn from_bytes(bytes: &[u8]) -> Option<Self> {
///         let (x, y) = bytes.split_at_checked(4)?;
///         Some(Self(i32::from_bytes(x)?, i32::from_bytes(y)?))
///     }
///
///     fn write_to(&self, out: &mut Vec<u8>) {
///         self.0.write_to(out);
///         self.1.write_to(out);
///     }
/// }
/// ```
pub trait Writable: Sized + 'static {
    /// The full name of the Java class, or `None` for a type that can read any class.
    const CLASS: Option<&str>;

    /// Reads a value from all the bytes that the class's `write` method gave. `None` if they are malformed.
    fn from_bytes(bytes: &[u8]) -> Option<Self>;

    /// Appends what the class's `write` method would.
    fn write_to(&self, out: &mut Vec<u8>);
}

/// A `VIntWritable`: an `i32` stored in one to five bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VInt(pub i32);

/// A `VLongWritable`: an `i64` stored in one to nine bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct VLong(pub i64);

/// The stored bytes of a key or value of any class.
///
/// To write one, name its class with [`with_key_class`](super::SequenceFileOutput::with_key_class) or
/// [`with_value_class`](super::SequenceFileOutput::with_value_class).
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RawWritable(pub Vec<u8>);

macro_rules! fixed_width {
    ($($number:ty => $class:literal),*) => {$(
        impl Writable for $number {
            const CLASS: Option<&str> = Some(concat!("org.apache.hadoop.io.", $class));

            #[inline]
            fn from_bytes(bytes: &[u8]) -> Option<Self> {
                bytes.try_into().ok().map(Self::from_be_bytes)
            }

            #[inline]
            fn write_to(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    )*};
}

fixed_width!(
    i8 => "ByteWritable", i16 => "ShortWritable", i32 => "IntWritable", i64 => "LongWritable",
    f32 => "FloatWritable", f64 => "DoubleWritable"
);

impl Writable for String {
    const CLASS: Option<&str> = Some(TEXT);

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        varint::strip_prefix(bytes).map(|text| utf8::decode(text).into_owned())
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        varint::write_prefixed(self.as_bytes(), out);
    }
}

impl Writable for Vec<u8> {
    const CLASS: Option<&str> = Some("org.apache.hadoop.io.BytesWritable");

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (length, bytes) = bytes.split_first_chunk()?;
        (u32::from_be_bytes(*length) as usize == bytes.len()).then(|| bytes.to_vec())
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&(self.len() as u32).to_be_bytes());
        out.extend_from_slice(self);
    }
}

impl Writable for bool {
    const CLASS: Option<&str> = Some("org.apache.hadoop.io.BooleanWritable");

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        i8::from_bytes(bytes).map(|byte| byte != 0)
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
}

impl Writable for () {
    const CLASS: Option<&str> = Some("org.apache.hadoop.io.NullWritable");

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        bytes.is_empty().then_some(())
    }

    fn write_to(&self, _: &mut Vec<u8>) {}
}

impl Writable for VLong {
    const CLASS: Option<&str> = Some("org.apache.hadoop.io.VLongWritable");

    fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        varint::read(&mut bytes).ok().filter(|_| bytes.is_empty()).map(Self)
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        varint::write(self.0, out);
    }
}

impl Writable for VInt {
    const CLASS: Option<&str> = Some("org.apache.hadoop.io.VIntWritable");

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        VLong::from_bytes(bytes)?.0.try_into().ok().map(Self)
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        varint::write(self.0.into(), out);
    }
}

impl Writable for RawWritable {
    const CLASS: Option<&str> = None;

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(bytes.to_vec()))
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.0);
    }
}
