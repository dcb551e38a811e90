//! The manual's job on YARN, with the program that `howdah new` makes.

use super::job::{assert_counts, put_input};
use super::site::Site;
use howdah_integration::{Folder, Recipe, Run, assert_mentions, howdah_program, trials, unique};

trials![a_new_job_counts_words_in_both_modes];

fn a_new_job_counts_words_in_both_modes() {
    let (mut site, folder, output) = (Site::shared(), Folder::new(), unique("hdfs://"));
    let job = howdah_program().with_file_name("examples").join("new_job");
    std::fs::copy(job, folder.path("my-job")).expect("run: cargo build --workspace --examples");
    let recipe =
        Recipe::named("A job on YARN").with("hdfs:///books", &put_input(&mut site)).with("hdfs:///counts", &output);
    let [mut on_the_gateway, mut in_the_cluster] = recipe.commands(&folder);

    assert_mentions(on_the_gateway.succeeds(), &["the queue etl is open to you"]);
    assert_counts(&output);
    assert_eq!(folder.list(""), ["job.html", "my-job"]);
    in_the_cluster.succeeds();
    assert_counts(&format!("{output}-2"));
}
