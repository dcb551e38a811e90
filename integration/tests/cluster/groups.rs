//! Job groups, descriptions and the names of RDDs.

use crate::support::Rig;
use futures::executor::block_on;
use howdah::ErrorKind;
use howdah_integration::assert_mentions;
use serde_json::json;

trials![cancelling_a_group_ends_its_jobs_and_no_others, the_report_has_groups_descriptions_and_names];

fn cancelling_a_group_ends_its_jobs_and_no_others() {
    let rig = Rig::new("local-cluster[1,4]", &[]);
    let (context, gate) = (&rig.context, rig.gate("gate"));
    let start = |mark: u64| {
        let held = context.range(mark..mark + 1, 1).map(move |mark| {
            gate.mark(format_args!("started-{mark}"));
            gate.pass();
            gate.mark(format_args!("ended-{mark}"));
        });
        held.spawn(|rdd| rdd.count())
    };
    let in_no_group = start(0);
    context.set_job_group("hourly", "");
    let in_another = start(1);
    context.set_job_group("nightly", "");
    let doomed = [start(2), start(3)];
    gate.await_marks("started-", 4);

    context.cancel_job_group("unknown");
    context.cancel_job_group("nightly");
    for error in doomed.map(|action| block_on(action).unwrap_err()) {
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        assert_mentions(error, &["its group \"nightly\""]);
    }
    assert_eq!(gate.await_marks("ended-", 2), ["2", "3"]);
    gate.open();
    assert_eq!([in_no_group, in_another, start(4)].map(|action| block_on(action).unwrap()), [1, 1, 1]);
}

fn the_report_has_groups_descriptions_and_names() {
    let (rig, other) = (Rig::new("local[2]", &[]), howdah::Context::local(1));
    let numbers = rig.context.range(0..4, 2).set_name("numbers").map(|x| x + 1).set_name("<from one>");
    other.set_job_group("of another context", "");
    numbers.count().unwrap();
    rig.context.set_job_group("nightly", "count");
    numbers.count().unwrap();
    rig.context.set_job_description("again");
    block_on(numbers.spawn(|rdd| rdd.count())).unwrap();
    std::thread::scope(|scope| scope.spawn(|| numbers.count()).join().unwrap()).unwrap();
    rig.context.clear_job_group();
    numbers.count().unwrap();

    let report = rig.report_as_json();
    let labels = Vec::from_iter(report["jobs"].as_array().unwrap().iter().map(|it| [&it["group"], &it["description"]]));
    assert_eq!(
        json!(labels),
        json!([[null, null], ["nightly", "count"], ["nightly", "again"], [null, null], [null, null]])
    );
    assert_eq!(report["stages"][0]["rdd_names"], json!(["numbers", "<from one>"]));
}
