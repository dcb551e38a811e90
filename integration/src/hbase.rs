use crate::{eventually, service_variable, testbed};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{LazyLock, Mutex};

/// HBase's own client, which obeys the commands of `integration/services/hbase/Commands.java`.
pub struct JavaHBase(Mutex<(Child, BufReader<ChildStdout>)>);

impl JavaHBase {
    /// The one for the testbed's HBase. It ends with the tests.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<JavaHBase> = LazyLock::new(|| {
            service_variable("hbase", "HBASE_CONF_DIR");
            JavaHBase::start(testbed("hbase").arg("howdah.hbase.Commands"))
        });
        &SHARED
    }

    /// Starts a secured HBase, which writes its `conf/hbase-site.xml` in `folder`. It ends when this is dropped.
    pub fn secured(folder: &str) -> Self {
        Self::start(testbed("secured-hbase").arg(folder))
    }

    fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut answers = BufReader::new(process.stdout.take().unwrap());
        assert!((&mut answers).lines().any(|line| line.unwrap() == "ready"), "{command:?} did not start");
        Self(Mutex::new((process, answers)))
    }

    /// The lines that a command prints. It must succeed.
    #[track_caller]
    pub fn run(&self, verb: &str, table: &str, args: &[&str]) -> Vec<String> {
        let mut client = self.0.lock().unwrap();
        writeln!(client.0.stdin.as_mut().unwrap(), "{}", [&[verb, table], args].concat().join("\t")).unwrap();
        let mut lines = Vec::new();
        let is_last = |line: &String| line == "ok" || line.starts_with("failed: ");
        let last = (&mut client.1).lines().map(Result::unwrap).inspect(|line| lines.push(line.clone())).find(is_last);
        drop(client);
        assert_eq!(last.as_deref(), Some("ok"), "{verb} {table}");
        lines.pop();
        lines
    }

    /// The name of a new table with the families `a` and `b`. `args` are the keys where regions meet, and attributes.
    #[track_caller]
    pub fn create(&self, args: &[&str]) -> String {
        let table = format!("t{}", uuid::Uuid::new_v4().simple());
        self.run("create", &table, args);
        table
    }

    /// Puts cells that are written as `scan` prints them: row, family, qualifier, timestamp and value, with tabs.
    #[track_caller]
    pub fn put(&self, table: &str, cells: &[impl AsRef<str>]) {
        self.run("put", table, &Vec::from_iter(cells.iter().map(AsRef::as_ref)));
    }

    /// Crashes the testbed's region server on `host`, and waits until a new one, with no regions, has started there.
    pub fn kill_server(host: &str) {
        let request = Path::new(&service_variable("hbase", "HBASE_CONF_DIR")).with_file_name(format!("kill-{host}"));
        std::fs::write(&request, "").unwrap();
        eventually("the region server was replaced", || !request.exists());
    }
}

impl Drop for JavaHBase {
    fn drop(&mut self) {
        // Waiting closes its standard input first.
        _ = self.0.get_mut().map(|(process, _)| process.wait());
    }
}
