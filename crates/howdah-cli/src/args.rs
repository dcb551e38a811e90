//! The command line.

use clap::{Args, Parser, Subcommand, ValueEnum};
use howdah::hadoop::codec::Codec;
use howdah::{Context, Output, Result};

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

const EXAMPLES: &str = "\
Examples:
  howdah wordcount README.md counts
  howdah wordcount hdfs:///words.txt s3a://bucket/counts --master 'local-cluster[3,1]'
  howdah cat 'hdfs:///logs/2026-*/*.gz' | head
  howdah count s3a://bucket/events --master df://scheduler:50050
  howdah sql -f daily.sql --master yarn -D howdah.yarn.queue=etl

Hadoop's settings come from HADOOP_CONF_DIR and -D; the AWS_* variables work too. RUST_LOG=howdah=info shows logs.";

/// Spark-style jobs on HDFS, S3 and local files, with no JVM.
#[derive(Parser)]
#[command(name = "howdah", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Make the crate of a new job: a word count to start from, with its test
    New(crate::new::Args),
    /// Count words, which end at ASCII whitespace, into lines of "word<TAB>count"
    #[command(
        after_help = "Example:\n  howdah wordcount hdfs:///books s3a://bucket/counts --partitions 8 --codec gzip"
    )]
    Wordcount(Rewrite),
    /// Sort lines in byte order across part-00000, part-00001, ...
    #[command(after_help = "Example:\n  howdah sort 'logs/*.gz' sorted -D howdah.executor.memory=2g")]
    Sort(Rewrite),
    /// Count records, or the rows of hbase:TABLE
    #[command(
        after_help = "Examples:\n  howdah count hdfs:///events --format sequence --json\n  howdah count hbase:visits"
    )]
    Count(Summary),
    /// Print each record and a line feed, in order
    #[command(after_help = "Example:\n  howdah cat 's3a://bucket/logs/{2025,2026}-*' | head")]
    Cat(Print),
    /// List the input splits, or the regions of hbase:TABLE, and the hosts that hold them
    #[command(after_help = "Example:\n  howdah splits hdfs:///words.txt --json")]
    Splits(Summary),
    /// Run Spark's SQL on files, Hive's tables, HBase and databases
    #[command(after_help = crate::sql::EXAMPLES)]
    Sql(crate::sql::Query),
    /// Check settings, storage and credentials, from here and from every executor
    Doctor(crate::doctor::Doctor),
    /// List files and folders on HDFS, S3 or local disk, with their sizes and times
    Ls(crate::ls::Args),
    /// Copy or mirror files between HDFS, S3 and local disk
    Cp(crate::cp::Args),
    /// Restore the outputs of killed programs, and remove their staged and shuffle files
    #[command(
        after_help = "Examples:\n  howdah sweep hdfs:///warehouse\n  howdah sweep --older-than 1h -D howdah.shuffle.dir=s3a://bucket/shuffle"
    )]
    Sweep(Sweep),
    /// Place the tasks of any number of programs
    #[command(after_help = crate::servers::help("howdah scheduler --bind 0.0.0.0:50050"))]
    Scheduler(crate::servers::SchedulerArgs),
    /// Run the tasks of any program that a driver hands to the cluster
    #[command(after_help = crate::servers::help("howdah executor --scheduler df://scheduler:50050 --host worker1 --cores 8"))]
    Executor(crate::servers::ExecutorArgs),
    /// List a cluster's applications and executors
    #[command(after_help = crate::servers::help("howdah apps --master df://scheduler:50050 --json"))]
    Apps(crate::apps::Apps),
    /// End an application, and remove its processes and files from the executors
    #[command(after_help = crate::servers::help("howdah kill app-4f2a... --master df://scheduler:50050"))]
    Kill(crate::apps::Kill),
    /// The processes of an application on YARN, which `--master yarn` starts
    #[command(subcommand, hide = true)]
    Yarn(crate::yarn::Role),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(howdah completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the man page of all these commands
    #[command(after_help = "Example:\n  howdah man | man -l -")]
    Man,
}

#[derive(Args)]
#[command(next_help_heading = "Job")]
pub(crate) struct Job {
    /// Where tasks run: 'local[N]', 'local-cluster[E,C]', df://HOST:PORT or yarn [default: here, on every core]
    #[arg(long)]
    master: Option<String>,
    /// On YARN, whether the driver stays here or runs in the cluster [default: client]
    #[arg(long, value_name = "MODE", value_parser = ["client", "cluster"])]
    deploy_mode: Option<String>,
    /// Log in from this Kerberos keytab, and so outlive any ticket or token
    #[arg(long, value_name = "FILE")]
    keytab: Option<String>,
    /// Whose key in the keytab to use
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
    /// Act for this user, if the site lets you
    #[arg(long, value_name = "NAME")]
    proxy_user: Option<String>,
    /// A Hadoop or howdah. setting
    #[arg(short = 'D', value_name = "KEY=VALUE")]
    settings: Vec<String>,
    /// Write every stage and attempt to this file: JSON, or the job page if it ends in .html
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Local files to send to every executor
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    files: Vec<PathBuf>,
    /// What a driver in the cluster reads on standard input.
    #[arg(skip)]
    pub(crate) driver_input: String,
}

