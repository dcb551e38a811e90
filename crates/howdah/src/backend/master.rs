//! The `--master` forms.

use std::fmt;
use std::str::FromStr;

use howdah_protocol::net::scheduler_address;
use howdah_protocol::{Error, Result, machine};

/// One for each of 127.0.0.2 to 127.0.0.254.
const MAX_LOCAL_EXECUTORS: u32 = 253;
const MAX_CORES: u32 = 4096;

/// Where a program's tasks run. The default is `local`, on every core.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Master {
    /// `local[N]`: threads of this process.
    Local {
        /// How many tasks run at once.
        cores: u32,
    },
    /// `local-cluster[E,C]`: a scheduler, and executors on 127.0.0.2 and up, that end with this process.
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
    /// `yarn`: a scheduler of this application's own, whose executors YARN starts.
    Yarn,
}

impl Default for Master {
    fn default() -> Self {
        Self::Local { cores: machine::cores() }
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
        } else if cfg!(not(target_os = "linux")) {
            Err(Error::Settings(format!(
                "`{text}` cannot be the master here, since executors run the driver's own binary on Linux; use \
                 local[CORES], or build with `cargo zigbuild --release --target x86_64-unknown-linux-gnu.2.17` and \
                 run that on the gateway"
            )))
        } else if let Some((executors, cores)) = inside("local-cluster").and_then(|counts| counts.split_once(','))
            && !cores.contains(',')
        {
            let executors = count(executors, "executors", MAX_LOCAL_EXECUTORS)?;
            Ok(Self::LocalCluster { executors, cores: count(cores, "cores", MAX_CORES)? })
        } else if text == "yarn" {
            Ok(Self::Yarn)
        } else if text.starts_with("df://") {
            Ok(Self::Remote { address: scheduler_address(text)? })
        } else {
            Err(bad("write local[CORES], local-cluster[EXECUTORS,CORES], df://HOST:PORT or yarn"))
        }
    }
}

impl fmt::Display for Master {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local { cores } => write!(f, "local[{cores}]"),
            Self::LocalCluster { executors, cores } => write!(f, "local-cluster[{executors},{cores}]"),
            Self::Remote { address } => write!(f, "df://{address}"),
            Self::Yarn => f.write_str("yarn"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masters_parse_and_print() {
        for text in ["local[3]", "local-cluster[3,1]", "df://scheduler.example:50050", "df://[::1]:1", "yarn"] {
            assert_eq!(text.parse::<Master>().unwrap().to_string(), text);
        }
        for text in ["local", "local[*]"] {
            assert_eq!(text.parse::<Master>().unwrap(), Master::default());
        }
        assert_eq!("local-cluster[2, 4]".parse::<Master>().unwrap(), Master::LocalCluster { executors: 2, cores: 4 });
        for (text, fix) in [
            ("local[0]", "cores must be from 1 to 4096"),
            ("local[-1]", "cores must be from 1 to 4096"),
            ("local-cluster[254,1]", "executors must be from 1 to 253"),
            ("local-cluster[2,1,1024]", "local-cluster[EXECUTORS,CORES]"),
            ("spark://host:7077", "df://HOST:PORT"),
            ("df://host", "df://HOST:PORT"),
            ("df://host:70000", "df://HOST:PORT"),
            ("", "local[CORES]"),
        ] {
            assert!(text.parse::<Master>().unwrap_err().to_string().contains(fix), "{text}");
        }
    }
}
