//! Finds words 64 bytes at a time. Testing each byte would mispredict a branch at the end of most words.

/// The bytes that end words: space, and tab to carriage return.
#[cfg(any(test, not(target_arch = "x86_64")))]
fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// A bit for each byte that ends words.
#[cfg(not(target_arch = "x86_64"))]
fn spaces(block: &[u8; 64]) -> u64 {
    block.iter().enumerate().fold(0, |bits, (index, byte)| bits | u64::from(is_space(*byte)) << index)
}

/// A bit for each byte that ends words: space, and tab to carriage return.
#[cfg(target_arch = "x86_64")]
#[inline]
fn spaces(block: &[u8; 64]) -> u64 {
    use std::arch::x86_64::*;
    block.as_chunks::<16>().0.iter().enumerate().fold(0, |bits, (index, lane)| {
        // SAFETY: every x86-64 processor has SSE2, and the load reads the 16 bytes of `lane`.
        let found = unsafe {
            let bytes = _mm_loadu_si128(lane.as_ptr().cast());
            let controls =
                _mm_and_si128(_mm_cmpgt_epi8(bytes, _mm_set1_epi8(8)), _mm_cmplt_epi8(bytes, _mm_set1_epi8(14)));
            _mm_movemask_epi8(_mm_or_si128(controls, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b' ' as i8))))
        };
        bits | (found as u64) << (16 * index)
    })
}

/// Calls `visit` on each word of `line`. Words end at ASCII whitespace, as Java's `\s` has it.
///
/// ```
/// let mut words = Vec::new();
/// howdah::for_each_word(" to\tbe ", |word| words.push(word));
/// assert_eq!(words, ["to", "be"]);
/// ```
#[inline]
pub fn for_each_word<'a>(line: &'a str, mut visit: impl FnMut(&'a str)) {
    let (blocks, rest) = line.as_bytes().as_chunks::<64>();
    // The padding ends the last word. Where the line allows, its end is read in place and not from a padded copy.
    let last = match line.as_bytes().last_chunk() {
        Some(end) => spaces(end) >> 1 >> (63 - rest.len()) | u64::MAX << rest.len(),
        None => {
            let mut padded = [b' '; 64];
            padded[..rest.len()].copy_from_slice(rest);
            spaces(&padded)
        }
    };
    // SAFETY: a word starts and ends at an end of the line or beside an ASCII byte, and so between characters.
    let mut visit = |start, end| visit(unsafe { line.get_unchecked(start..end) });
    let (mut start, mut after_space) = (0, 1);
    for index in 0..=blocks.len() {
        let spaces = blocks.get(index).map_or(last, spaces);
        let follow_spaces = spaces << 1 | after_space;
        let (mut starts, mut ends) = (follow_spaces & !spaces, spaces & !follow_spaces);
        let take_first = |bits: &mut u64| {
            let position = 64 * index + bits.trailing_zeros() as usize;
            *bits &= *bits - 1;
            position
        };
        if after_space == 0 && ends != 0 {
            visit(start, take_first(&mut ends));
        }
        while ends != 0 {
            visit(take_first(&mut starts), take_first(&mut ends));
        }
        if starts != 0 {
            start = take_first(&mut starts);
        }
        after_space = spaces >> 63;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_split_wherever_words_meet_a_block() {
        for gap in (0..=127u8).map(char::from).chain(['é', '\u{85}', '\u{a0}']) {
            for (first, second) in
                (0..140).step_by(3).flat_map(|first| [0, 1, 63, 64, 130].map(|second| (first, second)))
            {
                let line =
                    format!("{}{gap}{}{gap}{gap}z{}", "a".repeat(first), "b".repeat(second), " ".repeat(first % 2));
                let mut words = Vec::new();
                for_each_word(&line, |word| words.push(word));
                let split = line.split(|letter: char| letter.is_ascii() && is_space(letter as u8));
                assert_eq!(words, Vec::from_iter(split.filter(|word| !word.is_empty())), "{line:?}");
            }
        }
    }
}
