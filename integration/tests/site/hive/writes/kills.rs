//! `howdah sql`, killed at each request that its commit makes to the store or the metastore, and run again.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use howdah::Sql;
use howdah_integration::{Process, howdah, s3_endpoint, service_variable, unique};

use super::Database;

howdah_integration::trials!(
    the_daily_job_killed_at_each_step_on_hdfs_leaves_one_copy,
    the_daily_job_killed_at_each_step_on_s3_leaves_one_copy,
    an_append_or_a_new_table_killed_at_each_step_leaves_one_copy,
);

/// A dead job is outwaited for seconds, so this many steps are tried at a time.
const AT_ONCE: usize = 12;

/// Kills a process at one of the requests that pass through its relays.
#[derive(Default)]
struct Trap {
    process: Option<u32>,
    requests_to_pass: usize,
    is_committing: bool,
    has_killed: bool,
}

impl Trap {
    fn see(&mut self, request: &[u8]) {
        let text = String::from_utf8_lossy(request);
        self.is_committing |= self.process.is_some()
            && (text.contains("/ready") || text.starts_with("PUT") && text.contains("claim.json"));
        if self.is_committing
            && self.requests_to_pass == 0
            && let Some(process) = self.process.take()
        {
            // SAFETY: `kill` touches no memory, and the id is that of our own child, which is reaped only once it is cleared.
            self.has_killed = unsafe { libc::kill(process as i32, libc::SIGKILL) } == 0;
        }
        self.requests_to_pass = self.requests_to_pass.saturating_sub(self.is_committing.into());
    }
}

/// Returns the address of a relay to `target`. The request that springs the trap still gets through.
fn relay(target: String, trap: &Arc<Mutex<Trap>>) -> String {
    let (listener, trap) = (TcpListener::bind("127.0.0.1:0").unwrap(), trap.clone());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, trap) = (TcpStream::connect(&target).unwrap(), trap.clone());
            let answers = (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || pump(client, server, |request| trap.lock().unwrap().see(request)));
            thread::spawn(move || pump(answers.0, answers.1, |_| {}));
        }
    });
    address
}

fn pump(mut from: TcpStream, mut to: TcpStream, see: impl Fn(&[u8])) {
    let (mut buffer, _) = (vec![0; 64 << 10], to.set_nodelay(true));
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        see(&buffer[..length]);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

fn metastore_address() -> String {
    let site = std::fs::read_to_string(service_variable("hive", "HIVE_CONF_DIR") + "/hive-site.xml").unwrap();
    site.split("thrift://").nth(1).unwrap().split('<').next().unwrap().to_owned()
}

/// What a statement does to the table `daily`.
#[derive(Clone, Copy)]
struct Job {
    is_on_s3: bool,
    before: &'static str,
    statement: &'static str,
    /// The rows before and after. None stands for no table to read.
    old: Option<&'static [&'static str]>,
    new: &'static [&'static str],
}

/// One table, and the relays through which the job that is killed reaches it.
struct Stand {
    database: Database,
    trap: Arc<Mutex<Trap>>,
    settings: [String; 2],
}

impl Stand {
    fn new(job: Job) -> Self {
        let (trap, context) = (Arc::default(), howdah::Context::local(1));
        let namenode = context.configuration().get("fs.defaultFS").unwrap().replace("hdfs://", "");
        let folder =
            unique(&if job.is_on_s3 { "s3a://test".into() } else { format!("hdfs://{}", relay(namenode, &trap)) });
        let settings = [
            format!("hive.metastore.uris=thrift://{}", relay(metastore_address(), &trap)),
            format!("fs.s3a.endpoint=http://{}", relay(s3_endpoint(), &trap)),
        ];
        let mut database = Database::of(context, folder);
        database.run(
            "create table orders partitioned by (day) as from values ('no', 1, '2026-12-01'), ('no', 2, '2026-12-01'),
             ('se', 4, '2026-12-01'), ('se', 8, '2026-12-02') as t(country, total, day)",
        );
        Self { database, trap, settings }
    }

