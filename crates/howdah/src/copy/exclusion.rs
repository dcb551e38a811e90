//! The patterns of what a copy leaves out: Hadoop's globs, with `**` for any number of folders.

use howdah_hadoop::input::NamePattern;
use std::str::FromStr;

#[derive(Clone)]
pub(super) struct Exclusion(Vec<Alternative>);

#[derive(Clone)]
struct Alternative {
    /// `None` stands for any number of folders.
    names: Vec<Option<NamePattern>>,
    only_folders: bool,
}

impl FromStr for Exclusion {
    type Err = howdah_hadoop::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let alternative = |text: &String| {
            if text.trim_matches('/').is_empty() || text.contains("://") {
                return Err(Self::Err::invalid("give a name, or a path below SOURCE"));
            }
            let from_any_folder = (!text.starts_with('/')).then_some("**");
            let names = from_any_folder.into_iter().chain(text.split('/').filter(|name| !name.is_empty()));
            let names = names.map(|name| (name != "**").then(|| NamePattern::new(name)).transpose());
            Ok(Alternative { names: names.collect::<Result<_, _>>()?, only_folders: text.ends_with('/') })
        };
        NamePattern::expand(text)?.iter().map(alternative).collect::<Result<_, _>>().map(Self)
    }
}

impl Exclusion {
    pub(super) fn covers(&self, relative: &str, is_dir: bool) -> bool {
        let path: Vec<_> = relative.split('/').collect();
        self.0.iter().any(|it| (is_dir || !it.only_folders) && it.matches(&path))
    }
}

impl Alternative {
    fn matches(&self, path: &[&str]) -> bool {
        // Whether the patterns so far can use up each number of the path's names.
        let mut reaches: Vec<_> = (0..=path.len()).map(|used| used == 0).collect();
        for (index, pattern) in self.names.iter().enumerate() {
            let step = |used: usize| match pattern {
                Some(pattern) => used > 0 && reaches[used - 1] && pattern.matches(path[used - 1]),
                // At the end it means what is in the folder, and not the folder itself.
                None if index + 1 == self.names.len() => reaches[..used].contains(&true),
                None => reaches[..=used].contains(&true),
            };
            reaches = (0..=path.len()).map(step).collect();
        }
        reaches[path.len()]
    }
}
