//! The `--master` forms.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// One for each of 127.0.0.2 to 127.0.0.254.
const MAX_LOCAL_EXECUTORS: u32 = 253;
const MAX_CORES: u32 = 4096;

/// Where a program's tasks run. The default is `local`, on every core.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Master {
    /// `local[N]`: a scheduler and an executor inside this process.
    Local {
        /// How many tasks run at once.
        cores: u32,
    },
    /// `local-cluster[E,C]`: a scheduler inside this process, and executor processes on 127.0.0.2 and up.
    LocalCluster {
        /// How many processes.
        executors: u32,
        /// How many tasks each runs at once.
        cores: u32,
    },
    /// `df://HOST:PORT`: a running scheduler.
    Remote {
        /// Its host and port.
        address: String,
    },
}

impl Master {
    pub(crate) fn every_core() -> u32 {
        std::thread::available_parallelism().map_or(1, |cores| cores.get() as u32)
    }

    /// The `HOST:PORT` in `text`, which may start with `df://`.
    pub(crate) fn scheduler_address(text: &str) -> Result<String> {
        let address = text.strip_prefix("df://").unwrap_or(text).trim_end_matches('/');
        let valid = address.parse::<http::uri::Authority>().is_ok_and(|parsed| {
            !parsed.host().is_empty() && parsed.port_u16().is_some_and(|port| port > 0) && !address.contains('@')
        });
        if !valid {
            return Err(Error::Settings(format!("`{text}` is not a scheduler's address; write df://HOST:PORT")));
        }
        Ok(address.to_owned())
    }
}

impl Default for Master {
    fn default() -> Self {
        Self::Local { cores: Self::every_core() }
    }
}

impl FromStr for Master {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let bad = |fix: &str| Error::Settings(format!("`{text}` is not a master; {fix}"));
        let inside = |form: &str| text.strip_prefix(form)?.strip_prefix('[')?.strip_suffix(']');
        let count = |number: &str, what: &str, most: u32| {
            let count = number.trim().parse().ok().filter(|count| (1..=most).contains(count));
            count.ok_or_else(|| bad(&format!("the number of {what} must be from 1 to {most}")))
        };
        if text == "local" || inside("local") == Some("*") {
            Ok(Self::default())
        } else if let Some(cores) = inside("local") {
            Ok(Self::Local { cores: count(cores, "cores", MAX_CORES)? })
        } else if let Some((executors, cores)) = inside("local-cluster").and_then(|counts| counts.split_once(','))
            && !cores.contains(',')
        {
            let executors = count(executors, "executors", MAX_LOCAL_EXECUTORS)?;
            Ok(Self::LocalCluster { executors, cores: count(cores, "cores", MAX_CORES)? })
        } else if text.starts_with("df://") {
            Ok(Self::Remote { address: Self::scheduler_address(text)? })
        } else {
            Err(bad("write local[CORES], local-cluster[EXECUTORS,CORES] or df://HOST:PORT"))
        }
    }
}

impl fmt::Display for Master {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local { cores } => write!(f, "local[{cores}]"),
            Self::LocalCluster { executors, cores } => write!(f, "local-cluster[{executors},{cores}]"),
            Self::Remote { address } => write!(f, "df://{address}"),
        }
    }
}