    /// Returns whether the job got as far as `step`.
    fn kill_at(&mut self, job: Job, step: usize) -> bool {
        let Self { database, trap, settings } = self;
        database.run(format!("drop table if exists daily; {}", job.before));
        let statement = format!("use {}; {}", database.name, job.statement);
        let arguments = ["sql", "--param", "day=2026-12-01", "-D", &settings[0], "-D", &settings[1], &statement];
        let mut process = Process::start(&mut howdah(&arguments));
        *trap.lock().unwrap() = Trap { process: Some(process.id()), requests_to_pass: step, ..Trap::default() };
        howdah_integration::eventually("the job ended", || !howdah_integration::is_alive(process.id()));
        let has_killed = std::mem::take(&mut *trap.lock().unwrap()).has_killed;
        assert!(process.wait().success() || has_killed, "{}", process.stderr());

        // Every other time, it is the second run that meets what the first has left.
        let is_repeatable = job.statement.starts_with("insert overwrite");
        let mut is_done = false;
        if !is_repeatable || step.is_multiple_of(2) {
            let seen =
                (job.old.is_some() || database.session.run("table daily").is_ok()).then(|| database.run("table daily"));
            is_done = seen.as_ref().is_some_and(|seen| seen == job.new);
            assert!(
                is_done || seen.as_ref().zip(job.old).map_or(seen.is_none(), |(seen, old)| seen == old),
                "{seen:?} at {step}"
            );
        }
        if (is_repeatable || !is_done)
            && let Err(error) = database.session.run(Sql::new(job.statement).param("day", "2026-12-01"))
        {
            // The metastore may carry out the dead job's last request after the table was looked for.
            assert!(job.old.is_none() && error.to_string().contains("already exists"), "{error} at {step}");
        }
        assert_eq!(database.run("table daily"), job.new, "at {step}");
        let by_path = database.run(format!("select count(*) from '{}/daily'", database.folder));
        assert_eq!(by_path, [job.new.len().to_string()], "at {step}");
        has_killed
    }
}

fn kill_at_each_step(job: Job) {
    let last_kill = |first: usize| {
        let mut stand = Stand::new(job);
        (first..).step_by(AT_ONCE).take_while(|step| stand.kill_at(job, *step)).last()
    };
    let last = thread::scope(|scope| {
        let threads = Vec::from_iter((0..AT_ONCE).map(|first| scope.spawn(move || last_kill(first))));
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).max()
    });
    assert!(last >= Some(15), "the commit has more steps than {last:?}");
}

const DAILY: Job = Job {
    is_on_s3: false,
    before: "create table daily (country string, total bigint) partitioned by (day string) stored as parquet;
             insert into daily values ('old', 0, '2026-12-01'), ('kept', 0, '2026-11-30')",
    statement: "insert overwrite table daily partition (day = :day)
                select country, sum(total) from orders where day = :day group by country",
    old: Some(&["kept,0,2026-11-30", "old,0,2026-12-01"]),
    new: &["kept,0,2026-11-30", "no,3,2026-12-01", "se,4,2026-12-01"],
};

fn the_daily_job_killed_at_each_step_on_hdfs_leaves_one_copy() {
    kill_at_each_step(DAILY);
}

fn the_daily_job_killed_at_each_step_on_s3_leaves_one_copy() {
    kill_at_each_step(Job { is_on_s3: true, ..DAILY });
}

fn an_append_or_a_new_table_killed_at_each_step_leaves_one_copy() {
    kill_at_each_step(Job {
        statement: "insert into daily select 'new', sum(total), day from orders group by day",
        new: &["kept,0,2026-11-30", "new,7,2026-12-01", "new,8,2026-12-02", "old,0,2026-12-01"],
        ..DAILY
    });
    kill_at_each_step(Job {
        is_on_s3: false,
        before: "",
        statement: "create table daily partitioned by (day) as select sum(total) as total, day from orders group by day",
        old: None,
        new: &["7,2026-12-01", "8,2026-12-02"],
    });
}
