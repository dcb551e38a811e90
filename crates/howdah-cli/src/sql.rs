//! `howdah sql`.

mod prompt;

use crate::args::Job;
use clap::{Args, ValueEnum};
use howdah::{Error, Result, Rows, Sql};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

pub(crate) const EXAMPLES: &str = "\
Examples:
  howdah sql \"select status, count(*) from 'hdfs:///logs/*.csv' group by status\"
  howdah sql \"copy (select * from 'hdfs:///logs/*.csv') to 's3a://bucket/logs' partitioned by (day)\"
  howdah sql -f report.sql --param day=2026-03-01
  howdah sql --master df://scheduler:50050";

#[derive(Clone, Copy, ValueEnum)]
enum OutputFormat {
    /// Aligned columns
    Table,
    /// CSV with a header
    Csv,
    /// A JSON object on each line
    Json,
}

#[derive(Args)]
pub(crate) struct Query {
    /// Statements with semicolons between them [default: a prompt, or standard input if that is no terminal]
    query: Option<String>,
    /// Read the statements from this file, or from standard input for -
    #[arg(short, long, value_name = "FILE", conflicts_with = "query")]
    file: Option<PathBuf>,
    /// Give the marker :NAME this string, which is never read as SQL
    #[arg(long = "param", value_name = "NAME=VALUE")]
    parameters: Vec<String>,
    /// How rows are printed
    #[arg(long, value_enum, default_value = "table")]
    output_format: OutputFormat,
    /// Let COPY replace its folder once the new files are ready
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    job: Job,
}

impl Query {
    pub(crate) fn run(mut self, out: &mut impl Write) -> Result<()> {
        let parameters = Self::parameters(&self.parameters)?;
        let statements = |text: &str| {
            let statements = Sql::new(text).overwrite(self.overwrite);
            parameters.iter().fold(statements, |statements, (name, value)| statements.param(*name, *value))
        };
        let mut print = |results: Vec<Rows>| {
            results.iter().try_for_each(|rows| match self.output_format {
                OutputFormat::Table => rows.write_table(&mut *out),
                OutputFormat::Csv => rows.write_csv(&mut *out),
                OutputFormat::Json => rows.write_json(&mut *out),
            })?;
            Ok(out.flush()?)
        };
        let text = match (self.query.as_deref(), &self.file) {
            // The submitter has read the statements, wherever they were.
            _ if howdah_protocol::yarn::scheduler_beside_driver().is_some() => read_script(Path::new("-"))?,
            (_, Some(file)) => read_script(file)?,
            (None, None) if io::stdin().is_terminal() && self.job.is_cluster_mode() => {
                return Err(Error::new(
                    "there is no prompt with --deploy-mode cluster; give the statements, or -f FILE",
                ));
            }
            (None, None) if io::stdin().is_terminal() => return prompt::run(&self.job, statements, print),
            (Some("-") | None, None) => read_script(Path::new("-"))?,
            (Some(text), None) => text.to_owned(),
        };
        self.job.driver_input.clone_from(&text);
        self.job.run(|context| print(context.sql(statements(&text))?))
    }

    fn parameters(given: &[String]) -> Result<Vec<(&str, &str)>> {
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let mut parameters = Vec::new();
        for parameter in given {
            // The text is not repeated: it may be a secret whose name was left out.
            let parts = parameter.split_once('=').filter(|(name, _)| is_name(name));
            let (name, value) =
                parts.ok_or_else(|| Error::new("--param takes NAME=VALUE, with a name of letters, digits and _"))?;
            if parameters.iter().any(|(known, _)| *known == name) {
                return Err(Error::new(format_args!("--param gives {name} twice")));
            }
            parameters.push((name, value));
        }
        Ok(parameters)
    }
}

/// The text of a file, the same whichever system's editor saved it.
fn read_script(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let (name, read) = match path.to_str() {
        Some("-") => ("standard input".to_owned(), io::stdin().read_to_end(&mut bytes)),
        _ => (path.display().to_string(), std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes))),
    };
    read.map_err(|error| Error::new(format_args!("cannot read {name}: {error}")))?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged || text.contains('\0') {
        return Err(Error::new(format_args!(
            "{name} is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8"
        )));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
