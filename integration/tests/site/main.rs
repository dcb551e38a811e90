//! Tests that need a site's further services. Executors run this program again for their tasks.

mod hbase;
mod hive;
mod secure;

fn main() -> howdah::Result<std::process::ExitCode> {
    howdah::Context::builder().take_role()?;
    // SAFETY: no other thread has started yet.
    unsafe { howdah_integration::prepare_drivers() };
    let trials = [hbase::trials(), hive::trials(), secure::trials()].into_iter().flatten().collect();
    Ok(libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code())
}
