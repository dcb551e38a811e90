use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A temporary folder. Its name does not start with a dot, which would hide it from jobs.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// An empty folder.
    #[allow(clippy::new_without_default, reason = "it makes a folder on disk")]
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("howdah-test-").tempdir().unwrap())
    }

    /// The path of `name` in it.
    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).into_os_string().into_string().unwrap()
    }

    /// Writes a file, and returns its path.
    pub fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::create_dir_all(self.0.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// The sorted names in the subfolder `name`.
    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The part files of the output `name`, one after another.
    pub fn parts(&self, name: &str) -> Vec<u8> {
        let parts = self.list(name).into_iter().filter(|file| file.starts_with("part-"));
        parts.flat_map(|part| fs::read(self.path(&format!("{name}/{part}"))).unwrap()).collect()
    }
}

/// Every file below `dir`, sorted. Folders may come and go meanwhile.
pub fn files_under(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_under(path) } else { vec![path] }).collect();
    files.sort();
    files
}

/// At least `bytes` of text, in lines of varying length, whose words are of very different frequency.
pub fn words(seed: u64, bytes: usize) -> String {
    let (mut random, mut text) = (SmallRng::seed_from_u64(seed), String::new());
    while text.len() < bytes {
        let rank = 2000f64.powf(random.random()) as usize;
        text += &format!("{}{rank}", ["w", "é", "a-rather-long-word-"][rank % 3]);
        text += [" ", " ", " ", " ", " ", "\t", "  ", "\n", "\r\n"][random.random_range(0..9)];
    }
    text
}

/// The sorted lines that `howdah wordcount` should write for `text`.
pub fn word_counts(text: &str) -> Vec<String> {
    let mut counts = BTreeMap::<&str, u64>::new();
    text.split_ascii_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
    let mut lines: Vec<_> = counts.into_iter().map(|(word, count)| format!("{word}\t{count}")).collect();
    lines.sort();
    lines
}
