//! `--master yarn`, against Hadoop's own ResourceManagers and NodeManagers.

mod allocation;
mod application;
mod endings;
mod failures;
mod job;
mod recipe;
mod refusals;
mod secured;
mod site;
mod staging;

pub(crate) use job::{PROGRAM_ARGUMENT, program};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    let parts = [
        allocation::trials,
        application::trials,
        endings::trials,
        failures::trials,
        recipe::trials,
        refusals::trials,
        secured::trials,
        staging::trials,
    ];
    parts.into_iter().flat_map(|trials| trials()).collect()
}
