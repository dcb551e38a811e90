//! Which AWS profile applies, and in which files. `aws-config` reads them.

use std::io::ErrorKind;

use aws_config::profile::ProfileSet;
use aws_runtime::env_config::file::{EnvConfigFileKind as Kind, EnvConfigFiles};
use howdah_hadoop::{Error, Result};

use crate::root_cause::root_cause;

#[derive(Clone)]
pub(crate) struct ProfileChoice {
    /// `None` for any `default` profile. One that is named must exist.
    pub name: Option<String>,
    pub config: Option<String>,
    pub credentials: Option<String>,
}

/// The chosen profile as the files were at one moment.
pub(crate) struct Profile {
    pub files: EnvConfigFiles,
    sections: ProfileSet,
}

impl ProfileChoice {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("default")
    }

    pub(crate) async fn load(&self) -> Result<Profile> {
        let mut files = EnvConfigFiles::builder();
        for (kind, path) in [(Kind::Config, &self.config), (Kind::Credentials, &self.credentials)] {
            files = files.with_contents(kind, path.as_deref().map(read).transpose()?.unwrap_or_default());
        }
        let (files, name) = (files.build(), self.name().to_owned());
        let places = Vec::from_iter([&self.config, &self.credentials].into_iter().flatten().cloned()).join(" or ");
        let sections =
            aws_config::profile::load(&Default::default(), &Default::default(), &files, Some(name.into())).await;
        let sections = sections.map_err(|error| Error::setting(&places, root_cause(&error)))?;
        match &self.name {
            Some(name) if sections.get_profile(name).is_none() => {
                Err(Error::setting("AWS_PROFILE", format!("there is no profile {name:?} in {places}")))
            }
            _ => Ok(Profile { files, sections }),
        }
    }
}

impl Profile {
    pub(super) fn get(&self, key: &str) -> Option<String> {
        self.sections.get(key).filter(|value| !value.is_empty()).map(str::to_owned)
    }
}

/// A missing file is empty. Editors on Windows begin one with a byte order mark, which AWS's parser refuses.
fn read(path: &str) -> Result<String> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(String::new()),
        Err(error) => Err(Error::io("read", path, error)),
    }
}
