//! Errors that lead to the record, and to the first thing that went wrong.

use crate::support::Rig;
use howdah::hadoop::codec::Codec;
use howdah::hadoop::text::TextWithPathFormat;
use howdah::{Context, Data, Output, Rdd, Result, TaskContext};
use howdah_integration::{assert_mentions, unique};
use serde::{Deserialize, Serialize};
use std::sync::Mutex;

trials![
    a_failure_names_its_line_in_every_form_of_text,
    a_failure_names_its_row_or_record_in_every_other_source,
    the_first_failure_is_shown_though_later_ones_find_a_poisoned_lock,
    ordinary_errors_pass_through_a_question_mark,
    a_missing_local_path_points_to_the_default_file_system,
];

const ONCE: (&str, &str) = ("howdah.task.maxFailures", "1");

fn failure<T: Data>(rdd: Rdd<T>) -> String {
    rdd.count().unwrap_err().to_string()
}

#[track_caller]
fn assert_read_last(error: String, place: &str) {
    assert!(error.ends_with(&format!("; the last record read was {place}")), "wanted {place} in: {error}");
}

fn number(line: &str) -> u64 {
    line.parse().unwrap()
}

fn a_failure_names_its_line_in_every_form_of_text() {
    let rig = Rig::new("local-cluster[1,2]", &[ONCE]);
    let context = &rig.context;
    // Lines of ten bytes, in several batches. The bad one is number 45,001, and starts at byte 450,000.
    let lines = (0..50_000).map(|x| if x == 45_000 { "not a no.".into() } else { format!("{x:09}") });
    let path = rig.folder.put("numbers", lines.map(|line| line + "\n").collect::<String>());
    let line = format!("line 45001 of file://{path}");
    for (partitions, place) in [(1, &line), (3, &format!("the line at byte 450000 of file://{path}"))] {
        let (owned, lent) = (context.text_file_in(partitions, &path), context.lines(&path).min_partitions(partitions));
        assert_read_last(failure(owned.map(|line| number(&line))), place);
        assert_read_last(failure(owned.try_map(|line| line.parse::<u64>()).key_by(|x| x % 2).group_by_key()), place);
        assert_read_last(failure(lent.map(number)), place);
        assert_read_last(failure(lent.map(str::to_owned).filter(|line| number(line) > 0)), place);
        assert_read_last(failure(lent.flat_map(|line, out| out.push(number(line)))), place);
        assert_read_last(failure(lent.flat_map_reduce(|line, out| out.emit("sum", number(line)), u64::max)), place);
        let named = context.hadoop_file_in(partitions, &path, TextWithPathFormat);
        assert_read_last(failure(named.map_values(|line| number(&line))), place);
    }

    let whole = context.text_file_in(1, &path);
    whole.save_as_text_file(Output::new(rig.folder.path("zipped")).codec(Codec::Gzip)).unwrap();
    let zipped = context.text_file(rig.folder.path("zipped")).map(|line| number(&line));
    assert_read_last(failure(zipped), &format!("line 45001 of file://{}/part-00000.gz", rig.folder.path("zipped")));
    let after_another = context.text_file_in(1, format!("{},{path}", rig.folder.put("first", "1\n"))).coalesce(1);
    assert_read_last(failure(after_another.map(|line| number(&line))), &line);

    // Where no one line is in hand, none is named.
    let spread = context.lines(&path).min_partitions(1).flat_map(|line, out| out.push(line.to_owned()));
    let vague = failure(spread.map(|line| number(&line)));
    let range: Vec<u64> =
        vague.split_once("one of lines ").unwrap().1.split(' ').step_by(2).take(2).map(number).collect();
    assert!(range[0] > 1 && (range[0]..=range[1]).contains(&45_001), "{vague}");
    let gathered = failure(whole.glom().map(|lines| lines.iter().map(|line| number(line)).sum::<u64>()));
    assert!(gathered.ends_with(&format!("; the last input opened was file://{path}")), "{gathered}");
    assert!(!failure(whole.repartition(1).map(|line| number(&line))).contains("the last"));
    assert_mentions(&rig.report_as_json()["stages"][0]["tasks"][0]["error"], &[&line]);
}

#[derive(Serialize, Deserialize)]
struct Row {
    id: i64,
}

/// The third of four files of 3,000 records holds it, as number 2,501.
fn check(id: i64) {
    assert!(id != 8500);
}

fn a_failure_names_its_row_or_record_in_every_other_source() {
    let rig = Rig::new("local[1]", &[ONCE, ("howdah.input.packSize", "64m")]);
    let (context, path) = (&rig.context, |name| rig.folder.path(name));
    let ids = context.parallelize(0..12_000i64, 4);
    ids.map(|id| Row { id }).save_as_parquet_file(path("parquet")).unwrap();
    ids.map(|id| format!("{{\"id\":{id}}}")).save_as_text_file(path("json")).unwrap();
    ids.map_partitions(|ids| ["id".into()].into_iter().chain(ids.map(|id| id.to_string())))
        .save_as_text_file(path("csv"))
        .unwrap();
    ids.map(|id| (id, id)).save_as_sequence_file(path("sequence")).unwrap();
    ids.map(|id| id).checkpoint_to(path("checkpoint")).unwrap();
    let third = |name| {
        let part = rig.folder.list(name).into_iter().find(|file| file.starts_with("part-00002")).unwrap();
        format!("file://{}/{part}", path(name))
    };

    for (name, rows) in [
        ("parquet", context.parquet_file::<Row>(path("parquet"))),
        ("parquet", context.load("parquet", path("parquet"), &[])),
        ("json", context.json_file(path("json"))),
        ("csv", context.csv_file(path("csv"))),
    ] {
        assert_read_last(failure(rows.map(|row| check(row.id))), &format!("row 2501 of {}", third(name)));
        let over_itself = rows.save_as_parquet_file(howdah::Output::new(path(name)).overwrite(true));
        assert_mentions(over_itself.unwrap_err(), &["holds the job's input"]);
    }
    assert!(context.json_file::<Row>(path("json")).num_partitions().unwrap() < 4, "files should share a task");
    let pairs = context.sequence_file::<i64, i64>(path("sequence"));
    assert_read_last(failure(pairs.map_values(check)), &format!("record 2501 of {}", third("sequence")));
    let stored = context.checkpoint_file(path("checkpoint"));
    assert_read_last(failure(stored.map(check)), &format!("record 2501 of {}", third("checkpoint")));
    let files = context.whole_text_files(path("csv")).map(|(_, text)| assert!(!text.contains("8500")));
    assert_read_last(failure(files), &format!("the file {}", third("csv")));
}

