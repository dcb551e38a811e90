//! For test programs with a `main` of their own, which executors run again for their tasks.

/// Lists a module's tests, as its function `trials`.
#[macro_export]
macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
            let (_program, module) = module_path!().split_once("::").unwrap();
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), || {
                $test();
                Ok(())
            })),*]
        }
    };
}

/// Lets this process's contexts find the `howdah` program and the tests' secret.
///
/// # Safety
///
/// It changes the environment, so no other thread may be running.
pub unsafe fn prepare_drivers() {
    // SAFETY: the caller has no other thread.
    unsafe {
        std::env::set_var("HOWDAH_PROGRAM", crate::howdah_program());
        std::env::remove_var("HOWDAH_SECRET_FILE");
        std::env::set_var("HOWDAH_SECRET", crate::secret());
    }
}
