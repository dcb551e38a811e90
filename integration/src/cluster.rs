use crate::{Folder, Process, Run, secret, with_secret};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A scheduler and executors of one core each, as separate processes on loopback.
pub struct Cluster {
    /// The executors in the order they were added. The first is on 127.0.0.2, the next on 127.0.0.3, and so on.
    pub executors: Vec<Process>,
    /// The scheduler.
    pub scheduler: Process,
    /// The value for `--master`.
    pub master: String,
    program: PathBuf,
    disks: Folder,
}

impl Cluster {
    /// Starts `program`, which is the `howdah` program, as a scheduler, with these further arguments, and as `executors` executors.
    pub fn start(program: &Path, executors: usize, scheduler_args: &[&str]) -> Self {
        let bind = ["scheduler", "--bind", "127.0.0.1:0"];
        let mut scheduler = Process::start(with_secret(Command::new(program).args(bind).args(scheduler_args)));
        let master = scheduler.line_with("df://").split(' ').next_back().unwrap().to_owned();
        let mut cluster =
            Self { executors: Vec::new(), scheduler, master, program: program.into(), disks: Folder::new() };
        cluster.add_executors(executors);
        cluster
    }

    /// Starts more executors, and returns once they have joined.
    pub fn add_executors(&mut self, count: usize) {
        let first = self.executors.len();
        for index in first..first + count {
            let disk = format!("howdah.local.dir={}", self.disk(index));
            let args =
                ["executor", "--scheduler", &self.master, "--host", &Self::host(index), "--cores", "1", "-D", &disk];
            let mut executor = Command::new(&self.program);
            self.executors.push(Process::start(with_secret(executor.args(args).current_dir(self.disks.path("")))));
        }
        self.executors[first..].iter_mut().for_each(|executor| drop(executor.line_with("has joined")));
    }

    /// A `curl` that trusts the servers and shows them the secret.
    pub fn curl(&self) -> Command {
        let authority = with_secret(Command::new(&self.program).args(["scheduler", "--print-ca"])).succeeds();
        let header = self.disks.put("header", format!("Authorization: Bearer {}", secret()));
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--header", &format!("@{header}")]);
        curl.args(["--cacert", &self.disks.put("ca.pem", authority)]);
        curl
    }

    /// The process ids of the live children of the executor with this index: one for each application that it serves.
    pub fn children(&self, index: usize) -> Vec<u32> {
        crate::children_of(self.executors[index].id())
    }

    /// The host of the executor with this index.
    pub fn host(index: usize) -> String {
        format!("127.0.0.{}", index + 2)
    }

    /// The work folder of the executor with this index.
    pub fn disk(&self, index: usize) -> String {
        self.disks.path(&index.to_string())
    }
}
