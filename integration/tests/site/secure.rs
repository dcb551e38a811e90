//! Jobs on a cluster with Kerberos and a KMS, whose executors have no ticket, no keytab and no `krb5.conf`.

use howdah::hadoop::security::{Credentials, Token};
use howdah::hadoop::{Configuration, FilePath, FileSystems};
use howdah::{Context, TaskContext};
use howdah_integration::{
    Cluster, Folder, Run, assert_mentions, howdah, howdah_program, service_variable, testbed, trials, unique,
    with_secret, word_counts, words,
};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

trials![
    each_application_on_a_shared_cluster_acts_as_its_own_user,
    without_kerberos_too_tasks_write_as_the_drivers_user,
    a_running_task_outlives_its_first_tokens,
    doctor_shows_the_login_and_each_token,
];

/// As the first argument, makes this program the driver of one test.
pub(crate) const DRIVE: &str = "outlive-tokens";
const KINDS: [&str; 2] = ["HDFS_DELEGATION_TOKEN", "kms-dt"];

/// Points `command` at the site in the folder `site`, with no ticket.
fn on_site<'a>(command: &'a mut Command, site: &str) -> &'a mut Command {
    command
        .env("HADOOP_CONF_DIR", format!("{site}/conf"))
        .env("KRB5_CONFIG", format!("{site}/krb5.conf"))
        .env("KRB5CCNAME", "MEMORY:empty")
        .env("KRB5_CLIENT_KTNAME", format!("{site}/nobody.keytab"))
}

fn howdah_as(user: Option<&str>, args: &[&str]) -> Command {
    let (site, mut command) = (service_variable("secure", "HOWDAH_SECURE_SITE"), howdah(args));
    on_site(&mut command, &site).args(user.map(|user| format!("-Dhowdah.kerberos.keytab={site}/{user}.keytab")));
    command
}

fn each_application_on_a_shared_cluster_acts_as_its_own_user() {
    let (cluster, folder, text) = (Cluster::start(&howdah_program(), 2, &[]), Folder::new(), words(1, 20_000));
    let input = folder.put("in.txt", &text);
    let private = ["--master", &cluster.master, "-Dfs.permissions.umask-mode=077"];
    let (alices, bobs) = (unique("hdfs:///user/alice"), unique("hdfs:///user/bob"));
    howdah_as(Some("alice"), &["wordcount", &input, &alices]).args(private).succeeds();
    howdah_as(Some("alice"), &["wordcount", &input, &bobs, "-Dhowdah.proxy.user=bob"]).args(private).succeeds();

    for (user, own, others) in [("alice", &alices, &bobs), ("bob", &bobs, &alices)] {
        let counts = howdah_as(Some(user), &["cat", own]).args(private).succeeds();
        let mut counts = Vec::from_iter(counts.lines());
        counts.sort();
        assert_eq!(counts, word_counts(&text));
        assert_mentions(howdah_as(Some(user), &["cat", others]).args(private).fails(), &[&format!("user={user}")]);
    }
}

fn without_kerberos_too_tasks_write_as_the_drivers_user() {
    let (cluster, folder, home) = (Cluster::start(&howdah_program(), 1, &[]), Folder::new(), unique("hdfs://"));
    let (file, copy) = (folder.put("a.txt", "a\n"), format!("{home}/private/a.txt"));
    howdah(&["cp", &file, &format!("{home}/open.txt"), "-Dfs.permissions.umask-mode=000"]).succeeds();
    let mut as_alice = howdah(&["cp", &file, &copy, "--master", &cluster.master, "-Dfs.permissions.umask-mode=077"]);
    as_alice.env("HADOOP_USER_NAME", "alice").succeeds();
    assert_eq!(howdah(&["cat", &copy]).env("HADOOP_USER_NAME", "alice").succeeds(), "a\n");
    assert_mentions(howdah(&["cat", &copy]).env("HADOOP_USER_NAME", "bob").fails(), &["user=bob"]);
}

fn doctor_shows_the_login_and_each_token() {
    let doctor = ["doctor", "--write", "hdfs:///user/bob", "--master", "local-cluster[1,1]"];
    assert_mentions(
        howdah_as(Some("alice"), &doctor).arg("-Dhowdah.proxy.user=bob").succeeds(),
        &["alice@EXAMPLE.COM, acting for bob", "ok    token for hdfs://", "ok    token for the KMS", "passed 2 checks"],
    );
    let without_ticket = howdah_as(None, &["doctor"]).output().unwrap();
    assert!(!without_ticket.status.success());
    assert_mentions(String::from_utf8_lossy(&without_ticket.stdout), &["FAIL  Kerberos", "kinit"]);
}

