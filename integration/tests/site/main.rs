//! Tests that need a site's further services. Executors run this program again for their tasks.

mod database;
mod hbase;
mod hive;
mod secure;
mod yarn;

fn main() -> howdah::Result<std::process::ExitCode> {
    howdah::Context::builder().take_role()?;
    if std::env::args().nth(1).as_deref() == Some(yarn::PROGRAM_ARGUMENT) {
        return yarn::program().map(|()| std::process::ExitCode::SUCCESS);
    }
    if std::env::args().nth(1).as_deref() == Some(secure::DRIVE) {
        secure::drive();
        return Ok(std::process::ExitCode::SUCCESS);
    }
    // SAFETY: no other thread has started yet.
    unsafe { howdah_integration::prepare_drivers() };
    let trials = [database::trials(), hbase::trials(), hive::trials(), secure::trials(), yarn::trials()]
        .into_iter()
        .flatten()
        .collect();
    Ok(libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code())
}
