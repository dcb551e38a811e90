//! `howdah doctor`: checks settings, storage and executors, and gives each failure its fix.

mod checklist;
mod executors;
mod hbase;
mod metastore;
mod queue;
mod storage;
mod tokens;

use crate::args::Job;
use crate::hbase::table_in;
use checklist::{Checklist, Problem};
use clap::Args;
use howdah::hadoop::FilePath;
use howdah::{Context, Result};
use std::io::Write;
use std::time::Duration;
use storage::{Check, Survey};

/// Makes each executor's check run there or fail, whatever the user's own settings say.
const PINNED: [(&str, &str); 5] = [
    ("howdah.locality.enabled", "true"),
    ("howdah.locality.wait.process", "24h"),
    ("howdah.speculation", "false"),
    ("howdah.task.maxFailures", "1"),
    ("howdah.ui.showConsoleProgress", "false"),
];
/// Folders that every process must be able to write.
const SHARED_FOLDERS: [&str; 2] = ["howdah.shuffle.dir", "howdah.checkpoint.dir"];

#[derive(Args)]
#[command(
    after_help = "Example:\n  howdah doctor hdfs:///logs --write s3a://bucket/results --master df://scheduler:50050"
)]
pub(crate) struct Doctor {
    /// Files, folders, buckets, globs or hbase:TABLE that jobs will read
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
    /// A folder that jobs will write. A hidden file is made there and removed
    #[arg(long, value_name = "FOLDER")]
    write: Vec<String>,
    /// How long each check may take
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    job: Job,
}

impl Doctor {
    pub(crate) fn run(&self, out: &mut dyn Write) -> Result<()> {
        let mut list = Checklist::new(out);
        list.heading("Settings")?;
        match self.context() {
            Ok(context) => {
                let examined = self.examine(&context, &mut list);
                examined.and(context.stop())?;
            }
            Err(error) => list.fail("settings", &Problem::new(error, "correct that setting, option or file"))?,
        }
        list.conclude()
    }

    fn context(&self) -> Result<Context> {
        // On YARN, no executor would start without a task.
        let builder = self.job.builder()?.set("howdah.dynamicAllocation.minExecutors", "1");
        // The user's other values are checked before any is overridden.
        builder.clone().set("howdah.ui.enabled", "false").build()?;
        let pinned = PINNED.iter().fold(builder, |builder, (key, value)| builder.set(*key, *value));
        let timeout = format!("{}ms", self.timeout.as_millis().max(1));
        pinned.set("howdah.executor.wait", &timeout).set("howdah.network.timeout", timeout).handle_signals().build()
    }

    fn examine(&self, context: &Context, list: &mut Checklist) -> Result<()> {
        let checks = self.checks(context, list)?;
        list.heading("Driver")?;
        let (mut survey, mut for_executors) = (Survey::default(), Vec::new());
        if checks.is_empty() {
            list.warn("no storage was checked", "name the paths that jobs read, and with --write those they write")?;
        }
        for check in checks {
            let examined =
                async { Result::<_>::Ok(survey.examine(&check, context.file_systems(), self.timeout).await) };
            let (narrowed, outcome) = context.block_on(examined)?;
            list.record(&check.to_string(), &outcome)?;
            // Every executor would repeat a failure of the driver.
            for_executors.extend(outcome.is_ok().then_some(narrowed));
        }
        metastore::examine(context, self.timeout, list)?;
        tokens::examine(context, self.timeout, list)?;
        if self.job.is_on_yarn() {
            // A driver in the cluster is in its queue already, and may have no right to ask about it.
            if !self.job.is_cluster_mode() && !queue::examine(context, self.timeout, list)? {
                return Ok(());
            }
            // Executors come to the DataNodes when a job needs them there.
            survey.datanodes.clear();
        }
        list.heading("Executors")?;
        executors::examine(context, &for_executors, &survey.datanodes, self.timeout, list)?;
        hbase::examine(
            context,
            &Vec::from_iter(self.paths.iter().filter_map(|path| table_in(path))),
            self.timeout,
            list,
        )
    }

    /// What the arguments and the settings say that jobs will use.
    fn checks(&self, context: &Context, list: &mut Checklist) -> Result<Vec<Check>> {
        let configuration = context.configuration();
        let source = ["HADOOP_CONF_DIR", "HADOOP_HOME"].into_iter().find_map(|name| {
            std::env::var(name).ok().filter(|dir| !dir.is_empty()).map(|dir| format!("site files from {name}={dir}"))
        });
        let source = source.unwrap_or_else(|| "no site files, since HADOOP_CONF_DIR is not set".into());
        list.pass(&format!("every howdah. setting is valid; {source}"))?;

        let setting = |key| configuration.get(key).filter(|value| !value.is_empty());
        let namenode = setting("fs.defaultFS").filter(|url| url.starts_with("hdfs:"));
        let written = self.write.iter().cloned().chain(SHARED_FOLDERS.into_iter().filter_map(setting));
        let parse = |text: String| FilePath::parse(&text, configuration);
        let namenode = namenode.into_iter().map(|url| parse(url).map(Check::NameNode));
        let reads =
            self.paths.iter().filter(|path| table_in(path).is_none()).map(|path| parse(path.clone()).map(Check::Read));
        let writes = written.map(|path| parse(path).map(Check::Write));
        let mut checks = Vec::new();
        for check in namenode.chain(reads).chain(writes) {
            match check {
                Ok(check) => checks.push(check),
                // The text is not repeated: it may be a URL that holds a secret.
                Err(error) => list.fail("a path", &Problem::new(error, "correct the path, or fs.defaultFS"))?,
            }
        }
        Ok(checks)
    }
}
