//! The `howdah` program. Its jobs are written with the public API alone, as a user's would be.

mod apps;
mod args;
mod cp;
mod doctor;
mod hbase;
mod jobs;
mod ls;
mod man;
mod names;
mod new;
mod servers;
mod settings;
mod sql;
mod sweep;
mod yarn;

use args::{Cli, Command};
use clap::{CommandFactory, Parser};
use howdah::{Context, Result};
use std::io::{self, Write};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let mut out = Printer::default();
    match Context::builder().take_role().and_then(|()| run(Cli::parse().command, &mut out)) {
        Err(error) if !out.reader_left => {
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(command: Command, out: &mut Printer) -> Result<()> {
    let mut out = io::BufWriter::with_capacity(64 << 10, out);
    match command {
        Command::New(args) => new::run(&args, &mut out),
        Command::Wordcount(args) => args.job.run(|context| jobs::wordcount(context, &args)),
        Command::Sort(args) => args.job.run(|context| jobs::sort(context, &args)),
        Command::Count(args) => args.job.run(|context| jobs::count(context, &args.input, args.json, &mut out)),
        Command::Cat(args) => args.job.printing().run(|context| jobs::cat(context, &args.input, &mut out)),
        Command::Splits(args) => args.job.run(|context| jobs::splits(context, &args.input, args.json, &mut out)),
        Command::Doctor(doctor) => doctor.run(&mut out),
        Command::Sql(query) => query.run(&mut out),
        Command::Ls(args) => ls::run(args, &mut out),
        Command::Cp(args) => cp::run(&args),
        Command::Sweep(args) => args.job.run(|context| sweep::run(context, &args, &mut out)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "howdah", &mut script);
            Ok(out.write_all(&script)?)
        }
        Command::Man => Ok(man::write(&mut out)?),
        Command::Scheduler(scheduler) => scheduler.run(&mut out),
        Command::Executor(executor) => executor.run(),
        Command::Yarn(role) => role.run(&mut out),
        Command::Apps(apps) => apps.run(&mut out),
        Command::Kill(kill) => kill.run(&mut out),
    }?;
    Ok(out.flush()?)
}

/// Standard output. A reader that leaves early, as `head` does, is not a failure.
#[derive(Default)]
struct Printer {
    reader_left: bool,
}

impl Printer {
    fn watch<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| self.reader_left |= error.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl Write for Printer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watch(io::stdout().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.watch(io::stdout().flush())
    }
}
