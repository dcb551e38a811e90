//! As much of Java's serialization as a key store uses: objects whose fields are strings and arrays of bytes.

use bytes::Buf;

const STREAM_START: [u8; 4] = [0xac, 0xed, 0, 5];
const NULL: u8 = 0x70;
const REFERENCE: u8 = 0x71;
const CLASS: u8 = 0x72;
const OBJECT: u8 = 0x73;
const STRING: u8 = 0x74;
const ARRAY: u8 = 0x75;
const END_OF_ANNOTATIONS: u8 = 0x78;
const DEEPEST: u32 = 8;

/// Reads one serialized object, and returns its arrays in the order of their fields' names.
pub(super) fn byte_arrays(input: &mut &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut arrays = Vec::new();
    *input = input.strip_prefix(&STREAM_START)?;
    walk(input, &mut arrays, 0).map(|_| arrays)
}

/// Passes over one item. For a class, it returns how many fields that has with its ancestors.
fn walk(input: &mut &[u8], arrays: &mut Vec<Vec<u8>>, depth: u32) -> Option<usize> {
    let mut inner = |input: &mut &[u8]| (depth < DEEPEST).then(|| walk(input, arrays, depth + 1))?;
    match input.try_get_u8().ok()? {
        NULL => {}
        REFERENCE => _ = take(input, 4)?,
        STRING => _ = take_text(input)?,
        CLASS => {
            let (_name, _version_and_flags, fields) = (take_text(input)?, take(input, 9)?, input.try_get_u16().ok()?);
            for _ in 0..fields {
                let (_kind, _name, _class) = (take(input, 1)?, take_text(input)?, inner(input)?);
            }
            *input = input.strip_prefix(&[END_OF_ANNOTATIONS])?;
            return Some(usize::from(fields) + inner(input)?);
        }
        OBJECT => (0..inner(input)?).try_for_each(|_| inner(input).map(drop))?,
        ARRAY => {
            let (_class, length) = (inner(input)?, input.try_get_u32().ok()?);
            arrays.push(take(input, length as usize)?.to_vec());
        }
        _ => return None,
    }
    Some(0)
}

pub(super) fn take<'a>(input: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    input.split_off(..length)
}

/// What Java's `writeUTF` wrote.
pub(super) fn take_text(input: &mut &[u8]) -> Option<String> {
    let length = input.try_get_u16().ok()?;
    Some(String::from_utf8_lossy(take(input, length.into())?).into_owned())
}
