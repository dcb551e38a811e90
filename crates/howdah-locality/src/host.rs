//! Hosts, and when two spellings mean the same machine.

use std::collections::HashMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// A machine that holds data, as the storage system names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Host {
    /// A short name, a full name or an address.
    pub name: String,
    /// The IP address, if it is known.
    pub address: Option<String>,
    /// The rack, such as `/rack1`, if it is known.
    pub rack: Option<String>,
}

impl Host {
    /// A host of which only the name is known.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    fn spellings(&self) -> impl Iterator<Item = Name> {
        [Some(&self.name), self.address.as_ref()].into_iter().flatten().filter_map(|text| Name::parse(text))
    }
}

/// Where a live executor runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutorSite {
    /// The executor's id.
    pub id: String,
    /// Its host's address, short name and full name, as far as they are known.
    pub names: Vec<String>,
}

/// Whether `host` is the machine that goes by `names`.
///
/// Case does not matter, and a short name matches a full name that starts with it. Two different full names or
/// addresses never match by their first label.
///
/// ```
/// # use howdah_locality::{Host, same_host};
/// let names = ["10.0.0.7", "dn7", "dn7.east.example"].map(String::from);
/// assert!(same_host(&Host::named("DN7"), &names));
/// assert!(!same_host(&Host::named("dn7.west.example"), &names));
/// ```
pub fn same_host(host: &Host, names: &[String]) -> bool {
    let names = parse_all(names);
    host.spellings().any(|spelling| spelling.is_one_of(&names))
}

fn parse_all(names: &[String]) -> Vec<Name> {
    names.iter().filter_map(|text| Name::parse(text)).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Name {
    Address(IpAddr),
    Short(String),
    Full(String),
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_end_matches('.');
        if text.is_empty() {
            return None;
        }
        Some(match text.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => Self::Address(address.to_canonical()),
            Err(_) if text.contains('.') => Self::Full(text.to_lowercase()),
            Err(_) => Self::Short(text.to_lowercase()),
        })
    }

    /// What all names that can match this one have in common.
    fn stem(&self) -> Self {
        match self {
            Self::Full(name) => Self::Short(name.split('.').next().unwrap_or(name).to_owned()),
            other => other.clone(),
        }
    }

    fn is_one_of(&self, names: &[Name]) -> bool {
        if names.contains(self) {
            return true;
        }
        let stem = self.stem();
        let has_full_name = names.iter().any(|name| matches!(name, Self::Full(_)) && name.stem() == stem);
        match self {
            Self::Address(_) => false,
            Self::Short(_) => has_full_name,
            // A machine that knows its own domain has just said that it is another one.
            Self::Full(_) => !has_full_name && names.contains(&stem),
        }
    }
}

/// Finds the machines that [`same_host`] would accept, without trying each.
#[derive(Debug, Default)]
pub(crate) struct NameIndex {
    machines: Vec<Vec<Name>>,
    by_stem: HashMap<Name, Vec<usize>>,
}

impl NameIndex {
    /// Adds a machine and returns its number. Numbers count up from zero.
    pub(crate) fn add(&mut self, names: &[String]) -> usize {
        let machine = self.machines.len();
        let names = parse_all(names);
        for name in &names {
            self.by_stem.entry(name.stem()).or_default().push(machine);
        }
        self.machines.push(names);
        machine
    }

    /// The machines that are `host`, in ascending order.
    pub(crate) fn find(&self, host: &Host) -> Vec<usize> {
        let mut found = Vec::new();
        for spelling in host.spellings() {
            let candidates = self.by_stem.get(&spelling.stem()).into_iter().flatten();
            found.extend(candidates.filter(|&&machine| spelling.is_one_of(&self.machines[machine])));
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_machine_match_and_others_do_not() {
        let cases: [(&str, Option<&str>, &[&str], bool); 13] = [
            ("dn1", None, &["DN1.Example.com"], true),
            ("dn1.example.com.", None, &["dn1"], true),
            ("dn1.example.com", None, &["dn1", "DN1.EXAMPLE.COM"], true),
            ("dn1.example.com", None, &["dn1", "public.example.org"], true),
            ("storage-1", Some("10.0.0.1"), &["dn1", "10.0.0.1"], true),
            ("[0:0:0:0:0:0:0:1]", None, &["::1"], true),
            ("::ffff:10.0.0.1", None, &["10.0.0.1"], true),
            ("dn1.east.com", None, &["dn1.west.com"], false),
            ("dn1.east.com", None, &["dn1", "dn1.west.com"], false),
            ("10.0.0.1", None, &["10.0.0.2", "10"], false),
            ("127.0.0.3", Some("127.0.0.1"), &["127.0.0.2"], false),
            ("dn1", None, &["dn10.example.com"], false),
            ("", Some(""), &[""], false),
        ];
        for (name, address, names, expected) in cases {
            let host = Host { address: address.map(String::from), ..Host::named(name) };
            let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
            let mut index = NameIndex::default();
            index.add(&names);
            assert_eq!(same_host(&host, &names), expected, "{host:?} {names:?}");
            assert_eq!(index.find(&host) == [0], expected, "{host:?} {names:?}");
        }
    }
}
