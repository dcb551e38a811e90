//! `howdah sweep`: clears away what killed programs left, and restores the outputs that they had set aside.

use crate::args::Sweep;
use howdah::hadoop::{FilePath, NotedOutput, OutputJob, Recovery};
use howdah::{Context, Result};
use std::io::{self, Write};

/// A failure in one place does not stop the sweep of the others.
pub(crate) fn run(context: &Context, args: &Sweep, out: &mut impl Write) -> Result<()> {
    let mut outcome = Ok(());
    for path in &args.paths {
        let path = FilePath::parse(path, context.configuration())?;
        outcome = outcome.and(sweep_outputs(context, &path, args, out).map(drop));
    }
    if args.paths.is_empty() {
        outcome = sweep_noted_outputs(context, args, out);
    }
    let swept = context.sweep(args.older_than)?;
    writeln!(out, "removed {} files ({} bytes) of {} programs", swept.files, swept.bytes, swept.programs)?;
    outcome
}

fn sweep_noted_outputs(context: &Context, args: &Sweep, out: &mut impl Write) -> Result<()> {
    for noted in context.block_on(NotedOutput::list(context.file_systems()))? {
        match sweep_outputs(context, noted.output(), args, out) {
            Ok(true) => noted.forget(),
            Ok(false) => {}
            // The job may have run with other settings, or on a cluster that is gone. Nobody asked for this path.
            Err(error) => writeln!(io::stderr(), "warning: {} was not swept: {error}", noted.output())?,
        }
    }
    Ok(())
}

/// Returns whether no job is left there.
fn sweep_outputs(context: &Context, path: &FilePath, args: &Sweep, out: &mut impl Write) -> Result<bool> {
    let swept = context.block_on(OutputJob::sweep(context.file_systems(), path, args.older_than))?;
    for (output, recovery) in &swept {
        let deed = match recovery {
            Recovery::Restored => "restored the old output",
            Recovery::Completed => "finished the commit of a dead job",
            Recovery::Busy => "left a job that may be alive; if it is dead, pass a lower --older-than",
            _ => "removed the files of a dead job",
        };
        writeln!(out, "{output}: {deed}")?;
    }
    Ok(swept.iter().all(|(_, recovery)| *recovery != Recovery::Busy))
}
