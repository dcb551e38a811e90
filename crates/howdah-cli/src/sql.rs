//! `howdah sql`.

use crate::args::Job;
use clap::{Args, ValueEnum};
use howdah::{Result, Sql};
use std::io::Write;

pub(crate) const EXAMPLES: &str = "\
Examples:
  howdah sql \"select status, count(*) from 'hdfs:///logs/*.csv' group by status\"
  howdah sql \"copy (select * from 'hdfs:///logs/*.csv') to 's3a://bucket/logs' partitioned by (day)\"
  howdah sql - < report.sql";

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
    /// Statements with semicolons between them, or - to read them from standard input
    query: String,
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
    pub(crate) fn run(self, out: &mut impl Write) -> Result<()> {
        let text = if self.query == "-" { std::io::read_to_string(std::io::stdin())? } else { self.query };
        self.job.run(|context| {
            context.sql(Sql::new(text).overwrite(self.overwrite))?.iter().try_for_each(|rows| {
                match self.output_format {
                    OutputFormat::Table => rows.write_table(&mut *out),
                    OutputFormat::Csv => rows.write_csv(&mut *out),
                    OutputFormat::Json => rows.write_json(&mut *out),
                }
            })
        })
    }
}
