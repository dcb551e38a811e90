//! Cuts a JDBC URL, or one of a database's own client, into its parts.
//!
//! A password with a stray `&`, `/` or `@` spills into the other parts, so no message here quotes any of them.

use howdah_hadoop::Result;
use percent_encoding::percent_decode_str;

use crate::dialect::Dialect;
use crate::error::refuse;

const FORM: &str = "write jdbc:postgresql://HOST:PORT/DATABASE?user=NAME, or the same with jdbc:mysql://";
const ESCAPE: &str = "in a password, write each of % & ? / @ as its percent code";

pub(super) struct Url {
    pub(super) dialect: Dialect,
    /// MariaDB's driver gives some parameters another meaning than MySQL's.
    pub(super) is_for_mariadb: bool,
    pub(super) hosts: Vec<(String, u16)>,
    pub(super) database: Option<String>,
    pub(super) parameters: Vec<(String, String)>,
}

impl Url {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let url = url.trim();
        let (is_jdbc, url) = url.strip_prefix("jdbc:").map_or((false, url), |rest| (true, rest));
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        let dialect = match scheme {
            "postgresql" | "postgres" => Dialect::Postgres,
            "mysql" | "mariadb" => Dialect::MySql,
            _ => refuse!("the database's URL is not one of PostgreSQL, MySQL or MariaDB; {FORM}"),
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_once('/').unwrap_or((rest, "")),
            None if dialect == Dialect::Postgres && !rest.contains([':', '@']) => ("", rest.trim_start_matches('/')),
            None => refuse!("the database's URL names a mode such as replication, which is not supported; {FORM}"),
        };
        if database.contains(['@', '=']) {
            refuse!("the database's name in its URL holds @ or =; parameters follow a ?, and {ESCAPE}");
        }
        let (login, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let mut parameters = Vec::new();
        for (key, value) in [("user", user), ("password", password)].into_iter().filter(|it| !it.1.is_empty()) {
            parameters.push((key.to_owned(), decode(value)?));
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            if !key.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)) {
                refuse!("a parameter of the database's URL is not NAME=VALUE; {ESCAPE}");
            }
            // The drivers decode as an HTML form does, except MariaDB's, which takes each value as it stands.
            let value = match (is_jdbc, scheme) {
                (true, "mariadb") => value.to_owned(),
                (true, _) => decode(&value.replace('+', " "))?,
                (false, _) => decode(value)?,
            };
            parameters.push((key.to_owned(), value));
        }
        Ok(Self {
            dialect,
            is_for_mariadb: scheme == "mariadb",
            hosts: hosts.split(',').map(|host| host_and_port(host, dialect)).collect::<Result<_>>()?,
            database: Some(decode(database)?).filter(|name| !name.is_empty()),
            parameters,
        })
    }
}

fn decode(text: &str) -> Result<String> {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => Ok(decoded.into_owned()),
        Err(_) => refuse!("a percent code in the database's URL is not UTF-8; {ESCAPE}"),
    }
}

fn host_and_port(text: &str, dialect: Dialect) -> Result<(String, u16)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()),
        _ => (text, Some(if dialect == Dialect::Postgres { 5432 } else { 3306 })),
    };
    let name = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
    let is_valid = match name {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => host.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it)),
    };
    match port {
        Some(port) if is_valid => Ok((name.unwrap_or(if host.is_empty() { "localhost" } else { host }).into(), port)),
        _ => refuse!("the database's URL has no valid HOST:PORT; {FORM}, and {ESCAPE}"),
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn hosts_ports_and_names_are_found() {
        let parts = |url| Url::parse(url).map(|url| (url.hosts, url.database)).unwrap();
        let host = |name: &str, port| (name.to_owned(), port);
        assert_eq!(parts("jdbc:postgresql:sales"), (vec![host("localhost", 5432)], Some("sales".into())));
        assert_eq!(parts("jdbc:mysql://db_1/"), (vec![host("db_1", 3306)], None));
        let hosts = vec![host("::1", 5432), host("b", 7)];
        assert_eq!(parts("postgres://ann:p@ss@[::1],b:7/my%20db?sslmode=require"), (hosts, Some("my db".into())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_escaped_password_comes_back(password in ".{1,12}") {
            let escaped = utf8_percent_encode(&password, NON_ALPHANUMERIC);
            for url in [format!("jdbc:mysql://h/d?user=u&password={escaped}"), format!("postgres://u:{escaped}@h/d")] {
                prop_assert_eq!(&Url::parse(&url).unwrap().parameters[1], &("password".to_owned(), password.clone()));
            }
        }

        #[test]
        fn no_part_of_an_unescaped_password_is_shown(odd in "[:/?&=@%#,+ \\[\\]]{0,3}") {
            let password = format!("SECRET{odd}SECRET");
            for url in [format!("jdbc:mysql://h/d?user=u&password={password}"), format!("postgres://u:{password}@h/d")] {
                let shown = Url::parse(&url).map(|url| format!("{:?} {:?}", url.hosts, url.database));
                prop_assert!(!shown.unwrap_or_else(|error| error.to_string()).contains("SECRET"), "{}", url);
            }
        }
    }
}
