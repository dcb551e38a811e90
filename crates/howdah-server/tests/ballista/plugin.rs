//! The two examples: Ballista's own servers with the plugin, and its own client with our connectors.

#[path = "../../../howdah-ballista/examples/own_cluster.rs"]
#[expect(dead_code, reason = "its main is for users")]
pub(crate) mod own_cluster;
#[path = "../../../howdah-ballista/examples/stock_client.rs"]
#[expect(dead_code, reason = "its main is for users")]
mod stock_client;

use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use howdah_hadoop::{Configuration, FilePath};
use howdah_integration::{Cluster, Folder, Process, Run, files_under, howdah, howdah_program, unique, with_secret};
use serde_json::Value;

use crate::harness::{http, member, until};

/// Holds the arguments of a process that plays the first example, with spaces between.
pub(crate) const OWN_CLUSTER: &str = "HOWDAH_TEST_OWN_CLUSTER";

const QUERY: &str = "select n % 2 as odd, sum(n) as total from t group by 1 order by 1";
const ANSWER: &str = "\
+-----+------------+
| odd | total      |
+-----+------------+
| 0   | 2500050000 |
| 1   | 2500000000 |
+-----+------------+";

/// A Parquet file of several blocks, each on one DataNode.
fn table() -> String {
    let table = unique("hdfs://");
    let copy = format!(
        "copy (select value as n, repeat('x', 40) || value as text from generate_series(1, 100000)) to '{table}' \
         options (compression uncompressed, max_row_group_size 10000)"
    );
    howdah(&["sql", &copy, "-D", "dfs.blocksize=1048576", "-D", "dfs.replication=1"]).succeeds();
    table + "/"
}

async fn rest(master: &str, path: &str) -> Value {
    let response = http().get(format!("{master}/api/{path}")).send().await.unwrap();
    serde_json::from_str(&response.text().await.unwrap()).unwrap()
}

pub(crate) async fn a_stock_client_queries_hdfs_through_howdah_scheduler() {
    let cluster = Cluster::start(&howdah_program(), 2, &[]);
    assert_eq!(stock_client::query(&cluster.master, Some(member()), &table(), QUERY).await.unwrap(), ANSWER);
}

/// The first example's scheduler and three executors, each with a disk of its own.
/// Returns them, with Ballista's address and the one for programs.
async fn own_cluster(settings: &str, disks: &Folder) -> (Vec<Process>, String, String) {
    let start = |args: String, disk: &str| {
        std::fs::create_dir(disks.path(disk)).unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.env(OWN_CLUSTER, format!("{args} {settings}")).env("TMPDIR", disks.path(disk));
        Process::start(with_secret(&mut command))
    };
    let mut servers = vec![start("scheduler 127.0.0.1:0 127.0.0.1:0".into(), "scheduler")];
    let line = servers[0].line_with("df://");
    let [ballista, programs] =
        ["http://", "df://"].map(|scheme| line.split(' ').find_map(|word| word.strip_prefix(scheme)).unwrap());
    servers.extend(
        [0, 1, 2].map(Cluster::host).map(|host| start(format!("executor {ballista} {programs} {host}"), &host)),
    );
    let master = format!("http://{ballista}");
    while rest(&master, "executors").await.as_array().unwrap().len() < 3 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    (servers, master, format!("df://{programs}"))
}

pub(crate) async fn stock_servers_run_a_light_word_count() {
    let (folder, disks) = (Folder::new(), Folder::new());
    let (_servers, _, master) = own_cluster("", &disks).await;
    until(|| howdah(&["apps", "--master", &master]).succeeds().matches("alive").count() == 3).await;
    (0..6).for_each(|file| drop(folder.put(&format!("in/{file}"), "to be or not to be\nbe\n")));
    let mut job = Command::new(howdah_program().with_file_name("examples").join("word_count"));
    job.args(["in", "out"].map(|name| format!("file://{}", folder.path(name))));
    job.args(["--master", &master, "--report", &folder.path("report.json")]);
    assert_eq!(with_secret(&mut job).succeeds(), "be\t18\nto\t12\nnot\t6\n");
    let report = howdah_integration::Report::read(&folder.path("report.json"));
    assert!(report.attempts().all(|attempt| attempt.status == "succeeded"), "{report:?}");
    assert_eq!(std::collections::BTreeSet::from_iter(report.attempts().map(|attempt| &attempt.host)).len(), 3);
    until(|| files_under(disks.path("")).iter().all(|file| file.to_str().unwrap().contains("howdah-artifacts"))).await;
    let refusal = howdah(&["apps", "--master", &master]).env("HOWDAH_SECRET", "f".repeat(32)).fails();
    assert!(refusal.contains("does not share the secret"), "{refusal}");
}

pub(crate) async fn stock_servers_scan_beside_blocks_and_shuffle_in_shared_storage() {
    let (table, shuffle, disks) = (table(), Folder::new(), Folder::new());
    let settings = format!("howdah.locality.wait=60s howdah.shuffle.dir=file://{}", shuffle.path(""));
    let (_servers, master, _) = own_cluster(&settings, &disks).await;
    let hosts = [0, 1, 2].map(Cluster::host);

    // The results of a job with no shuffle stay on the disks of the executors that scanned.
    let rows = stock_client::query(&master, None, &table, "select n from t where n % 5000 = 0").await.unwrap();
    assert_eq!(rows.lines().count(), 20 + 4);
    for folder in hosts.iter().flat_map(|host| std::fs::read_dir(disks.path(host)).unwrap()) {
        assert_eq!(folder.unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    }
    let file_systems = howdah_ballista::file_systems(Configuration::load().unwrap());
    let file = FilePath::parse(&format!("{table}part-00000.parquet"), file_systems.configuration()).unwrap();
    let blocks = file_systems.get(&file).await.unwrap().status(&file).await.unwrap().unwrap().blocks;
    assert!(blocks.len() > 4);
    for (partition, block) in blocks.iter().enumerate().take(4) {
        let is_its_result = |file: &std::path::PathBuf| file.parent().unwrap().ends_with(partition.to_string());
        assert!(files_under(disks.path(&block.hosts[0].name)).iter().any(is_its_result), "partition {partition}");
    }

    let all_removed = || until(|| files_under(shuffle.path("")).is_empty());
    all_removed().await;
    let job_folder_mode = async {
        until(|| !files_under(shuffle.path("")).is_empty()).await;
        let job = std::fs::read_dir(shuffle.path("howdah-ballista")).unwrap().next().unwrap().unwrap();
        job.metadata().unwrap().mode() & 0o777
    };
    let (answer, mode) = tokio::join!(stock_client::query(&master, None, &table, QUERY), job_folder_mode);
    assert_eq!((answer.unwrap().as_str(), mode), (ANSWER, 0o700));
    all_removed().await;
    // A file in the place of the shuffle's folder shows that tasks cannot do without it.
    std::fs::remove_dir_all(shuffle.path("howdah-ballista")).unwrap();
    shuffle.put("howdah-ballista", "");
    let error = stock_client::query(&master, None, &table, QUERY).await.unwrap_err().to_string();
    assert!(error.contains("howdah-ballista"), "{error}");
}
