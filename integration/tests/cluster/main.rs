//! Tests with closures of their own. Executors run this program again for their tasks.

#[macro_use]
extern crate howdah_integration;

mod caching;
mod captures;
mod changed_reruns;
mod errors;
mod faults;
mod groups;
mod model;
mod operators;
mod parquet;
mod pipe;
mod recovery;
mod repeatable;
mod shipping;
mod slots;
mod spark;
mod support;
mod tasks;
mod wrong_answers;

fn main() -> howdah::Result<std::process::ExitCode> {
    howdah::Context::builder().take_role()?;
    if std::env::args().nth(1).is_some_and(|first| first == faults::DRIVER) {
        return faults::drive().map(|()| std::process::ExitCode::SUCCESS);
    }
    if std::env::args().nth(1).is_some_and(|first| first == shipping::DRIVE) {
        return shipping::drive();
    }
    // SAFETY: no other thread has started yet.
    unsafe { howdah_integration::prepare_drivers() };
    let modules = [
        caching::trials(),
        captures::trials(),
        changed_reruns::trials(),
        errors::trials(),
        faults::trials(),
        groups::trials(),
        model::trials(),
        operators::trials(),
        parquet::trials(),
        pipe::trials(),
        recovery::trials(),
        repeatable::trials(),
        shipping::trials(),
        slots::trials(),
        spark::trials(),
        tasks::trials(),
        wrong_answers::trials(),
    ];
    Ok(libtest_mimic::run(&libtest_mimic::Arguments::from_args(), modules.into_iter().flatten().collect()).exit_code())
}