fn a_running_task_outlives_its_first_tokens() {
    let (cluster, folder) = (Cluster::start(&howdah_program(), 1, &[]), Folder::new());
    let site = folder.path("site");
    let mut hdfs = testbed("minidfs")
        .args([&*site, "--kerberos", "--kms", "--datanodes=1"])
        .args([
            "dfs.namenode.delegation.token.renew-interval=12000",
            "dfs.namenode.delegation.token.max-lifetime=24000",
        ])
        .arg("hadoop.kms.authentication.delegation-token.renew-interval.sec=12")
        .arg("hadoop.kms.authentication.delegation-token.max-lifetime.sec=24")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    writeln!(hdfs.stdin.as_mut().unwrap(), "zone\t/zone\nfs\t-chown\talice\t/zone").unwrap();
    let answers = BufReader::new(hdfs.stdout.as_mut().unwrap()).lines().take(3).map(Result::unwrap);
    assert_eq!(Vec::from_iter(answers), ["ready", "ok ", "ok "]);

    let mut driver = Command::new(std::env::current_exe().unwrap());
    driver.args([DRIVE, "--master", &cluster.master]).current_dir(folder.path("")).env("RUST_LOG", "howdah=trace");
    let driver = on_site(with_secret(&mut driver), &site).output().unwrap();
    hdfs.wait().unwrap();
    let log = String::from_utf8_lossy(&[driver.stdout, driver.stderr].concat()).into_owned();
    assert!(driver.status.success(), "{log}");
    assert_mentions(
        &log,
        &["renewed the token for hdfs", "replaced the token for hdfs", "replaced the token for the KMS"],
    );

    let read = |name| std::fs::read_to_string(folder.path(name)).unwrap();
    let shown = [log, read("report.json"), cluster.scheduler.stderr(), cluster.executors[0].stderr()].concat();
    for text in read("tokens").lines() {
        let password = format!("{:?}", Token::from_url_string(text).unwrap().password);
        assert!(!shown.contains(text) && !shown.contains(password.trim_matches(['[', ']'])));
    }
}

pub(crate) fn drive() {
    let builder = Context::builder().report("report.json").set("howdah.task.maxFailures", "1");
    let context = builder.set("howdah.kerberos.keytab", "site/alice.keytab").init().unwrap();
    context.parallelize(["secret".to_owned()], 1).save_as_text_file("hdfs:///zone/text").unwrap();
    let last = context.range(0..1, 1).flat_map(|_| outlive_tokens()).collect().unwrap();
    std::fs::write("tokens", last.join("\n")).unwrap();

    let last = Vec::from_iter(last.iter().map(|text| Token::from_url_string(text).unwrap()));
    context.stop().unwrap();
    let after_the_end =
        tokio::runtime::Runtime::new().unwrap().block_on(read_anew(holding(context.configuration(), &last)));
    assert_mentions(after_the_end.unwrap_err(), &["expired or was cancelled"]);
}

/// In a task: reads until its first tokens are refused, and then once more. Returns the tokens that it has by then.
fn outlive_tokens() -> Vec<String> {
    let task = TaskContext::get().unwrap();
    let conf = task.file_systems().configuration();
    let tokens = || KINDS.map(|kind| conf.keyring().token_of_kind(kind).unwrap());
    let (first, mut have_expired) = (holding(conf, &tokens()), false);
    while !have_expired {
        std::thread::sleep(Duration::from_secs(1));
        have_expired = task.block_on(read_anew(first.clone())).is_err();
        task.block_on(read_anew(conf.clone())).unwrap();
    }
    tokens().map(|token| token.to_url_string()).into()
}

/// The same settings, with a keyring that has only `tokens`.
fn holding(settings: &Configuration, tokens: &[Token]) -> Configuration {
    let (mut conf, mut credentials) = (Configuration::default(), Credentials::default());
    settings.entries().iter().for_each(|(key, value)| conf.set(key, value).unwrap());
    tokens.iter().for_each(|token| credentials.add_token(&token.kind, token.clone()));
    conf.keyring().adopt(credentials);
    conf
}

/// Reads over new connections, since one that is open outlives the token that it began with.
async fn read_anew(conf: Configuration) -> howdah::hadoop::Result<()> {
    let (file, mut all) = (FilePath::parse("hdfs:///zone/text/part-00000", &conf)?, FileSystems::new(conf));
    howdah_hdfs::register(&mut all);
    assert_eq!(all.get(&file).await?.read_all(&file).await?, "secret\n");
    Ok(())
}
