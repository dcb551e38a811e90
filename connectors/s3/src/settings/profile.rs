//! Reads the active profile from the AWS `config` and `credentials` files.

use std::collections::HashMap;
use std::io::ErrorKind;

use howdah_hadoop::{Error, Result};
use ini::{Ini, ParseOption};

use super::Sources;

pub(super) struct Profile {
    pub name: String,
    values: HashMap<String, String>,
}

impl Profile {
    /// The profile that the settings or `AWS_PROFILE` name, which must exist, or else any `default` one.
    pub(super) fn load(sources: &Sources) -> Result<Self> {
        let chosen = sources.get("auth.profile.name").or_else(|| sources.variable("AWS_PROFILE"));
        let name = chosen.clone().unwrap_or_else(|| "default".to_owned());
        let in_home = |file| sources.variable("HOME").map(|home| format!("{home}/.aws/{file}"));
        let files = [
            sources.variable("AWS_CONFIG_FILE").or_else(|| in_home("config")),
            sources
                .get("auth.profile.file")
                .or_else(|| sources.variable("AWS_SHARED_CREDENTIALS_FILE"))
                .or_else(|| in_home("credentials")),
        ];
        let files: Vec<String> = files.into_iter().flatten().collect();

        let mut values = HashMap::new();
        let mut found = false;
        for file in &files {
            let ini = read_ini(file)?;
            for section in ini.section_all(Some(&name)).chain(ini.section_all(Some(format!("profile {name}")))) {
                found = true;
                values.extend(section.iter().map(|(key, value)| (key.to_ascii_lowercase(), value.to_owned())));
            }
        }
        if chosen.is_some() && !found {
            return Err(Error::setting(
                "AWS_PROFILE",
                format!("there is no profile {name:?} in {}", files.join(" or ")),
            ));
        }
        Ok(Self { name, values })
    }

    pub(super) fn get(&self, key: &str) -> Option<String> {
        self.values.get(key).filter(|value| !value.is_empty()).cloned()
    }
}

fn read_ini(file: &str) -> Result<Ini> {
    // Secret keys are taken as they stand, whatever quotes or backslashes they hold.
    let literal = ParseOption { enabled_quote: false, enabled_escape: false, ..ParseOption::default() };
    match Ini::load_from_file_opt(file, literal) {
        Ok(ini) => Ok(ini),
        Err(ini::Error::Io(error)) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Ini::new())
        }
        Err(ini::Error::Io(error)) => Err(Error::io("read", file, error)),
        Err(ini::Error::Parse(error)) => {
            Err(Error::setting(file, format!("line {} is not a [section] or key = value", error.line)))
        }
    }
}
