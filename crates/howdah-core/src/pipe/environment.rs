//! What a program is started with: its arguments, and the variables that Hadoop Streaming gives a script.

use crate::capture::Handle;
use crate::task::Task;
use howdah_hadoop::input::FileSplit;
use std::path::Path;
use tokio::process::Command;

/// Linux starts no program with a variable of over 128 KiB, and limits their sum.
const MAX_SETTING_BYTES: usize = 32 << 10;
/// A driver that runs its own tasks has these, where an executor's child does not.
const WITHHELD: [&str; 3] = ["HOWDAH_SECRET", "HOWDAH_SECRET_FILE", "HOWDAH_TLS_KEY"];

/// One run of a program, for one partition.
pub struct Invocation {
    /// The program, and then its arguments.
    pub words: Vec<String>,
    /// The variables that the job sets. They win over all others.
    pub variables: Vec<(String, String)>,
    /// The accumulator of [`super::Counters`].
    pub counters: Handle,
    /// The partition's index.
    pub partition: usize,
    /// Whether its records come through no shuffle.
    pub is_map: bool,
    /// The file range that they all come from, if there is just one.
    pub file: Option<FileSplit>,
}

impl Invocation {
    pub(super) fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    /// Gives `command` its arguments and variables, to run in `folder`.
    pub(super) fn apply(&self, command: &mut Command, folder: &Path, task: &Task) {
        let settings = task.file_systems().configuration().shareable_entries().into_iter();
        let fitting = settings.filter(|(_, value)| value.len() <= MAX_SETTING_BYTES && !value.contains('\0'));
        let as_name = |key: &str| key.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        command.args(self.words.iter().skip(1)).current_dir(folder).env("PWD", folder).env("TMPDIR", folder);
        for name in WITHHELD {
            command.env_remove(name);
        }
        command.envs(fitting.map(|(key, value)| (as_name(&key), value)));
        for (name, old_name, value) in self.facts(task) {
            command.env(name, &value).env(old_name, &value);
        }
        command.envs(self.variables.iter().cloned());
    }

    /// Each under Hadoop's name for it, and the one from before Hadoop 2.
    fn facts(&self, task: &Task) -> Vec<(&'static str, &'static str, String)> {
        let job = format!("{}_{:04}", task.stage().context, task.plan().stage);
        let task_id = format!("{job}_{}_{:06}", if self.is_map { 'm' } else { 'r' }, self.partition);
        let mut facts = vec![
            ("mapreduce_job_id", "mapred_job_id", format!("job_{job}")),
            ("mapreduce_task_id", "mapred_tip_id", format!("task_{task_id}")),
            ("mapreduce_task_attempt_id", "mapred_task_id", format!("attempt_{task_id}_{}", task.plan().attempt)),
            ("mapreduce_task_partition", "mapred_task_partition", self.partition.to_string()),
            ("mapreduce_task_ismap", "mapred_task_is_map", self.is_map.to_string()),
        ];
        if let Some(file) = &self.file {
            // Hadoop writes a local URL with one slash.
            let url = match file.path().scheme() {
                "file" => format!("file:{}", file.path().path()),
                _ => file.path().to_string(),
            };
            facts.extend([
                ("mapreduce_map_input_file", "map_input_file", url),
                ("mapreduce_map_input_start", "map_input_start", file.start().to_string()),
                ("mapreduce_map_input_length", "map_input_length", file.length().to_string()),
            ]);
        }
        facts
    }
}
