//! Cuts a command into words as Hadoop Streaming cuts `-mapper`.

use crate::{Result, classify};

/// White space parts words. What stands between two quotes of a kind is a word of its own, unless it is empty.
pub fn split_words(command: &str) -> Result<Vec<String>> {
    let (mut words, mut rest) = (Vec::new(), command);
    while let Some((before, after)) = rest.split_once(['\'', '"']) {
        let quote = char::from(rest.as_bytes()[before.len()]);
        let unclosed = || classify::invalid(format_args!("the command has a {quote} that is never closed"));
        let (quoted, after) = after.split_once(quote).ok_or_else(unclosed)?;
        words.extend(before.split_ascii_whitespace().chain([quoted]));
        rest = after;
    }
    words.extend(rest.split_ascii_whitespace());
    Ok(words.into_iter().filter(|word| !word.is_empty()).map(str::to_owned).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn quotes_hold_a_word_together_and_also_end_one() {
        assert_eq!(
            split_words(" awk\t-F',' '{ print \"é\" }' '' x ").unwrap(),
            ["awk", "-F", ",", "{ print \"é\" }", "x"]
        );
        assert!(split_words("echo 'a").is_err() && split_words(" ").unwrap().is_empty());
    }

    #[test]
    fn any_words_come_back_from_their_quoted_form() {
        let mut random = SmallRng::seed_from_u64(2);
        for _ in 0..1000 {
            let (mut words, mut command) = (Vec::new(), String::new());
            for _ in 0..random.random_range(0..5) {
                let (quote, letters) = [("", "aé$\\"), ("'", "é \t\""), ("\"", "a é'")][random.random_range(0..3)];
                let length = random.random_range(1..5);
                let word: String = (0..length).filter_map(|_| letters.chars().nth(random.random_range(0..4))).collect();
                command += &format!("{quote}{word}{quote} ");
                words.push(word);
            }
            assert_eq!(split_words(&command).unwrap(), words, "{command}");
        }
    }
}
