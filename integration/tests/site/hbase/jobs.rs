use super::{java, numbered};
use howdah::hbase::{Delete, Mutation, Put, Scan};
use howdah::{Context, TaskContext};
use howdah_integration::{Cluster, Folder, JavaHBase, Report, Run, eventually, howdah, howdah_program, trials};
use std::collections::BTreeSet;
use std::path::Path;

trials!(
    tasks_run_on_the_hosts_of_their_regions,
    java_reads_a_copy_and_retried_writes_have_one_timestamp,
    a_job_reads_each_row_once_while_regions_move_and_split_and_a_server_dies,
);

fn tasks_run_on_the_hosts_of_their_regions() {
    let starts = Vec::from_iter((1..24).map(|region| format!("{:03}", region * 10)));
    let table = java().create(&Vec::from_iter(starts.iter().map(String::as_str)));
    java().put(&table, &numbered(240));
    let (cluster, folder) = (Cluster::start(&howdah_program(), 3, &[]), Folder::new());
    let (path, report) = (format!("hbase:{table}"), folder.path("report.json"));
    // Another test may kill a server meanwhile, and its regions then have no one host.
    let hosts = loop {
        let hosts = java().run("regions", &table, &[]);
        assert_eq!(howdah(&["count", &path, "--master", &cluster.master, "--report", &report]).succeeds(), "240\n");
        if hosts == java().run("regions", &table, &[]) {
            break hosts;
        }
    };
    let report = Report::read(&report);
    let local = report.attempts().filter(|task| task.host == hosts[task.partition] && task.locality == "NODE_LOCAL");
    assert_eq!(report.attempts().count(), 24);
    assert!(local.count() * 100 >= 24 * 95, "{hosts:?} {report:?}");
    assert!(report.attempts().all(|task| task.input_bytes > 0));
}

fn java_reads_a_copy_and_retried_writes_have_one_timestamp() {
    let (source, target) = (java().create(&["100"]), java().create(&["050", "150"]));
    java().put(&source, &[numbered(200), vec!["007\ta\tn\t2\t\\xFF".into()]].concat());
    let builder = Context::builder().master("local-cluster[2,1]").set("hbase.client.write.buffer", "1");
    let context = builder.build().unwrap();
    // Rows must cross a shuffle unharmed.
    context.hbase_table(&source, Scan::new().versions(5)).repartition(3).save_to_hbase(&target).unwrap();
    assert_eq!(java().run("scan", &target, &[]), java().run("scan", &source, &[]));

    let changes = context.hbase_table(&source, Scan::new().range("090".."110")).map(|row| -> Mutation {
        let is_first_attempt = TaskContext::get().unwrap().attempt_number() == 0;
        assert!(!(is_first_attempt && row.key().ends_with(b"9")), "the task fails once, after it has written");
        match row.key().ends_with(b"0") {
            true => Delete::new(row.key()).into(),
            false => Put::new(row.key()).column("b", "copy", row.value("a", "n").unwrap()).into(),
        }
    });
    changes.save_to_hbase(&target).unwrap();
    let cells = java().run("scan", &target, &[]);
    let (copies, kept): (Vec<_>, Vec<_>) = cells.iter().partition(|cell| cell.contains("\tcopy\t"));
    let timestamps = BTreeSet::from_iter(copies.iter().map(|cell| cell.split('\t').nth(3)));
    assert_eq!((copies.len(), timestamps.len(), kept.len()), (18, 1, 199));
}

fn a_job_reads_each_row_once_while_regions_move_and_split_and_a_server_dies() {
    let (table, folder) = (java().create(&[]), Folder::new());
    java().put(&table, &numbered(400));
    // With one attempt, only the scan itself can recover.
    let builder = Context::builder().master("local-cluster[1,1]").set("howdah.task.maxFailures", "1");
    let context = builder.set("hbase.client.scanner.max.result.size", "500").build().unwrap();
    let marks = context.share(folder.path("")).unwrap();
    let keys = context.hbase_table(&table, Scan::new()).map(move |row| {
        let key = String::from_utf8(row.key().to_vec()).unwrap();
        if key.ends_with("50") {
            let mark = Path::new(&*marks).join(&key);
            std::fs::write(&mark, "").unwrap();
            eventually("the fault has struck", || !mark.exists());
        }
        key
    });
    let job = std::thread::spawn(move || keys.collect());
    let at = |key: &str, fault: &dyn Fn()| {
        eventually("the scan got there", || job.is_finished() || Path::new(&folder.path(key)).exists());
        fault();
        _ = std::fs::remove_file(folder.path(key));
    };
    at("050", &|| drop(java().run("move", &table, &["050"])));
    at("150", &|| drop(java().run("split", &table, &["200"])));
    at("250", &|| JavaHBase::kill_server(&java().run("regions", &table, &[])[1]));
    at("350", &|| drop(java().run("move", &table, &["350"])));
    assert_eq!(job.join().unwrap().unwrap(), Vec::from_iter((0..400).map(|row| format!("{row:03}"))));
}
