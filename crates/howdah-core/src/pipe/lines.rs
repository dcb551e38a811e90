//! Cuts a program's output into lines. As in Hadoop and Spark, LF, CR and CRLF each end one.

#[derive(Default)]
pub(super) struct LineBuffer {
    bytes: Vec<u8>,
    /// Where the next line starts.
    start: usize,
    /// How many bytes from there are known to hold no ending.
    searched: usize,
    /// Whether the last line ended in CR, so that an LF now belongs to it.
    after_return: bool,
}

impl LineBuffer {
    /// The buffer to append to, with room for `bytes` more.
    pub(super) fn room(&mut self, bytes: usize) -> &mut Vec<u8> {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.reserve(bytes);
        &mut self.bytes
    }

    /// The next whole line, without its ending.
    pub(super) fn next_line(&mut self) -> Option<&[u8]> {
        let first = *self.bytes.get(self.start)?;
        self.start += usize::from(std::mem::take(&mut self.after_return) && first == b'\n');
        let unsearched = &self.bytes[self.start + self.searched..];
        let Some(found) = unsearched.iter().position(|byte| matches!(byte, b'\n' | b'\r')) else {
            self.searched += unsearched.len();
            return None;
        };
        let line = self.start..self.start + std::mem::take(&mut self.searched) + found;
        (self.start, self.after_return) = (line.end + 1, self.bytes[line.end] == b'\r');
        Some(&self.bytes[line])
    }

    /// What is left after the last whole line has been taken.
    pub(super) fn unfinished_bytes(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// Makes a line of that.
    pub(super) fn finish(&mut self) {
        if self.unfinished_bytes() > 0 {
            self.bytes.push(b'\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn lines_do_not_depend_on_how_their_bytes_arrive() {
        let mut random = SmallRng::seed_from_u64(1);
        for _ in 0..2000 {
            let length = random.random_range(0..12);
            let text: String = (0..length).map(|_| ['a', 'b', '\r', '\n'][random.random_range(0..4)]).collect();
            let (mut buffer, mut lines) = (LineBuffer::default(), Vec::new());
            for chunk in text.as_bytes().chunks(random.random_range(1..6)) {
                buffer.room(0).extend(chunk);
                lines.extend(std::iter::from_fn(|| buffer.next_line().map(<[u8]>::to_vec)));
            }
            buffer.finish();
            lines.extend(buffer.next_line().map(<[u8]>::to_vec));
            let plain = text.replace("\r\n", "\n").replace('\r', "\n");
            assert_eq!(lines, Vec::from_iter(plain.lines().map(str::as_bytes)), "{text:?}");
        }
    }
}
