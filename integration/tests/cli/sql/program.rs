//! The command itself: files, parameters, printing, `EXPLAIN ANALYZE` and the prompt.

use super::{command, error, lines};
use crate::terminal::Terminal;
use howdah_integration::{Folder, Process, Run, assert_mentions, eventually, files_under, howdah};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

fn permissions(path: impl AsRef<Path>) -> u32 {
    path.as_ref().metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_file_gives_the_same_rows_however_it_was_saved() {
    let folder = Folder::new();
    let script = "-- a comment; with a semicolon\nselect length('é\nx') as n;\n\n-- the end";
    let windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let saved = |bytes: Vec<u8>| howdah(&["sql", "-f", &folder.put("report.sql", bytes), "--output-format", "csv"]);
    for bytes in [
        script.into(),
        script.replace('\n', "\r").into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into(),
    ] {
        assert_eq!(saved(bytes).succeeds(), "n\n3\n");
    }
    for bytes in [b"select '\xe9'".into(), utf16("select 1", u16::to_le_bytes)] {
        assert_mentions(saved(bytes).fails(), &["report.sql", "save it as UTF-8"]);
    }
    assert_mentions(howdah(&["sql", "-f", &folder.path("missing.sql")]).fails(), &["missing.sql"]);

    let piped = std::fs::File::open(folder.put("piped.sql", script)).unwrap();
    assert_eq!(howdah(&["sql", "--output-format", "csv"]).stdin(piped).succeeds(), "n\n3\n");
}

#[test]
fn a_parameter_is_data_and_never_text() {
    let folder = Folder::new();
    let table = folder.put("t.csv", "id,name\n1,ash\n2,x' or 'a'='a\n3,:low\n");
    let query = format!("select id, ':name' as quoted from '{table}' where name = :name and id > :low");
    for (name, row) in [("name=x' or 'a'='a", "2,:name"), ("name=:low", "3,:name")] {
        assert_eq!(lines(&query, &["--param", name, "--param", "low=1"]), ["id,quoted", row]);
    }
    assert_eq!(lines("select :text as text", &["--param", r"text=a\n; -- b"]), ["text", r"a\n; -- b"]);
    assert_mentions(error(&query, &["--param", "name=ash"]), &["low"]);
    assert_mentions(error(&query, &["--param", "low=1", "--param", "low=2"]), &["low twice"]);
    assert!(!error(&query, &["--param", "a-secret"]).contains("a-secret"));
}

#[test]
fn values_print_as_sparks_in_the_sessions_zone() {
    let query = "set time zone 'Asia/Tokyo'; select timestamp '2026-03-01 23:30:00Z' as t, 1e10 as d, 1.50 as n, \
                 array(1, null) as a, cast(null as int) as n";
    assert_eq!(lines(query, &[]), ["t,d,n,a,n", "2026-03-02 08:30:00,1.0E10,1.50,\"[1, null]\","]);
    assert_mentions(
        howdah(&["sql", query]).succeeds(),
        &["| 2026-03-02 08:30:00 | 1.0E10 | 1.50 | [1, null] | NULL |"],
    );
    let json = howdah(&["sql", query, "--output-format", "json"]).succeeds();
    assert_eq!(
        json,
        "{\"t\":\"2026-03-02T08:30:00+09:00\",\"d\":10000000000.0,\"n\":1.50,\"a\":[1,null],\"n\":null}\n"
    );
}

#[test]
fn explain_analyze_gives_what_the_tasks_measured() {
    let folder = Folder::new();
    for file in 0..2 {
        let rows: String = (0..1500).map(|n| format!("{},{}\n", n % 7, "x".repeat(300 + n % 100))).collect();
        folder.put(&format!("t/{file}.csv"), format!("k,pad\n{rows}"));
    }
    let query = format!("explain analyze select pad from '{}' where k = 0 or k > 2 order by pad", folder.path("t"));
    let options = ["--master", "local-cluster[1,1]", "-D", "howdah.executor.memory=1m"];
    let printed = command(&query, &options).succeeds();
    assert!(printed.starts_with("stage,operator,tasks,rows,time_ms,spilled_bytes\n"), "{printed}");
    let operators = csv::Reader::from_reader(printed.as_bytes()).into_deserialize().map(Result::unwrap);
    let operators: Vec<(usize, String, usize, usize, f64, usize)> = operators.collect();
    let find = |name| operators.iter().find(|operator| operator.1.contains(name)).expect(&printed);
    let (sort, filter, scan) = (find("Sort"), find("Filter"), find("Scan"));
    assert_eq!((sort.2, sort.3, filter.3, scan.3), (1, 2142, 2142, 3000), "{printed}");
    assert!(sort.4 > 0.0 && scan.4 > 0.0 && sort.5 > 0 && scan.5 == 0, "{printed}");
}

#[test]
fn spills_are_private_and_are_swept_after_a_kill() {
    let folder = Folder::new();
    let local_dir = format!("-Dhowdah.local.dir={}", folder.path(""));
    let endless = "select * from range(9000000000000) order by id % 10";
    let mut driver = Process::start(&mut command(endless, &["-Dhowdah.executor.memory=2m", &local_dir]));
    let is_spill = |file: &PathBuf| file.parent().is_some_and(|folder| folder.ends_with("scratch"));
    let spill = || files_under(folder.path("")).into_iter().find(is_spill);
    eventually("the sort has spilled", || spill().is_some());
    driver.signal(libc::SIGKILL);
    driver.wait();
    let spill = spill().unwrap();
    assert_eq!([&*spill, spill.parent().unwrap()].map(permissions), [0o600, 0o700]);
    howdah(&["sweep", "--older-than", "0s", &local_dir]).succeeds();
    assert_eq!(files_under(folder.path("")), [] as [PathBuf; 0]);
}

/// Keys that come while a statement runs would be read without the editor.
fn await_prompt(terminal: &Terminal) {
    eventually("the prompt waits", || terminal.lines_with("howdah>").last().is_some_and(|last| last.ends_with('>')));
}

#[test]
fn the_prompt_keeps_its_session_and_history_through_errors_and_ctrl_c() {
    let folder = Folder::new();
    let state = format!("XDG_STATE_HOME={}", folder.path("state"));
    let start = || Terminal::run_with(&[&state], &["sql", "--output-format", "csv", "--param", "n=20"]);
    let terminal = start();
    let enter = |line: &str| {
        await_prompt(&terminal);
        terminal.press(&[line, "Enter"]);
        // The editor breaks a long line.
        terminal.lines_with(line[..line.len().min(60)].trim_end_matches(r"\;"));
    };
    enter(r"set time zone '+02:00'\;");
    enter(r"create temporary view v as select 'a\;");
    enter(r"b' as text\;");
    enter(r"select nothing from v\;");
    terminal.lines_with("error: ");

    let output = folder.path("out");
    enter(&format!(r"copy (select * from generate_series(1, 9000000000000) where value % 100 = 0) to '{output}'\;"));
    eventually("the task has begun its file", || {
        files_under(folder.path("")).iter().any(|file| file.to_string_lossy().contains("attempts"))
    });
    terminal.press(&["C-c"]);
    terminal.lines_with("cancelled");
    enter("select abandoned");
    await_prompt(&terminal);
    terminal.press(&["C-c"]);
    eventually("the statement is dropped", || terminal.lines_with("howdah>").last().unwrap() == "howdah>");
    enter(r"select length(text) * :n as n, timestamp '2026-01-01 00:00:00Z' as t from v\;");
    terminal.lines_with("80,2026-01-01 02:00:00");
    enter(r"select 6 * 7 * 101 as last\;");
    terminal.lines_with("4242");
    enter("exit");
    terminal.lines_with("exit 0");
    assert!(!Path::new(&output).join("_SUCCESS").exists());

    assert_eq!(permissions(folder.path("state/howdah/sql_history")), 0o600);
    let again = start();
    await_prompt(&again);
    again.press(&["Up", "Enter"]);
    again.lines_with("4242");
    await_prompt(&again);
    again.press(&["C-d"]);
    again.lines_with("exit 0");
}
