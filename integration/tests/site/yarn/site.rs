//! A YARN for a test: the testbed's, or one of its own that it can harm.

use howdah_hadoop::Configuration;
use howdah_integration::{Folder, eventually, hadoop, service_variable, testbed};
use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Tests take turns, since each counts on the cluster's room and on the machine's cores.
static TURN: Mutex<()> = Mutex::new(());

pub(super) struct Site {
    yarn: Option<Server>,
    hdfs: Option<Server>,
    /// Has `conf`, and with Kerberos `krb5.conf` and the keytabs.
    pub(super) folder: PathBuf,
    scratch: Folder,
    _turn: MutexGuard<'static, ()>,
}

impl Site {
    pub(super) fn shared() -> Self {
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let conf = PathBuf::from(service_variable("yarn", "HADOOP_CONF_DIR"));
        assert!(conf.join("yarn-site.xml").exists(), "run: eval \"$(scripts/testbed up --with yarn)\"");
        Self { yarn: None, hdfs: None, folder: conf.parent().unwrap().into(), scratch: Folder::new(), _turn: turn }
    }

    /// Two ResourceManagers, beside the testbed's HDFS. Its nodes limit virtual memory too, as Hadoop's do by default.
    pub(super) fn with_failover() -> Self {
        let mut site = Self::shared();
        for name in ["core-site.xml", "hdfs-site.xml"] {
            site.scratch.put(&format!("dfs/conf/{name}"), std::fs::read(site.folder.join("conf").join(name)).unwrap());
        }
        site.folder = site.scratch.path("dfs").into();
        site.start_yarn(&["--ha", "yarn.nodemanager.vmem-check-enabled=true"]);
        site
    }

    /// HDFS and YARN with Kerberos, and these settings of HDFS.
    pub(super) fn with_kerberos(settings: &[&str]) -> Self {
        let mut site = Self::shared();
        site.folder = site.scratch.path("dfs").into();
        site.hdfs = Some(Server::start(testbed("minidfs").arg(&site.folder).arg("--kerberos").args(settings)));
        site.start_yarn(&[]);
        site
    }

    fn start_yarn(&mut self, options: &[&str]) {
        self.yarn =
            Some(Server::start(testbed("miniyarn").arg(self.scratch.path("yarn")).arg(&self.folder).args(options)));
    }

    /// Has its own YARN obey a command.
    pub(super) fn tell(&mut self, words: &[&str]) -> String {
        self.yarn.as_mut().expect("the testbed's YARN takes no commands").run(words)
    }

    /// Runs Hadoop's shell as the superuser.
    pub(super) fn fs(&mut self, args: &[&str]) {
        let words = [&["fs"], args].concat();
        match &mut self.hdfs {
            Some(hdfs) => hdfs.run(&words),
            None => hadoop(&words),
        };
    }

    /// Points a Howdah program at it.
    pub(super) fn aim<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.args(["--master", "yarn"]).env("HADOOP_CONF_DIR", self.folder.join("conf"))
    }

    /// What the web service of the only ResourceManager says of an application.
    pub(super) fn application(&self, id: &str) -> Value {
        let mut conf = Configuration::default();
        conf.add_site_file(&self.folder.join("conf/yarn-site.xml")).unwrap();
        let address = conf.get("yarn.resourcemanager.webapp.address").unwrap();
        serde_json::from_str::<Value>(&get(&format!("http://{address}/ws/v1/cluster/apps/{id}"))).unwrap()["app"].take()
    }

    /// Waits until the application and all of its processes have ended, and returns its final status.
    pub(super) fn final_status(&self, id: &str) -> String {
        eventually("its processes ended", || processes_of(id).is_empty());
        eventually("it ended", || self.application(id)["finishedTime"] != 0);
        self.application(id)["finalStatus"].as_str().unwrap().into()
    }
}

/// The body of a page on this machine.
pub(super) fn get(url: &str) -> String {
    let (address, path) = url.strip_prefix("http://").and_then(|rest| rest.split_once('/')).unwrap();
    let (mut connection, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    write!(connection, "GET /{path} HTTP/1.0\r\nHost: {address}\r\nAccept: application/json\r\n\r\n").unwrap();
    connection.read_to_string(&mut answer).unwrap();
    answer.split_once("\r\n\r\n").unwrap().1.into()
}

/// The first application that a program's standard error names.
#[track_caller]
pub(super) fn application_in(stderr: &str) -> String {
    let id = stderr.split([' ', ',']).find(|word| word.starts_with("application_"));
    id.unwrap_or_else(|| panic!("no application in: {stderr}")).into()
}

/// The processes that work in the folder of an application, or of a container, with their command lines.
pub(super) fn processes_of(id: &str) -> Vec<(i32, String)> {
    let describe = |process: &Path| {
        std::fs::read_link(process.join("cwd")).ok()?.iter().find(|folder| *folder == id)?;
        let command = String::from_utf8_lossy(&std::fs::read(process.join("cmdline")).ok()?).replace('\0', " ");
        Some((process.file_name()?.to_str()?.parse().ok()?, command))
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| describe(&entry.path())).collect()
}

/// Sends SIGKILL to the one process of an application or container whose command line has `words`.
pub(super) fn kill(id: &str, words: &str) {
    let found = Vec::from_iter(processes_of(id).into_iter().filter(|(_, command)| command.contains(words)));
    assert_eq!(found.len(), 1, "{found:?}");
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(found[0].0, libc::SIGKILL) };
}

/// A MiniDFS or a MiniYARN, which ends when its standard input closes.
struct Server {
    process: Child,
    answers: BufReader<ChildStdout>,
    log: Folder,
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let log = Folder::new();
        let stderr = std::fs::File::create(log.path("stderr")).unwrap();
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr).spawn().unwrap();
        let mut server = Self { answers: BufReader::new(process.stdout.take().unwrap()), process, log };
        server.answer("ready");
        server
    }

    fn run(&mut self, words: &[&str]) -> String {
        writeln!(self.process.stdin.as_mut().unwrap(), "{}", words.join("\t")).unwrap();
        self.answer("ok ")
    }

    fn answer(&mut self, start: &str) -> String {
        let mut lines =
            (&mut self.answers).lines().map_while(Result::ok).take_while(|line| !line.starts_with("error "));
        let answer = lines.find_map(|line| line.strip_prefix(start).map(str::to_owned));
        answer.unwrap_or_else(|| {
            panic!("the server failed: {}", std::fs::read_to_string(self.log.path("stderr")).unwrap())
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}
