//! Patterns for the paths below a folder: Hadoop's globs, with `**` for any number of folders.

use howdah_hadoop::input::NamePattern;
use howdah_hadoop::{Error, Result};

/// How a path stands to a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    /// Neither it nor anything below it matches.
    Outside,
    /// It is a folder, and something below it may match.
    Above,
    /// It matches, or a folder above it does.
    Within,
}

#[derive(Clone)]
pub(super) struct Pattern(Vec<Alternative>);

#[derive(Clone)]
struct Alternative {
    /// `None` stands for any number of folders.
    names: Vec<Option<NamePattern>>,
    only_folders: bool,
}

impl Pattern {
    /// Reads `text`, which matches at any depth unless it starts with `/`.
    pub(super) fn new(text: &str) -> Result<Self> {
        NamePattern::expand(text)?.iter().map(|text| Alternative::new(text)).collect::<Result<_>>().map(Self)
    }

    pub(super) fn fit(&self, relative: &str, is_dir: bool) -> Fit {
        self.0.iter().map(|it| it.fit(relative, is_dir)).max().unwrap_or(Fit::Outside)
    }
}

impl Alternative {
    fn new(text: &str) -> Result<Self> {
        let given = text.split('/').filter(|name| !matches!(*name, "" | "."));
        if given.clone().next().is_none() || text.contains("://") {
            return Err(Error::invalid("give a name, or a path below SOURCE"));
        }
        let from_any_folder = (!text.starts_with('/')).then_some("**");
        let mut names: Vec<_> = from_any_folder.into_iter().chain(given).collect();
        // At the end it means what is in the folder, and not the folder itself.
        if names.last() == Some(&"**") {
            names.push("*");
        }
        let names = names.into_iter().map(|name| (name != "**").then(|| NamePattern::new(name)).transpose());
        Ok(Self { names: names.collect::<Result<_>>()?, only_folders: text.ends_with('/') })
    }

    fn fit(&self, relative: &str, is_dir: bool) -> Fit {
        let end = self.names.len();
        // Whether the path so far can use up each number of the pattern's names.
        let mut reached = self.past_any_folders((0..=end).map(|used| used == 0).collect());
        let mut path = relative.split_terminator('/').peekable();
        while let Some(name) = path.next() {
            let mut next = vec![false; end + 1];
            for (used, pattern) in self.names.iter().enumerate().filter(|(used, _)| reached[*used]) {
                match pattern {
                    Some(pattern) => next[used + 1] |= pattern.matches(name),
                    None => next[used] = true,
                }
            }
            reached = self.past_any_folders(next);
            if reached[end] && (is_dir || !self.only_folders || path.peek().is_some()) {
                return Fit::Within;
            }
        }
        if is_dir && reached.contains(&true) { Fit::Above } else { Fit::Outside }
    }

    fn past_any_folders(&self, mut reached: Vec<bool>) -> Vec<bool> {
        for (used, pattern) in self.names.iter().enumerate() {
            reached[used + 1] |= reached[used] && pattern.is_none();
        }
        reached
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::rngs::SmallRng;
    use rand::{RngExt, SeedableRng};

    fn pick<'a>(random: &mut SmallRng, from: &[&'a str], most: usize) -> Vec<&'a str> {
        (0..random.random_range(1..=most)).map(|_| from[random.random_range(0..from.len())]).collect()
    }

    /// The rules, by backtracking.
    fn matches(pattern: &[&str], path: &[&str]) -> bool {
        match (pattern, path) {
            ([], _) => path.is_empty(),
            (_, []) => false,
            (["**"], _) => true,
            (["**", rest @ ..], _) => matches(rest, path) || matches(pattern, &path[1..]),
            ([first, rest @ ..], [name, below @ ..]) => (*first == "*" || first == name) && matches(rest, below),
        }
    }

    #[test]
    fn a_walk_that_passes_what_is_outside_misses_no_match() {
        let random = &mut SmallRng::seed_from_u64(1);
        for _ in 0..500 {
            let (names, path) = (pick(random, &["a", "b", "*", "**"], 4), pick(random, &["a", "b"], 5));
            let pattern = Pattern::new(&format!("/{}", names.join("/"))).unwrap();
            let is_within = (1..=path.len()).any(|depth| matches(&names, &path[..depth]));
            assert_eq!(pattern.fit(&path.join("/"), false) == Fit::Within, is_within, "{names:?} {path:?}");
            let is_reached = (0..path.len()).all(|depth| pattern.fit(&path[..depth].join("/"), true) != Fit::Outside);
            assert!(is_reached || !is_within, "{names:?} {path:?}");
        }
    }

    #[test]
    fn any_text_is_a_pattern_or_an_error() {
        let random = &mut SmallRng::seed_from_u64(2);
        let pieces = ["a", "é", "/", ".", "*", "**", "?", "[", "]", "{", "}", ",", "\\", "^", "-"];
        let texts = (0..500).map(|_| pick(random, &pieces, 8).concat());
        let fits: Vec<_> = texts.map(|text| Pattern::new(&text).ok().map(|it| it.fit("a/é", true))).collect();
        assert!(fits.contains(&None) && fits.contains(&Some(Fit::Within)) && fits.contains(&Some(Fit::Outside)));
    }
}
