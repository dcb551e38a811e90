//! `howdah new`: makes the crate of a first job.

use howdah::{Error, Result};
use std::io::Write;
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Example:
  howdah new my-job && cd my-job
  cargo run --release -- in.txt out";

const MANIFEST: &str = include_str!("../template/manifest.toml");
const TEST: &str = include_str!("../template/test.rs");
const MAIN: &str = include_str!("../template/main.rs");
/// The versions that Howdah is tested with. Cargo drops those that the job does not need.
const LOCK: &str = include_str!("../template/lock");
/// What the template calls the crate, and its dependency on Howdah.
const NAME: &str = "new-job";
const SOURCE: &str = "path = \"HOWDAH\"";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A new or empty folder. Its name becomes the program's
    folder: PathBuf,
    /// A clone of Howdah, or its git URL [default: the source that this program was built from]
    #[arg(long, value_name = "PATH_OR_GIT_URL")]
    howdah: Option<String>,
}

pub(crate) fn run(args: &Args, out: &mut impl Write) -> Result<()> {
    let (folder, shown) = (std::path::absolute(&args.folder)?, args.folder.display());
    if folder.read_dir().map_or(folder.exists(), |mut entries| entries.next().is_some()) {
        return Err(Error::new(format_args!("{shown} exists and is not an empty folder; choose another name")));
    }
    let name = crate_name(&folder)?;
    let manifest = MANIFEST.replace(NAME, name).replace(SOURCE, &source(args.howdah.as_deref())?);
    let files = [
        ("Cargo.toml", &*manifest),
        ("Cargo.lock", LOCK),
        (".gitignore", "/target\n"),
        ("src/main.rs", &MAIN.replace(NAME, name)),
        ("tests/job.rs", &TEST.replace(NAME, name)),
    ];
    for (file, text) in files {
        let path = folder.join(file);
        std::fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| std::fs::write(&path, text))
            .map_err(|error| Error::new(format_args!("cannot write {}: {error}", path.display())))?;
    }
    Ok(writeln!(out, "made {shown}; in it, run: cargo run --release -- INPUT OUTPUT")?)
}

fn crate_name(folder: &Path) -> Result<&str> {
    let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_'));
    // Cargo keeps the first four for its own folders.
    if !is_plain || ["build", "deps", "examples", "incremental", "howdah", "mimalloc"].contains(&name) {
        return Err(Error::new(format_args!(
            "{name:?} cannot name a program; choose a folder such as my-job, with only letters, digits, - and _"
        )));
    }
    Ok(name)
}

/// The dependency on Howdah, as TOML. A JSON string is a TOML string too.
fn source(chosen: Option<&str>) -> Result<String> {
    if let Some(url) = chosen.filter(|chosen| chosen.contains("://")) {
        return Ok(format!("git = {}", serde_json::Value::from(url)));
    }
    let place = chosen.map_or_else(|| Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("howdah"), PathBuf::from);
    let is_library = |folder: &PathBuf| folder.join("Cargo.toml").is_file() && folder.join("src/rdd").is_dir();
    let Some(library) = [place.join("crates/howdah"), place.clone()].into_iter().find(is_library) else {
        return Err(Error::new(format_args!(
            "Howdah's source is not in {}; name a clone of it, or its git URL, with --howdah",
            place.display()
        )));
    };
    Ok(format!("path = {}", serde_json::to_string(&library.canonicalize()?).map_err(Error::new)?))
}
