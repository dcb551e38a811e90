//! `howdah man`: one page for all commands, put together from the sections that clap_mangen renders for each.

use crate::args::{Cli, Job};
use clap::{Arg, Args, Command, CommandFactory};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use std::io::{self, Write};

const JOB_OPTIONS: &str = "JOB OPTIONS";

pub(crate) fn write(out: &mut dyn Write) -> io::Result<()> {
    let program = Cli::command().disable_help_subcommand(true);
    let commands: Vec<_> = program.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let job = Job::augment_args(Command::new("howdah").disable_help_flag(true));

    // An empty date must be written as one, or the next field takes its place.
    let page = Man::new(with_usage(program.clone())).title("HOWDAH").date("\"\"").manual("Howdah Manual");
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    let mut overview = Roff::new();
    overview.control("SH", ["COMMANDS"]);
    for command in &commands {
        overview.control("TP", []).text([bold(command.get_name())]).text([roman(about(command))]);
    }
    overview.to_writer(out)?;
    page.render_options_section(out)?;
    for command in commands {
        write_command(command, &job, out)?;
    }
    Man::new(job.mut_args(|arg| arg.help_heading(JOB_OPTIONS))).render_options_section(out)?;
    write_examples(&program, "SH", out)
}

fn write_command(command: &Command, job: &Command, out: &mut dyn Write) -> io::Result<()> {
    // Another command's `-D` or `--master` has its own help.
    let is_shared =
        |arg: &Arg| job.get_arguments().any(|it| (it.get_id(), it.get_help()) == (arg.get_id(), arg.get_help()));
    let name = format!("howdah {}", command.get_name());
    let mut heading = Roff::new();
    heading.control("SH", [&*name.to_uppercase()]).text([roman(about(command) + ".")]);
    if command.get_arguments().any(is_shared) {
        heading.text([roman("It also takes the "), bold(JOB_OPTIONS), roman(".")]);
    }
    heading.to_writer(out)?;

    let own = with_usage(command.clone().bin_name(name).disable_help_flag(true));
    let page = Man::new(own.mut_args(|arg| if is_shared(&arg) { arg.hide(true) } else { arg }));
    let mut sections = Vec::new();
    page.render_synopsis_section(&mut sections)?;
    page.render_options_section(&mut sections)?;
    out.write_all(String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ").as_bytes())?;
    write_examples(command, "SS", out)
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

/// Has the synopsis be that of `--help`. The default one lists every option, without its value.
fn with_usage(command: Command) -> Command {
    let usage = command.clone().render_usage().to_string();
    command.override_usage(usage.trim_start_matches("Usage: ").to_owned())
}

/// What follows the options in `--help`. A line that ends in a colon is a heading, and an indented one is kept as it is.
fn write_examples(command: &Command, level: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut roff = Roff::new();
    for line in command.get_after_help().map(ToString::to_string).unwrap_or_default().lines() {
        match (line.strip_prefix("  "), line.strip_suffix(':')) {
            (Some(literal), _) => roff.control("nf", []).text([roman(literal)]).control("fi", []),
            (None, Some(heading)) => roff.control(level, [&*heading.to_uppercase()]),
            _ if line.is_empty() => roff.control("PP", []),
            _ => roff.text([roman(line)]),
        };
    }
    roff.to_writer(out)
}
