//! `howdah scheduler` and `howdah executor` as they start by default, and their limits.

use howdah_integration::{
    Cluster, Folder, Process, Run, assert_mentions, eventually, howdah, howdah_program, with_secret,
};
use std::fs::{self, Permissions};
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

const SCHEDULER: [&str; 3] = ["scheduler", "--bind", "127.0.0.1:0"];

/// A command of a user who has named no secret.
fn at_home(home: &Folder, args: &[&str]) -> Command {
    let mut command = howdah(args);
    command.env_remove("HOWDAH_SECRET").env("HOME", home.path(""));
    command
}

fn master_of(scheduler: &mut Process) -> String {
    scheduler.line_with("df://").split(' ').next_back().unwrap().to_owned()
}

#[test]
fn one_users_processes_share_a_secret_that_no_one_else_has() {
    let (home, other_home, folder) = (Folder::new(), Folder::new(), Folder::new());
    let mut scheduler = Process::start(&mut at_home(&home, &SCHEDULER));
    let master = master_of(&mut scheduler);
    let executor = ["executor", "--scheduler", &master, "-D", &format!("howdah.local.dir={}", folder.path("work"))];
    let _executor = Process::start(&mut at_home(&home, &executor));
    let count = ["count", &folder.put("in.txt", "a\nb\n"), "--master", &master];
    assert_eq!(at_home(&home, &count).succeeds(), "2\n");
    let mode = |name| fs::metadata(home.path(name)).unwrap().mode() & 0o777;
    assert_eq!((mode(".howdah"), mode(".howdah/secret")), (0o700, 0o600));

    for stranger in [&count[..], &executor] {
        let refusal = at_home(&other_home, stranger).fails();
        assert_mentions(refusal, &["does not share the secret in", ".howdah/secret", "HOWDAH_SECRET_FILE"]);
    }
    let invited = at_home(&other_home, &count).env("HOWDAH_SECRET_FILE", home.path(".howdah/secret")).succeeds();
    assert_eq!(invited, "2\n");
    assert_mentions(howdah(&["scheduler", "--insecure"]).fails(), &["unexpected argument '--insecure'"]);
}

#[test]
fn processes_that_start_at_once_agree_on_the_secret() {
    let home = Folder::new();
    let print = || at_home(&home, &["scheduler", "--print-ca"]).succeeds();
    let authorities = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(print)).map(|it| it.join().unwrap()));
    assert_mentions(&authorities[0], &["BEGIN CERTIFICATE"]);
    assert!(authorities.iter().all(|authority| *authority == authorities[0]));
    assert_eq!(home.list(".howdah"), ["secret"]);
}

#[test]
fn a_default_secret_that_others_may_know_is_refused() {
    let home = Folder::new();
    let file = home.path(".howdah/secret");
    let refusal = || at_home(&home, &["scheduler", "--print-ca"]).fails();
    home.put(".howdah/secret", "");
    for mode in [0o644, 0o640, 0o602] {
        fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        assert_mentions(refusal(), &[&file, "other users have access", "chmod 600"]);
    }
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    assert_mentions(refusal(), &[&file, "one word of visible ASCII"]);

    // Only root can give a file away. Anyone else can point to one of root's.
    if std::os::unix::fs::chown(&file, Some(65533), None).is_err() {
        fs::remove_file(&file).unwrap();
        std::os::unix::fs::symlink("/bin/sh", &file).unwrap();
    }
    assert_mentions(refusal(), &[&file, "belongs to another user"]);

    fs::remove_file(&file).unwrap();
    Command::new("mkfifo").args(["-m", "600", &file]).succeeds();
    assert_mentions(refusal(), &[&file, "is not a file"]);
    let no_home = at_home(&home, &SCHEDULER).env("HOME", home.put("file", "")).fails();
    assert_mentions(no_home, &["cannot keep a secret in", "HOWDAH_SECRET_FILE"]);
}

#[test]
fn curl_gets_in_with_the_printed_authority_and_the_secret() {
    let cluster = Cluster::start(&howdah_program(), 0, &[]);
    let port = cluster.master.rsplit(':').next().unwrap();
    let by_any_name = format!("scheduler.example:{port}:127.0.0.1:{port}");
    for options in [&["--http2"][..], &["--http1.1"], &["--tls-max", "1.2"]] {
        assert_eq!(cluster.curl().args(options).arg(format!("https://127.0.0.1:{port}/healthz")).succeeds(), "ok");
    }
    let named = ["--connect-to", &by_any_name, &format!("https://scheduler.example:{port}/healthz")];
    assert_eq!(cluster.curl().args(named).succeeds(), "ok");
    let mut plain = Command::new("curl");
    plain.args(["--noproxy", "*", "--include", &format!("http://127.0.0.1:{port}/healthz")]);
    assert_mentions(plain.succeeds(), &["400 Bad Request", "use https://"]);
}

/// The public keys were worked out with Python's `hashlib` and `openssl pkey`. Prometheus keeps a copy of one.
#[test]
fn a_secret_always_gives_the_same_authority() {
    let folder = Folder::new();
    for (secret, key) in [
        ("correct-horse", "MCowBQYDK2VwAyEAJWQmg0JrLgNy6hTVJhR5MxIRL3XCdk427np9UeQvNUs="),
        ("0123456789abcdef0123456789abcdef", "MCowBQYDK2VwAyEA7o2WKjR6+vSvR8hLBeaw+vx0R3a1tNzewDW6wBojLmk="),
    ] {
        let pem = folder.put("ca.pem", howdah(&["scheduler", "--print-ca"]).env("HOWDAH_SECRET", secret).succeeds());
        assert_mentions(Command::new("openssl").args(["x509", "-noout", "-pubkey", "-in", &pem]).succeeds(), &[key]);
    }
}

#[test]
fn servers_with_256_open_files_outlast_more_connections_than_that() {
    let folder = Folder::new();
    let limited = |args: &[&str]| {
        let mut shell = Command::new("sh");
        shell.args(["-c", r#"ulimit -n 256 && exec "$0" "$@""#]).arg(howdah_program()).args(args);
        Process::start(with_secret(&mut shell).env_remove("RUST_LOG"))
    };
    let mut scheduler = limited(&SCHEDULER);
    let master = master_of(&mut scheduler);
    let port = std::net::TcpListener::bind("127.0.0.21:0").unwrap().local_addr().unwrap().port().to_string();
    let work = format!("-Dhowdah.local.dir={}", folder.path("work"));
    let mut executor = limited(&["executor", "--scheduler", &master, "--host", "127.0.0.21", "--port", &port, &work]);
    executor.line_with("has joined");

    let mut idle = Vec::new();
    for (server, address) in
        [(&mut scheduler, &master["df://".len()..]), (&mut executor, &format!("127.0.0.21:{port}"))]
    {
        idle.extend((0..300).map(|_| TcpStream::connect(address).unwrap()));
        server.line_with("have to wait");
        let open_files = || fs::read_dir(format!("/proc/{}/fd", server.id())).unwrap().count();
        eventually("the server has dropped the idle strangers", || open_files() < 200);
    }
    let (input, output) = (folder.put("in.txt", "a b a\n"), folder.path("out"));
    howdah(&["wordcount", &input, &output, "--partitions=1", "--master", &master]).succeeds();
    assert_mentions(String::from_utf8(folder.parts("out")).unwrap(), &["a\t2\n", "b\t1\n"]);
}
