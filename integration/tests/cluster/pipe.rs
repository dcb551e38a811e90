//! Hadoop Streaming scripts under `pipe`.

use crate::support::{Rig, sorted};
use howdah::{Context, ErrorKind, Pipe};
use howdah_integration::{Folder, assert_mentions, eventually, files_under, is_alive, word_counts, words};
use serde_json::json;

trials![
    a_streaming_job_runs_unchanged_and_counts_each_partition_once,
    a_script_gets_the_settings_and_its_place_but_no_secret,
    no_amount_of_input_or_output_blocks_a_script,
    a_failed_script_gives_its_status_and_last_words,
    a_script_never_takes_a_failed_input_for_a_whole_one,
    no_process_outlives_its_task,
];

/// It imports a module that is sent beside it, and dies in the middle of each first attempt.
const MAPPER: &str = r#"#!/usr/bin/env python3
import os, sys
from tokens import split
name = os.path.basename(os.environ["mapreduce_map_input_file"])
for line in sys.stdin.buffer:
    sys.stderr.write("reporter:counter:Lines,%s,1\nreporter:status:busy\n" % name)
    if os.environ["mapreduce_task_attempt_id"].endswith("_m_000001_0"):
        sys.exit(1)
    for word in split(line):
        sys.stdout.buffer.write(word + b"\t1\n")
"#;

/// It has no `#!` line, and needs its input sorted.
const REDUCER: &str = r#"awk -F '\t' 'NR > 1 && $1 != key { print key "\t" sum; sum = 0 }
    { key = $1; sum += $2 } END { if (NR) print key "\t" sum }'"#;

fn shell(script: impl Into<String>) -> Pipe {
    Pipe::new(["sh".into(), "-c".into(), script.into()])
}

fn a_streaming_job_runs_unchanged_and_counts_each_partition_once() {
    let (folder, texts) = (Folder::new(), [words(1, 20_000) + "\n", words(2, 9000) + "\n"]);
    folder.put("in/a", &texts[0]);
    folder.put("in/b", &texts[1]);
    let scripts = [("mapper.py", MAPPER), ("tokens.py", "split = bytes.split"), ("reducer", REDUCER)];
    for master in ["local[2]", "local-cluster[2,1]"] {
        let builder = Context::builder().master(master).report(folder.path("report.json"));
        let builder = scripts.iter().fold(builder, |builder, (name, text)| builder.file(folder.put(name, text)));
        let context = builder.set("howdah.local.dir", folder.path("work")).build().unwrap();
        let mapped = context.text_file_in(3, folder.path("in")).pipe("mapper.py");
        let keyed = mapped.key_by(|line| line.split('\t').next().unwrap_or_default().to_owned());
        let counts = keyed.repartition_and_sort_within_partitions(2).values().pipe("./reducer");
        assert_eq!(sorted(counts.collect().unwrap()), word_counts(&texts.concat()));

        let lines = json!({"Lines": {"a": texts[0].lines().count(), "b": texts[1].lines().count()}});
        assert_eq!(json!(context.counters()), lines);
        assert!(!files_under(folder.path("work")).iter().any(|file| file.to_str().unwrap().contains("/pipe-")));
        context.stop().unwrap();
        let report = std::fs::read_to_string(folder.path("report.json")).unwrap();
        assert_mentions(&report, &["mapper.py exited with status 1"]);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&report).unwrap()["counters"], lines);
    }
}

fn a_script_gets_the_settings_and_its_place_but_no_secret() {
    let huge = "x".repeat(200_000);
    let rig = Rig::new("local[1]", &[("my.job-name", "sales"), ("my.password", "hunter2"), ("my.huge", &huge)]);
    let input = rig.folder.put("in", "one\ntwo\nthree\nfour\n");
    let lines = rig.context.text_file_in(2, &input);
    let all = lines.pipe("env").collect().unwrap().join("\n");
    assert!(!all.contains("hunter2") && !all.contains("HOWDAH_SECRET"), "a secret reached the script");

    let show = shell(
        "echo $my_job_name $mapreduce_task_partition $mapred_task_is_map ${map_input_file-none} \
         $mapreduce_map_input_start $mapreduce_map_input_length",
    );
    let expected = [format!("sales 0 true file:{input} 0 9"), format!("sales 1 true file:{input} 9 9")];
    assert_eq!(lines.pipe(show.clone()).take(2).unwrap(), expected);
    assert_eq!(lines.repartition(1).pipe(show.clone()).collect().unwrap(), ["sales 0 false none"]);
    assert_eq!(lines.coalesce(1).pipe(show.env("my_job_name", "own")).collect().unwrap(), ["own 0 true none"]);
}