impl Job {
    pub(crate) fn run(&self, job: impl FnOnce(&Context) -> Result<()>) -> Result<()> {
        let context = self.builder()?.handle_signals().build()?;
        match job(&context) {
            Ok(()) => context.stop(),
            Err(error) => {
                let _ = context.stop_as_failed(&error);
                Err(error)
            }
        }
    }

    pub(crate) fn is_on_yarn(&self) -> bool {
        self.master.as_deref().is_some_and(|master| master.trim() == "yarn")
    }

    pub(crate) fn is_cluster_mode(&self) -> bool {
        self.deploy_mode.as_deref() == Some("cluster")
    }

    /// For a job that prints as it runs. What goes to a terminal, or through a pipe to one, would tear progress bars.
    pub(crate) fn printing(mut self) -> Self {
        if !std::fs::metadata("/dev/stdout").is_ok_and(|stdout| stdout.is_file()) {
            self.settings.insert(0, "howdah.ui.showConsoleProgress=false".into());
        }
        self
    }

    pub(crate) fn builder(&self) -> Result<howdah::Builder> {
        let mut builder = Context::builder().howdah_program(std::env::current_exe()?);
        builder = self.files.iter().fold(builder, |builder, file| builder.file(file));
        builder = self.master.iter().fold(builder, |builder, master| builder.master(master));
        builder = self.report.iter().fold(builder, |builder, report| builder.report(report));
        builder = self.deploy_mode.iter().fold(builder, |builder, mode| builder.deploy_mode(mode));
        builder = builder.driver_input(self.driver_input.clone());
        for (key, value) in [
            ("howdah.kerberos.keytab", &self.keytab),
            ("howdah.kerberos.principal", &self.principal),
            ("howdah.proxy.user", &self.proxy_user),
        ] {
            builder = value.iter().fold(builder, |builder, value| builder.set(key, value));
        }
        crate::settings::define(builder, &self.settings)
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    /// Lines, decompressed as the file's suffix says
    Text,
    /// SequenceFiles, as key<TAB>value
    Sequence,
}

#[derive(Args)]
pub(crate) struct Input {
    /// Files, folders and globs, with commas between: hdfs://, s3a://, file:// or local
    #[arg(value_name = "INPUT")]
    pub(crate) paths: String,
    /// What the files hold
    #[arg(long, value_enum, default_value = "text")]
    pub(crate) format: Format,
    /// Cut the input into about this many splits or more [default: 2, or 1 on one core]
    #[arg(long, value_name = "N")]
    min_partitions: Option<NonZeroUsize>,
}

impl Input {
    pub(crate) fn min_partitions(&self, context: &Context) -> usize {
        self.min_partitions.map_or_else(|| context.default_min_partitions(), NonZeroUsize::get)
    }
}

#[derive(Args)]
pub(crate) struct Rewrite {
    #[command(flatten)]
    pub(crate) input: Input,
    /// The folder to write
    output: String,
    /// How many part files to write [default: one for each input split]
    #[arg(long, value_name = "N")]
    pub(crate) partitions: Option<NonZeroUsize>,
    /// Replace OUTPUT once the new files are ready
    #[arg(long)]
    overwrite: bool,
    /// Compress with gzip, deflate, bzip2, zstd, snappy or lz4
    #[arg(long)]
    codec: Option<Codec>,
    #[command(flatten)]
    pub(crate) job: Job,
}

impl Rewrite {
    pub(crate) fn output(&self) -> Output {
        Output::new(&self.output).overwrite(self.overwrite).codec(self.codec)
    }
}

#[derive(Args)]
pub(crate) struct Summary {
    #[command(flatten)]
    pub(crate) input: Input,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) job: Job,
}

#[derive(Args)]
pub(crate) struct Print {
    #[command(flatten)]
    pub(crate) input: Input,
    #[command(flatten)]
    pub(crate) job: Job,
}

#[derive(Args)]
pub(crate) struct Sweep {
    /// An output, or a folder to search for outputs [default: those that you began on this machine]
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<String>,
    /// How long a program must have been silent. A running one gives a sign every minute
    #[arg(long, value_name = "AGE", default_value = "1h", value_parser = humantime::parse_duration)]
    pub(crate) older_than: Duration,
    #[command(flatten)]
    pub(crate) job: Job,
}
