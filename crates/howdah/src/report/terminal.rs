//! Standard error, shared between progress bars and lines of text.

use super::progress::Bar;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use std::io::{self, Write};
use std::sync::OnceLock;

/// One for the process, since all of its contexts draw on the same terminal.
static SCREEN: OnceLock<MultiProgress> = OnceLock::new();

/// Writes whole lines above the progress bars.
pub(crate) struct Stderr;

impl Write for Stderr {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(lines).map(|()| lines.len());
        SCREEN.get().map_or_else(write, |screen| screen.suspend(write))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Prints a line. It may hold a file's name, whose control characters must not reach the terminal.
pub(super) fn say(line: &str) {
    let _ = Stderr.write_all((line.replace(char::is_control, "\u{fffd}") + "\n").as_bytes());
}

/// The bars of one context.
#[derive(Default)]
pub(super) struct Bars(Vec<ProgressBar>);

impl Bars {
    /// Replaces what is shown.
    pub(super) fn draw(&mut self, bars: Vec<Bar>) {
        if bars.is_empty() && self.0.is_empty() {
            return;
        }
        let screen = SCREEN.get_or_init(MultiProgress::new);
        for unused in self.0.drain(bars.len().min(self.0.len())..) {
            unused.finish_and_clear();
            screen.remove(&unused);
        }
        self.0.resize_with(bars.len(), || screen.add(ProgressBar::new(1).with_style(style())));
        for (shown, bar) in self.0.iter().zip(bars) {
            shown.update(|state| {
                state.set_len(bar.total);
                state.set_pos(bar.done);
            });
            shown.set_prefix(bar.label);
            shown.set_message(bar.text);
        }
        // The limit on redraws may have held back the last changes.
        self.0.last().into_iter().for_each(ProgressBar::force_draw);
    }
}

fn style() -> ProgressStyle {
    let style = ProgressStyle::with_template("{prefix:.bold} [{bar:14.cyan}] {wide_msg}");
    style.expect("the template is valid").progress_chars("=> ")
}
