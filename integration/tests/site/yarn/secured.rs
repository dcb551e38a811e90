//! YARN and HDFS with Kerberos. A container has no ticket, and no keytab unless it runs the driver.

use super::job::{Job, assert_local, put_input};
use super::site::{Site, kill, processes_of};
use howdah_integration::{Folder, Run, assert_mentions, files_under, howdah, trials};
use std::process::Command;
use std::time::Duration;

trials![containers_have_only_tokens_which_are_replaced_as_they_expire, a_ticket_is_enough_in_both_modes];

const MODES: [&str; 2] = ["--deploy-mode=client", "--deploy-mode=cluster"];
/// Long enough for a busy machine to start a container.
const TOKEN_LIFE: Duration = Duration::from_secs(30);

fn secured(settings: &[&str]) -> (Site, String) {
    // Each node fetches a debug build, which the servers would take longer to encrypt than a token lives.
    let mut site = Site::with_kerberos(&[settings, &["dfs.data.transfer.protection=authentication"]].concat());
    site.fs(&["-mkdir", "-p", "/user/alice"]);
    site.fs(&["-chown", "alice", "/user/alice"]);
    let input = put_input(&mut site);
    (site, input)
}

/// Points a command at the site's KDC, and at the ticket cache `tickets`.
fn kerberize<'a>(command: &'a mut Command, site: &Site, tickets: &Folder) -> &'a mut Command {
    command.env("KRB5_CONFIG", site.folder.join("krb5.conf")).env("KRB5CCNAME", tickets.path("cache"))
}

fn containers_have_only_tokens_which_are_replaced_as_they_expire() {
    let life = TOKEN_LIFE.as_millis();
    let (site, input) = secured(&[
        &format!("dfs.namenode.delegation.token.max-lifetime={life}"),
        &format!("dfs.namenode.delegation.token.renew-interval={}", life / 2),
    ]);
    let (tickets, keytab) = (Folder::new(), site.folder.join("alice.keytab"));
    let start = |options: &[&str]| {
        Job::start(&site, &input, |job| kerberize(job, &site, &tickets).arg("--keytab").arg(&keytab).args(options))
    };
    let small = ["-Dhowdah.executor.memory=256m", "-Dhowdah.executor.memoryOverhead=768m", "-Dhowdah.executor.cores=1"];
    let mut jobs = MODES.map(|mode| {
        let mut job = start(&[&small[..], &[mode, "-Dhowdah.executor.instances=3"]].concat());
        job.executors(3);
        job
    });
    // Only one node has this file, so an executor on another needs a token to fetch it.
    let file = tickets.put("new", tickets.path(""));
    let mut late = start(&[&small[..], &["--files", &file, "-Dhowdah.executor.instances=1"]].concat());
    let key = std::fs::read(&keytab).unwrap();
    for (executor, _) in jobs.iter_mut().flat_map(|job| job.executors(3)) {
        let files = files_under(format!("/proc/{}/cwd/", processes_of(&executor)[0].0));
        let small = files.iter().filter(|file| file.metadata().is_ok_and(|found| found.len() < 1 << 20));
        let contents = Vec::from_iter(small.flat_map(|file| std::fs::read(file).unwrap_or_default()));
        assert!(!contents.is_empty() && !contents.windows(key.len()).any(|part| part == key));
    }
    late.executors(1);
    std::thread::sleep(TOKEN_LIFE + Duration::from_secs(1));

    for job in &mut jobs {
        assert_local(&job.finish());
    }
    // A node where containers fail twice is shunned.
    for count in 1..=2 {
        kill(&late.executors(count)[count - 1].0, "howdah yarn executor");
    }
    let executors = late.executors(3);
    assert!(executors.iter().any(|(_, host)| *host != executors[0].1), "{executors:?}");
    late.finish();
    assert_eq!(late.process.stderr().matches("warning: container_").count(), 2, "{}", late.process.stderr());
}

fn a_ticket_is_enough_in_both_modes() {
    let ((site, input), tickets) = (secured(&[]), Folder::new());
    let refusal = site.aim(kerberize(&mut howdah(&["count", &input]), &site, &tickets)).fails();
    assert_mentions(refusal, &["kinit"]);
    for mode in MODES {
        // Kerberos's library does what `kinit` would. Howdah knows nothing of that keytab.
        let mut job = Job::start(&site, &input, |job| {
            kerberize(job, &site, &tickets).env("KRB5_CLIENT_KTNAME", site.folder.join("alice.keytab")).arg(mode)
        });
        assert_local(&job.finish());
    }
}
