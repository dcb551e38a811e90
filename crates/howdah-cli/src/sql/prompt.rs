//! Reads statements from a terminal, and runs each as it is ended.

use crate::args::Job;
use howdah::{Context, Error, Result, Rows, Sql};
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

const REMEMBERED_STATEMENTS: usize = 1000;
/// A statement is planned and run in several jobs, and cancelling ends only the one of that moment.
const CANCEL_AGAIN_AFTER: Duration = Duration::from_millis(20);
const TERMINATED: i32 = 130;

pub(super) fn run(
    job: &Job,
    statements: impl Fn(&str) -> Sql,
    mut print: impl FnMut(Vec<Rows>) -> Result<()>,
) -> Result<()> {
    let context = job.builder()?.build()?;
    let (mut session, signals) = (context.sql_session(), watch_signals(&context)?);
    let mut prompt = Prompt::new().map_err(Error::new)?;
    eprintln!("End a statement with a semicolon. Ctrl-C cancels it, and Ctrl-D leaves.");
    while let Some(text) = prompt.statement().map_err(Error::new)? {
        signals.is_interrupted.store(false, SeqCst);
        signals.is_running.store(true, SeqCst);
        let results = session.run(statements(&text));
        signals.is_running.store(false, SeqCst);
        if let Err(error) = results.and_then(&mut print) {
            eprintln!("error: {error}");
        }
    }
    context.stop()
}

#[derive(Default)]
struct Signals {
    is_running: AtomicBool,
    is_interrupted: AtomicBool,
}

/// Ctrl-C cancels the running statement. A closed terminal or `kill` ends the program once the statement has cleaned up.
fn watch_signals(context: &Context) -> Result<Arc<Signals>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _inside = runtime.enter();
    let mut interrupts = signal(SignalKind::interrupt())?;
    let (mut terminations, mut hangups) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let (context, signals) = (context.clone(), Arc::new(Signals::default()));
    let shared = signals.clone();
    std::thread::spawn(move || {
        loop {
            let must_end = runtime.block_on(async {
                tokio::select! {
                    _ = interrupts.recv() => false,
                    _ = terminations.recv() => true,
                    _ = hangups.recv() => true,
                }
            });
            signals.is_interrupted.store(true, SeqCst);
            while signals.is_interrupted.load(SeqCst) && signals.is_running.load(SeqCst) {
                context.cancel_all_jobs();
                std::thread::sleep(CANCEL_AGAIN_AFTER);
            }
            if must_end {
                let _ = context.stop();
                std::process::exit(TERMINATED);
            }
        }
    });
    Ok(shared)
}

struct Prompt {
    editor: DefaultEditor,
    /// Its folder, and the file that the editor makes, are private to the user.
    history: Option<PathBuf>,
}

impl Prompt {
    fn new() -> rustyline::Result<Self> {
        // The prompt stays on the terminal when rows go to a file.
        let config = Config::builder().behavior(Behavior::PreferTerm).max_history_size(REMEMBERED_STATEMENTS)?;
        let editor = DefaultEditor::with_config(config.history_ignore_space(true).build())?;
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        let mut prompt = Self { editor, history: state.map(|folder| folder.join("howdah/sql_history")) };
        prompt.use_history(|editor, file| {
            DirBuilder::new().recursive(true).mode(0o700).create(file.with_file_name(""))?;
            if file.exists() { editor.load_history(file) } else { Ok(()) }
        });
        Ok(prompt)
    }

    /// A home that cannot be written costs only the history.
    fn use_history(&mut self, action: impl FnOnce(&mut DefaultEditor, &PathBuf) -> rustyline::Result<()>) {
        if let Some(file) = &self.history
            && let Err(error) = action(&mut self.editor, file)
        {
            eprintln!("warning: cannot keep the history in {}: {error}", file.display());
            self.history = None;
        }
    }

    /// The lines up to a semicolon, or `None` when the user leaves.
    fn statement(&mut self) -> rustyline::Result<Option<String>> {
        let mut text = String::new();
        loop {
            match self.editor.readline(if text.is_empty() { "howdah> " } else { "     -> " }) {
                Ok(line) => text += &(line + "\n"),
                Err(ReadlineError::Interrupted) => text.clear(),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(error) => return Err(error),
            }
            match &*text.trim().trim_end_matches(';').trim_end().to_ascii_lowercase() {
                "" => text.clear(),
                "exit" | "quit" => return Ok(None),
                _ if Sql::new(&text).is_complete() => break,
                _ => {}
            }
        }
        if !may_hold_a_password(&text) {
            self.editor.add_history_entry(text.trim_end())?;
            self.use_history(|editor, file| editor.append_history(file));
        }
        Ok(Some(text))
    }
}

/// Whether it names a password, or has a URL with `user:password@`.
fn may_hold_a_password(statement: &str) -> bool {
    let mut logins = statement.split("://").skip(1).filter_map(|rest| rest.split(['/', '\'']).next()?.split_once('@'));
    statement.to_lowercase().contains("password") || logins.any(|(login, _)| login.contains(':'))
}
