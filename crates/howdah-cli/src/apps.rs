//! `howdah apps` and `howdah kill`.

use clap::Args;
use howdah::{Error, Result};
use howdah_core::blocking::block_on;
use howdah_protocol::limits::DEFAULT_TIMEOUT;
use howdah_protocol::net::{Access, Dialer, SchedulerLink, authority, scheduler_address};
use howdah_protocol::proto::{ApplicationId, ApplicationState, ApplicationStatus, Empty, ExecutorStatus};
use serde_json::{Value, json};
use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

const APPLICATION_COLUMNS: [&str; 7] = ["id", "state", "running_tasks", "waiting_tasks", "started", "user", "name"];
const EXECUTOR_COLUMNS: [&str; 6] = ["id", "state", "running_tasks", "cores", "address", "reason"];

#[derive(Args)]
struct Master {
    /// The cluster's scheduler
    #[arg(long, value_name = "df://HOST:PORT")]
    master: String,
}

#[derive(Args)]
pub(crate) struct Apps {
    #[command(flatten)]
    master: Master,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Args)]
pub(crate) struct Kill {
    /// Its id, as `howdah apps` shows it
    application: String,
    #[command(flatten)]
    master: Master,
}

impl Master {
    async fn connect(&self) -> howdah_protocol::Result<SchedulerLink> {
        let address = scheduler_address(&self.master)?;
        SchedulerLink::connect(&Dialer::new(&Access::from_env()?, DEFAULT_TIMEOUT)?, &address, "program").await
    }
}

impl Apps {
    pub(crate) fn run(&self, out: &mut dyn Write) -> Result<()> {
        let survey = async {
            let scheduler = self.master.connect().await?;
            scheduler.client().survey(Empty {}).await.map_err(|status| scheduler.lost(status))
        };
        let overview = block_on(survey).map_err(Error::new)?.into_inner();
        let applications: Vec<_> = overview.applications.iter().map(application).collect();
        let executors: Vec<_> = overview.executors.into_iter().map(executor).collect();
        if self.json {
            return Ok(writeln!(out, "{:#}", json!({ "applications": applications, "executors": executors }))?);
        }
        table("Applications", &APPLICATION_COLUMNS, &applications, out)?;
        writeln!(out)?;
        table("Executors", &EXECUTOR_COLUMNS, &executors, out)
    }
}

impl Kill {
    pub(crate) fn run(&self, out: &mut dyn Write) -> Result<()> {
        let kill = async {
            let (scheduler, id) = (self.master.connect().await?, self.application.clone());
            scheduler.client().kill(ApplicationId { id }).await.map_err(|status| scheduler.lost(status))
        };
        block_on(kill).map_err(Error::new)?;
        Ok(writeln!(out, "killed {}", self.application)?)
    }
}

fn application(status: &ApplicationStatus) -> Value {
    let state = match status.state() {
        ApplicationState::Uploading => "uploading",
        ApplicationState::Idle => "idle",
        ApplicationState::Waiting => "waiting",
        ApplicationState::Running => "running",
        ApplicationState::Finished => "finished",
        ApplicationState::Killed => "killed",
        ApplicationState::Lost => "lost",
    };
    let started = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(status.started_unix_millis));
    json!({
        "id": status.id,
        "name": status.name,
        "user": status.user,
        "state": state,
        "started": started.to_string(),
        "running_tasks": status.running_tasks,
        "waiting_tasks": status.waiting_tasks,
    })
}

fn executor(status: ExecutorStatus) -> Value {
    let executor = status.executor.unwrap_or_default();
    json!({
        "id": executor.id,
        "host": executor.host,
        "address": authority(&executor.host, executor.port),
        "cores": executor.cores,
        "state": if status.lost.is_some() { "lost" } else { "alive" },
        "reason": status.lost,
        "running_tasks": status.running_tasks,
    })
}

fn table(title: &str, columns: &[&str], records: &[Value], out: &mut dyn Write) -> Result<()> {
    if records.is_empty() {
        return Ok(writeln!(out, "{title}: none")?);
    }
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        // Names are other users' text, whose control characters must not reach the terminal.
        Value::String(text) => text.replace(char::is_control, "\u{fffd}"),
        other => other.to_string(),
    };
    let mut rows = vec![Vec::from_iter(columns.iter().map(|column| column.replace('_', " ").to_uppercase()))];
    rows.extend(records.iter().map(|record| columns.iter().map(|column| cell(&record[column])).collect()));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..columns.len()).map(width));
    writeln!(out, "{title}")?;
    for row in &rows {
        let line: String = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        writeln!(out, "{}", line.trim_end())?;
    }
    Ok(())
}
