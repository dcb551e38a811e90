//! Attempts: their context, their failures, their retries and their copies.

use crate::support::{Gate, Rig, sorted};
use howdah::{ErrorKind, TaskContext};
use howdah_integration::assert_mentions;

trials![
    a_panic_names_its_place_after_four_attempts_and_the_executors_live_on,
    a_retry_backs_off_and_avoids_the_executor_where_it_failed,
    listeners_run_last_first_on_success_failure_and_cancellation,
    a_failed_input_never_looks_like_the_end_of_a_partition,
    cancelling_frees_a_slot_from_an_endless_task,
    a_straggler_gets_a_copy_and_only_one_attempt_counts,
    a_broadcast_is_decoded_once_in_each_executor,
];

fn task() -> TaskContext {
    TaskContext::get().unwrap()
}

fn a_panic_names_its_place_after_four_attempts_and_the_executors_live_on() {
    let rig = Rig::new("local-cluster[2,1]", &[]);
    let processes = || sorted(rig.context.range(0..2, 2).map(|_| std::process::id()).collect().unwrap());
    let before = processes();
    assert!(!before.contains(&std::process::id()));

    let (line, doomed) = (line!(), rig.context.range(0..6, 3).filter(|x| *x != 5 || panic!("five is {}", "wrong")));
    let error = doomed.map(|x| x + 1).count().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Program);
    assert_mentions(error, &["partition 2", "4 times", &format!("filter at tasks.rs:{line}"), "five is wrong"]);

    let parsed = rig.context.parallelize(["x".to_owned()], 1).try_map(|text| text.parse::<u8>());
    assert_mentions(parsed.collect().unwrap_err(), &["partition 0", "try_map at tasks.rs", "invalid digit"]);

    assert_eq!(processes(), before);
    assert_eq!(rig.report().stages[1].reruns(), [2, 2, 2]);
}

fn a_retry_backs_off_and_avoids_the_executor_where_it_failed() {
    let rig = Rig::new("local-cluster[3,1]", &[]);
    let counted = rig.context.accumulator(0u64);
    let flaky = rig.context.range(0..5, 1).try_map(move |x| {
        counted.add(1);
        if x == 3 && task().attempt_number() < 2 { Err("not yet") } else { Ok(x) }
    });
    assert_eq!((flaky.count().unwrap(), counted.value()), (5, 5));

    let report = rig.report();
    let [first, second, third] = &report.stages[0].tasks[..] else { panic!("{report:?}") };
    assert_eq!([&first.status, &second.status, &third.status], ["failed", "failed", "succeeded"]);
    assert_eq!(sorted(vec![&first.host, &second.host, &third.host]), ["127.0.0.2", "127.0.0.3", "127.0.0.4"]);
    assert!(second.start_ms + 1 >= first.end_ms + 100 && third.start_ms + 1 >= second.end_ms + 200);
}

fn listen(gate: Gate) {
    for name in ["first", "second"] {
        task().add_task_completion_listener(move |error| {
            gate.mark(format_args!("heard-{}-{name}-{:?}", gate.marks().len(), error.map(|error| error.kind())))
        });
    }
}

fn listeners_run_last_first_on_success_failure_and_cancellation() {
    let rig = Rig::new("local-cluster[1,1]", &[("howdah.task.maxFailures", "1")]);
    let (success, failure, cancellation) = (rig.gate("success"), rig.gate("failure"), rig.gate("cancellation"));
    let one = rig.context.range(0..1, 1);

    one.for_each(move |_| listen(success)).unwrap();
    assert_eq!(success.await_marks("heard-", 2), ["0-second-None", "1-first-None"]);

    let failing = one.for_each(move |_| {
        listen(failure);
        task().add_task_completion_listener(|_| panic!("a listener broke"));
    });
    assert_mentions(failing.unwrap_err(), &["a listener broke"]);
    assert_eq!(failure.await_marks("heard-", 2), ["0-second-Some(Program)", "1-first-Some(Program)"]);

    let held = one.map(move |_| {
        listen(cancellation);
        cancellation.pass();
    });
    let action = held.spawn(|rdd| rdd.count());
    cancellation.await_marks("held", 1);
    drop(action);
    assert_eq!(cancellation.await_marks("heard-", 2), ["1-second-Some(Cancelled)", "2-first-Some(Cancelled)"]);
    assert_eq!(rig.report().stages[2].tasks[0].status, "killed");
}

fn a_failed_input_never_looks_like_the_end_of_a_partition() {
    let rig = Rig::new("local[1]", &[]);
    let (gate, input) = (rig.gate("gate"), rig.folder.put("broken.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03"));
    let saved = rig.context.text_file(input).for_each_partition(move |lines| gate.mark(lines.count()));
    assert_mentions(saved.unwrap_err(), &["text_file at tasks.rs", "broken.gz"]);
    assert!(gate.marks().is_empty());
    assert_eq!(rig.report().attempts().count(), 1, "damaged input is not tried again");
}

fn cancelling_frees_a_slot_from_an_endless_task() {
    let rig = Rig::new("local-cluster[1,1]", &[]);
    let gate = rig.gate("gate");
    let endless = rig.context.range(0..1, 1).flat_map(move |_| {
        listen(gate);
        gate.mark("started");
        std::iter::repeat((0u8, 0u8))
    });
    let action = endless.reduce_by_key(u8::max).spawn(|rdd| rdd.count());
    gate.await_marks("started", 1);
    rig.context.cancel_all_jobs();
    assert_eq!(futures::executor::block_on(action).unwrap_err().kind(), ErrorKind::Cancelled);
    gate.await_marks("heard", 2);
    assert_eq!(rig.context.range(0..3, 1).count().unwrap(), 3);
}

fn a_straggler_gets_a_copy_and_only_one_attempt_counts() {
    let rig = Rig::new("local-cluster[2,1]", &[("howdah.speculation", "true")]);
    let (gate, counted) = (rig.gate("gate"), rig.context.accumulator(0u64));
    let slow_once = rig.context.range(0..8, 8).map(move |x| {
        counted.add(1);
        if x == 1 && task().attempt_number() == 0 {
            gate.pass();
        }
        x
    });
    slow_once.save_as_text_file(rig.folder.path("out")).unwrap();
    assert_eq!((rig.folder.parts("out"), counted.value()), (b"0\n1\n2\n3\n4\n5\n6\n7\n".to_vec(), 8));

    let report = rig.report();
    let [original, copy] = Vec::from_iter(report.attempts().filter(|attempt| attempt.partition == 1))[..] else {
        panic!("{report:?}")
    };
    assert!(original.status == "killed" && copy.status == "succeeded" && original.host != copy.host, "{report:?}");
}

/// Tells one decoding of a value from another.
#[derive(serde::Serialize, serde::Deserialize)]
struct Decoded {
    #[serde(skip, default = "rand::random")]
    nonce: u64,
    ballast: String,
}

fn a_broadcast_is_decoded_once_in_each_executor() {
    let rig = Rig::new("local-cluster[2,2]", &[]);
    let value = rig.context.broadcast(Decoded { nonce: 0, ballast: "x".repeat(20 << 20) }).unwrap();
    let seen = rig
        .context
        .range(0..12, 12)
        .map(move |_| (task().host().to_owned(), value.value().nonce, value.value().ballast.len()));
    let copies = std::collections::BTreeSet::from_iter([seen.collect().unwrap(), seen.collect().unwrap()].concat());
    assert_eq!(
        Vec::from_iter(copies.iter().map(|copy| (&*copy.0, copy.2))),
        [("127.0.0.2", 20 << 20), ("127.0.0.3", 20 << 20)]
    );
}
