//! Takes the fields that some writers added for themselves out of a footer.
//!
//! Dremio gave a column's metadata a 15th field before Parquet did, with another type. Spark's Thrift reader skips a
//! field whose type is not the expected one, and the Parquet library does not.

/// The fields that lead from the footer to a column's metadata: row groups, columns, metadata.
const TO_COLUMN: &[i16] = &[4, 1, 3];
/// From this field on, there is nothing that reading needs.
const FIRST_DROPPED: i16 = 14;
const MOST_DEPTH: usize = 16;

/// Walks a value in Thrift's compact protocol.
struct Walk<'a> {
    footer: &'a [u8],
    at: usize,
    /// What is kept of the bytes before `copied`.
    kept: Vec<u8>,
    copied: usize,
}

/// `None` if `footer` is not valid Thrift.
pub(super) fn without_foreign_fields(footer: &[u8]) -> Option<Vec<u8>> {
    let mut walk = Walk { footer, at: 0, kept: Vec::new(), copied: 0 };
    walk.fields(Some(TO_COLUMN), 0)?;
    walk.kept.extend(&footer[walk.copied..]);
    Some(walk.kept)
}

impl Walk<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.at += 1;
        self.footer.get(self.at - 1).copied()
    }

    fn number(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn skip(&mut self, bytes: u64) -> Option<()> {
        self.at = self.at.checked_add(bytes.try_into().ok()?).filter(|end| *end <= self.footer.len())?;
        Some(())
    }

    /// Passes a struct. `route` is what is left of the way to a column's metadata, if this is on it.
    fn fields(&mut self, route: Option<&[i16]>, depth: usize) -> Option<()> {
        let (mut id, mut dropped_from) = (0i16, None);
        loop {
            let (start, header) = (self.at, self.byte()?);
            id = match header >> 4 {
                _ if header == 0 => break,
                0 => (self.number()? >> 1).try_into().ok()?,
                step => id.checked_add(step.into())?,
            };
            if route == Some(&[]) && id >= FIRST_DROPPED {
                dropped_from.get_or_insert(start);
            }
            // A field's header is all there is of a boolean.
            if header & 0xf > 2 {
                self.value(header & 0xf, route.and_then(|route| route.strip_prefix(&[id])), depth + 1)?;
            }
        }
        if let Some(start) = dropped_from {
            self.kept.extend(&self.footer[self.copied..start]);
            self.copied = self.at - 1;
        }
        Some(())
    }

    fn value(&mut self, kind: u8, route: Option<&[i16]>, depth: usize) -> Option<()> {
        match kind {
            _ if depth > MOST_DEPTH => None,
            // Booleans and bytes, then integers, doubles, strings, lists and sets, and structs.
            1..=3 => self.skip(1),
            4..=6 => self.number().map(drop),
            7 => self.skip(8),
            8 => self.number().and_then(|length| self.skip(length)),
            9 | 10 => {
                let header = self.byte()?;
                let count = if header >> 4 == 15 { self.number()? } else { (header >> 4).into() };
                (0..count).try_for_each(|_| self.value(header & 0xf, route, depth + 1))
            }
            12 => self.fields(route, depth),
            _ => None,
        }
    }
}