fn the_first_failure_is_shown_though_later_ones_find_a_poisoned_lock() {
    static PARSER: Mutex<()> = Mutex::new(());
    static OTHER: Mutex<()> = Mutex::new(());
    let rig = Rig::new("local-cluster[1,1]", &[]);
    let input = rig.folder.put("in", "1\nx\n");
    let error = failure(rig.context.text_file_in(1, &input).map(|line| {
        let _held = PARSER.lock().unwrap();
        number(&line)
    }));
    let (first, last) = error.split_once('\n').unwrap();
    assert_mentions(first, &["failed 4 times, first on", "InvalidDigit", &format!("line 2 of file://{input}")]);
    assert_mentions(last, &["the last attempt", "PoisonError"]);

    // The task that gives up never saw anything but the poison.
    let error = failure(rig.context.range(0..2, 2).map(|x| {
        if x == 1 || TaskContext::get().unwrap().attempt_number() == 0 {
            let _held = OTHER.lock().unwrap();
            assert!(x == 1, "the root cause");
        }
    }));
    assert_mentions(
        error,
        &["partition 1 of stage 1 failed 4 times", "\nearlier, partition 0 of stage 1", "root cause"],
    );
}

fn ordinary_errors_pass_through_a_question_mark() {
    #[derive(Debug)]
    struct Outer(std::num::ParseIntError);
    impl std::fmt::Display for Outer {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("bad day")
        }
    }
    impl std::error::Error for Outer {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }
    type Boxed = Box<dyn std::error::Error>;
    type Sendable = Box<dyn std::error::Error + Send + Sync>;
    type Main = fn() -> Result<()>;

    let mains: [(Main, &str); 10] = [
        (|| Ok(std::fs::read("/dev/null/file").map(drop)?), "Not a directory"),
        (|| Ok("x".parse::<u8>().map(drop)?), "invalid digit"),
        (|| Ok("x".parse::<f64>().map(drop)?), "invalid float"),
        (|| Ok(u8::try_from(300).map(drop)?), "out of range"),
        (|| Ok(String::from_utf8(vec![0xff]).map(drop)?), "invalid utf-8"),
        (|| Ok(std::env::var("HOWDAH_NOT_SET").map(drop)?), "not found"),
        (|| Ok(serde_json::from_str::<u8>("x").map(drop)?), "line 1 column 1"),
        (|| Ok(std::env::args().nth(999).map(drop).ok_or("usage: job INPUT")?), "usage: job INPUT"),
        (|| Ok("x".parse::<u8>().map(drop).map_err(|error| Boxed::from(Outer(error)))?), "bad day: invalid digit"),
        (|| Ok("x".parse::<u8>().map(drop).map_err(Sendable::from)?), "invalid digit"),
    ];
    for (main, words) in mains {
        assert_mentions(format!("{:?}", main().unwrap_err()), &[words]);
    }
    let ours = Context::local(1).range(0..1, 0).count().unwrap_err();
    assert_eq!(howdah::Error::from(Boxed::from(ours)).kind(), howdah::ErrorKind::Invalid);
}

fn a_missing_local_path_points_to_the_default_file_system() {
    let url = unique("hdfs://");
    let path = url.strip_prefix("hdfs://").unwrap();
    let rig = Rig::new("local[1]", &[("dfs.user.home.dir.prefix", path)]);
    let (context, here) = (&rig.context, rig.folder.put("here", "1\n"));
    let user = howdah::hadoop::security::User::new(context.configuration()).unwrap().name();
    context.range(0..1, 1).save_as_text_file(format!("{url}/{user}/logs")).unwrap();
    let (logs, host) = (format!("{path}/{user}/logs"), context.configuration().get("fs.defaultFS").unwrap());

    for error in [
        failure(context.text_file(&logs)),
        failure(context.text_file("logs")),
        failure(context.text_file(format!("{here},{logs}/{{part,other}}-*"))),
        context.lines(&logs).count().unwrap_err().to_string(),
        failure(context.binary_files(&logs)),
        failure(context.parquet_file::<Row>(&logs)),
        failure(context.csv_file::<Row>(&logs)),
        failure(context.checkpoint_file::<u64>(&logs)),
    ] {
        assert_mentions(error, &[&format!("a path with no scheme is local, but {host}{logs}")]);
    }
    for elsewhere in [format!("{logs}-of-nobody"), format!("file://{logs}")] {
        assert!(!failure(context.text_file(elsewhere)).contains("no scheme"));
    }
}
