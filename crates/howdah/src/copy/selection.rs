//! Which paths a copy is about. The same rules hold below the source and below the target.

use super::pattern::{Fit, Pattern};
use super::request::FileCopy;
use super::staging::is_staging;
use crate::Result;
use howdah_core::classify;

pub(super) struct Selection {
    /// The part of the source from its first wildcard on.
    pub(super) glob: Option<Pattern>,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// A mirror never deletes what jobs stage, so it must not copy that either.
    leaves_staging: bool,
}

impl Selection {
    pub(super) fn new(request: &FileCopy) -> Result<Self> {
        let parse = |verb: &str, texts: &[String]| -> Result<Vec<Pattern>> {
            let invalid = |text: &String, error| classify::invalid(format_args!("cannot {verb} {text:?}: {error}"));
            texts.iter().map(|text| Pattern::new(text).map_err(|error| invalid(text, error))).collect()
        };
        let (include, exclude) = (parse("include", &request.include)?, parse("exclude", &request.exclude)?);
        Ok(Self { glob: None, include, exclude, leaves_staging: request.delete })
    }

    pub(super) fn fit(&self, relative: &str, is_dir: bool) -> Fit {
        if self.excludes(relative, is_dir) || (self.leaves_staging && relative.split('/').any(is_staging)) {
            return Fit::Outside;
        }
        let included = self.include.iter().map(|it| it.fit(relative, is_dir)).max();
        included.unwrap_or(Fit::Within).min(self.glob_fit(relative, is_dir))
    }

    pub(super) fn glob_fit(&self, relative: &str, is_dir: bool) -> Fit {
        self.glob.as_ref().map_or(Fit::Within, |glob| glob.fit(relative, is_dir))
    }

    pub(super) fn excludes(&self, relative: &str, is_dir: bool) -> bool {
        self.exclude.iter().any(|it| it.fit(relative, is_dir) == Fit::Within)
    }
}
