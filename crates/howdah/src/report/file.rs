//! The file that `--report` names. It is kept current, since a driver may be killed at any time.

use super::page;
use super::record::Record;
use super::status::Status;
use crate::Result;
use howdah_core::classify;
use parking_lot::Mutex;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

const REFRESH: Duration = Duration::from_secs(1);
/// How many times as long as a write took the next one waits, so that many short jobs or a huge report cost little.
const REST: u32 = 10;

pub(super) struct ReportFile {
    path: PathBuf,
    record: Arc<Record>,
    /// Held throughout a write, so that an older report never replaces a newer one. It is locked before the record.
    pace: Mutex<Pace>,
}

#[derive(Default)]
struct Pace {
    rests_until: Option<Instant>,
    /// Whether a write has been left out.
    is_behind: bool,
}

impl ReportFile {
    /// Writes the file at once, so that a wrong path shows before any work is done.
    pub(super) fn create(path: PathBuf, record: Arc<Record>) -> Result<Self> {
        // The program may change its working folder.
        let file = Self { path: std::path::absolute(&path).unwrap_or(path), record, pace: Mutex::default() };
        file.write(&mut Pace::default())?;
        Ok(file)
    }

    pub(super) fn save(&self) -> Result<()> {
        self.write(&mut self.pace.lock())
    }

    /// Writes the file now, or leaves that to [`Self::keep_current`] if it has just been written.
    pub(super) fn save_soon(&self) -> Result<()> {
        self.write_if_rested(&mut self.pace.lock())
    }

    /// Writes the file again and again while jobs run, until the program has ended.
    pub(super) fn keep_current(self: &Arc<Self>) -> io::Result<()> {
        let file = Arc::downgrade(self);
        let refresh = move || {
            while file.upgrade().is_some_and(|file| file.refresh()) {
                std::thread::sleep(REFRESH);
            }
        };
        std::thread::Builder::new().name("howdah-report".into()).spawn(refresh).map(drop)
    }

    /// Returns whether there is more to come.
    fn refresh(&self) -> bool {
        let mut pace = self.pace.lock();
        let state = self.record.state.lock();
        let (goes_on, is_busy) = (state.report.status == Status::Running, state.running_jobs > 0);
        drop(state);
        if goes_on && (is_busy || pace.is_behind) {
            // The end of the job, or of the program, meets the same error and shows it.
            let _ = self.write_if_rested(&mut pace);
        }
        goes_on
    }

    pub(super) fn is_finished(&self) -> bool {
        self.record.state.lock().report.finished
    }

    /// Corrects the file if the process's exit code tells another story, unless the program has removed it.
    pub(super) fn note_exit(&self, code: i32) -> Result<()> {
        let mut pace = self.pace.lock();
        let has_changed = self.record.state.lock().report.note_exit(code);
        if has_changed && self.path.is_file() { self.write(&mut pace) } else { Ok(()) }
    }

    fn write_if_rested(&self, pace: &mut Pace) -> Result<()> {
        // The reader of a pipe or a terminal wants no drafts.
        let is_stream = fs::metadata(&self.path).is_ok_and(|found| !found.is_file());
        pace.is_behind = true;
        if is_stream || pace.rests_until.is_some_and(|end| Instant::now() < end) { Ok(()) } else { self.write(pace) }
    }

    fn write(&self, pace: &mut Pace) -> Result<()> {
        let (start, json) = (Instant::now(), self.record.json());
        let is_page = self.path.extension().is_some_and(|suffix| suffix.eq_ignore_ascii_case("html"));
        let text = if is_page { page::saved(&json) } else { json };
        let written = replace(&self.path, &text).or_else(|_| fs::write(&self.path, &text));
        *pace = Pace { rests_until: Some(Instant::now() + REST * start.elapsed()), is_behind: false };
        let path = self.path.display();
        written.map_err(|error| classify::invalid(format_args!("cannot write the report {path}: {error}")))
    }
}

/// Replaces a plain file in one step, so that neither a reader nor a kill finds half of it.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let old = fs::symlink_metadata(path)?;
    if !old.is_file() || old.permissions().readonly() {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let draft = path.with_file_name(format!(".howdah-report-{}", page::random_token()));
    let mut file = File::create_new(&draft)?;
    let filled = file.set_permissions(old.permissions()).and_then(|()| file.write_all(text.as_bytes()));
    filled.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}
