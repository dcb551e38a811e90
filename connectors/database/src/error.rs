//! Errors are those of all connectors, so that a task is tried again only if that may help.

/// Returns an error that trying again cannot cure.
macro_rules! refuse {
    ($($message:tt)+) => { return Err(howdah_hadoop::Error::invalid(format_args!($($message)+))) };
}
pub(crate) use refuse;

/// `error` and each of its causes. The clients' own messages often leave those out.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}