fn no_amount_of_input_or_output_blocks_a_script() {
    let context = Context::local(2);
    let lines = context.range(0..4000, 1).map(|x| format!("{x:01000}"));
    let noise = "yes reporter:status:busy | head -n 20000 >&2";
    for (script, count) in [
        ("cat".to_owned(), 4000),
        ("tac".to_owned(), 4000),
        ("seq 100000; cat".to_owned(), 104_000),
        (format!("{noise}; cat; {noise}"), 4000),
        ("exec <&-; seq 100000".to_owned(), 100_000),
        ("exec >&- 2>&-; cat >/dev/null".to_owned(), 0),
        ("tr -d '\\n'".to_owned(), 1),
    ] {
        assert_eq!(lines.pipe(shell(&script)).count().unwrap(), count, "{script}");
    }
    assert_eq!(lines.pipe("cat").pipe("cat").collect().unwrap(), lines.collect().unwrap());

    let bytes = context.parallelize([vec![0xff, 0, b'a']], 1);
    assert_eq!(bytes.pipe_bytes("cat").collect().unwrap(), [[0xff, 0, b'a']]);
}

fn a_failed_script_gives_its_status_and_last_words() {
    let rig = Rig::new("local[1]", &[("howdah.task.maxFailures", "1"), ("howdah.input.maxRecordSize", "1m")]);
    let input = rig.folder.put("in", "one\n");
    let lines = rig.context.text_file(&input);
    let error = |pipe: Pipe| lines.pipe(pipe).count().unwrap_err().to_string();

    let failed = error(shell("cat; printf 'bad\\nrow' >&2; exit 3 # hunter2"));
    assert_mentions(&failed, &["pipe at pipe.rs", "sh exited with status 3", "bad\n    row", &input]);
    assert!(!failed.contains("hunter2") && !failed.contains("last record"), "{failed}");
    assert_mentions(error(shell("kill -s KILL $$")), &["killed by signal 9"]);
    assert_mentions(error("mapper.py".into()), &["cannot run mapper.py", "--files"]);
    assert_mentions(error("cat /dev/zero".into()), &["howdah.input.maxRecordSize"]);

    let lenient = Rig::new("local[1]", &[("stream.non.zero.exit.is.failure", "false")]);
    let script = shell("echo reporter:counter:a,b >&2; printf '\\377'; exit 1");
    assert_eq!(lenient.context.range(0..1, 1).pipe(script).collect().unwrap(), ["\u{fffd}"]);
    assert_mentions(&lenient.report_as_json()["warnings"], &["GROUP,NAME,AMOUNT", "pipe_bytes"]);
}

fn a_script_never_takes_a_failed_input_for_a_whole_one() {
    let rig = Rig::new("local[1]", &[("howdah.task.maxFailures", "1")]);
    let broken = rig.context.range(0..100_000, 1).filter(|x| *x < 90_000 || panic!("cut short"));
    let loader = shell("cat >/dev/null; touch \"$DONE\"").env("DONE", rig.folder.path("done"));
    assert_mentions(broken.pipe(loader).count().unwrap_err(), &["filter at pipe.rs", "cut short"]);
    assert!(!std::fs::exists(rig.folder.path("done")).unwrap());
}

fn no_process_outlives_its_task() {
    for (master, ending) in [
        ("local[1]", "cancel"),
        ("local[1]", "take"),
        ("local-cluster[1,1]", "cancel"),
        ("local-cluster[1,1]", "success"),
        ("local-cluster[1,1]", "crash"),
    ] {
        let rig = Rig::new(master, &[("howdah.task.maxFailures", "1")]);
        let gate = rig.gate("gate");
        let rest = match ending {
            "success" => "",
            // Its parent is the executor's child that this test's own context started.
            "crash" => "kill -s KILL $PPID; wait",
            _ => "echo first; wait",
        };
        let script = format!("trap '' TERM; sleep 600 >/dev/null & touch \"$GATE/pid-$$\" \"$GATE/pid-$!\"; {rest}");
        let piped = rig.context.range(0..1, 1).pipe(shell(script).env("GATE", rig.folder.path("gate")));
        match ending {
            "cancel" => {
                let action = piped.spawn(|rdd| rdd.count());
                gate.await_marks("pid-", 2);
                rig.context.cancel_all_jobs();
                assert_eq!(futures::executor::block_on(action).unwrap_err().kind(), ErrorKind::Cancelled);
            }
            "take" => assert_eq!(piped.take(1).unwrap(), ["first"]),
            _ => assert_eq!(piped.count().is_ok(), ending == "success"),
        }
        for process in gate.await_marks("pid-", 2) {
            eventually(&format!("the script ended after a {ending}"), || !is_alive(process.parse().unwrap()));
        }
    }
}
