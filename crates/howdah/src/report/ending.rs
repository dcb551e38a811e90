//! How a program ended, which is more than how its last job did.

use super::model::Report;
use super::status::Status;
use howdah_protocol::yarn::INTERRUPTED;

impl Report {
    /// Settles the status. The first account stands, except that a success may still turn out to be a failure.
    pub(super) fn conclude(&mut self, was_interrupted: bool, failure: Option<String>) {
        (self.status, self.error) = match (self.status, failure) {
            (Status::Running, _) if was_interrupted => (Status::Killed, Some("the driver was interrupted".into())),
            (Status::Running | Status::Succeeded, Some(failure)) => (Status::Failed, Some(failure)),
            (Status::Running, None) => match self.jobs.values().next_back().and_then(|job| job.error.clone()) {
                Some(failure) => (Status::Failed, Some(failure)),
                None => (Status::Succeeded, None),
            },
            _ => return,
        };
    }

    /// Returns whether the process's exit code has changed the status.
    pub(super) fn note_exit(&mut self, code: i32) -> bool {
        let failure = (code != 0).then(|| format!("the program exited with code {code}; see its standard error"));
        let before = self.status;
        self.conclude(code == INTERRUPTED, failure);
        self.status != before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_success_gives_way_to_later_news() {
        let after_exit = |was_interrupted, failure: Option<&str>, code| {
            let mut report = Report::default();
            report.conclude(was_interrupted, failure.map(Into::into));
            // Stopping a context again looks like an interruption.
            report.conclude(true, None);
            report.note_exit(code);
            serde_json::json!([report.status, report.error]).to_string()
        };
        assert_eq!(after_exit(false, None, 0), r#"["succeeded",null]"#);
        assert!(after_exit(false, None, 3).starts_with(r#"["failed","the program exited with code 3"#));
        assert_eq!(after_exit(false, Some("no rows"), 1), r#"["failed","no rows"]"#);
        assert_eq!(after_exit(true, Some("cancelled"), 1), r#"["killed","the driver was interrupted"]"#);
    }
}
