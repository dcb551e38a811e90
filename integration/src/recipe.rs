use crate::{Folder, howdah_program, with_secret};
use std::process::{Command, Stdio};

/// A section of `docs/recipes.md`, whose own code blocks a test runs.
#[derive(Clone)]
pub struct Recipe {
    /// The language and the text of each block.
    blocks: Vec<(String, String)>,
}

impl Recipe {
    /// The section with this heading.
    #[track_caller]
    pub fn named(heading: &str) -> Self {
        let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/recipes.md")).unwrap();
        let section = page.split("\n## ").find(|section| section.lines().next() == Some(heading));
        let fenced = section.expect("no recipe has that heading").split("```").skip(1).step_by(2);
        let blocks = fenced.map(|block| block.split_once('\n').unwrap());
        Self { blocks: blocks.map(|(info, text)| (info.split(',').next().unwrap().into(), text.into())).collect() }
    }

    /// The same with a name of the test's own in place of one of the page's.
    #[track_caller]
    pub fn with(&self, theirs: &str, ours: &str) -> Self {
        assert!(self.blocks.iter().any(|(_, text)| text.contains(theirs)), "the recipe has no {theirs:?}");
        let blocks = self.blocks.iter().map(|(language, text)| (language.clone(), text.replace(theirs, ours)));
        Self { blocks: blocks.collect() }
    }

    /// Its blocks in one language.
    pub fn blocks(&self, language: &str) -> Vec<&str> {
        self.blocks.iter().filter(|block| block.0 == language).map(|block| &*block.1).collect()
    }

    /// Writes its SQL files to `folder`, and returns a command there for each of its shell blocks. It must have `N`,
    /// so that none goes untested.
    #[track_caller]
    pub fn commands<const N: usize>(&self, folder: &Folder) -> [Command; N] {
        for sql in self.blocks("sql") {
            let name = sql.lines().next().and_then(|line| line.strip_prefix("-- "));
            folder.put(name.expect("a block of SQL begins with its file's name"), sql);
        }
        let program = howdah_program();
        let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
        let commands = self.blocks("sh").into_iter().map(|script| {
            let mut bash = Command::new("bash");
            with_secret(&mut bash).args(["-euo", "pipefail", "-c", script]).stdin(Stdio::null());
            bash.current_dir(folder.path("")).env("PATH", &path);
            bash
        });
        Vec::from_iter(commands).try_into().expect("the recipe has another number of shell blocks")
    }
}
