//! Finds the password, where the URL says or where the database's own client would.

use std::path::{Path, PathBuf};

use howdah_hadoop::{Error, Result};

use super::parameters::Parameters;
use crate::dialect::Dialect;
use crate::error::refuse;

/// The host, port, database and user, as a line of `.pgpass` has them.
pub(super) type Login<'a> = [&'a str; 4];

pub(super) fn take(dialect: Dialect, logins: &[Login], from: &mut Parameters) -> Result<Option<String>> {
    let (file, variable, passfile) = (from.take("passwordFile"), from.take("passwordEnv"), from.take("passfile"));
    match (from.take("password"), file, variable) {
        (_, Some(file), _) => Ok(read(file.as_ref())?.lines().next().map(str::to_owned)),
        (_, _, Some(variable)) => match std::env::var(&variable) {
            Ok(password) => Ok(Some(password)),
            Err(_) => refuse!("the variable that passwordEnv names is not set"),
        },
        (Some(password), ..) => Ok(Some(password)),
        _ if dialect == Dialect::Postgres => {
            if let (None, Ok(password)) = (&passfile, std::env::var("PGPASSWORD")) {
                return Ok(Some(password));
            }
            let named = passfile.or_else(|| std::env::var("PGPASSFILE").ok()).map(PathBuf::from);
            let text = named.or_else(|| at_home(".pgpass")).map(|file| read(&file)).transpose()?.unwrap_or_default();
            Ok(logins.iter().find_map(|login| in_pgpass(&text, login)))
        }
        _ => match (std::env::var("MYSQL_PWD"), passfile.map(PathBuf::from).or_else(|| at_home(".my.cnf"))) {
            (Ok(password), _) => Ok(Some(password)),
            (_, Some(file)) => Ok(in_option_file(&read(&file)?)),
            _ => Ok(None),
        },
    }
}

fn at_home(name: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(name)).filter(|file| file.exists())
}

fn read(file: &Path) -> Result<String> {
    let text = std::fs::read_to_string(file).map_err(|error| Error::io("read", file.display(), error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn in_pgpass(text: &str, login: &Login) -> Option<String> {
    text.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        let (mut fields, mut characters) = (vec![String::new()], line.chars());
        while let Some(character) = characters.next() {
            match character {
                ':' => fields.push(String::new()),
                '\\' => fields.last_mut()?.push(characters.next().unwrap_or('\\')),
                _ => fields.last_mut()?.push(character),
            }
        }
        let applies = fields.iter().zip(login).all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(login.len()).filter(|_| applies)
    })
}

/// Such a file has lines with no value, and directives, so it is not an INI file.
fn in_option_file(text: &str) -> Option<String> {
    let (mut is_for_clients, mut password) = (false, None);
    for line in text.lines().map(str::trim) {
        if line.starts_with('[') {
            is_for_clients = line.starts_with("[client]");
        } else if let Some((key, value)) = line.split_once('=')
            && is_for_clients
            && key.trim() == "password"
        {
            let quoted = |quote| Some(value.trim().strip_prefix(quote)?.rsplit_once(quote)?.0);
            password = quoted('"').or_else(|| quoted('\'')).or_else(|| value.split('#').next().map(str::trim));
        }
    }
    password.map(|password| password.replace(r"\\", r"\"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clients_own_files_are_read() {
        let pgpass = "#h:1:d:u:no\r\nh:2:*:u:other\r\n*:1:d:u:a\\:b\\\\c\r\n*:*:*:*:last";
        assert_eq!(in_pgpass(pgpass, &["h", "1", "d", "u"]).as_deref(), Some("a:b\\c"));
        assert_eq!(in_pgpass("h:1:d:u", &["h", "1", "d", "u"]), None);
        let options = "!includedir /etc\n[client]\ncompress\npassword = \"a#b\" # mine\n[mysqld]\npassword=no";
        assert_eq!(in_option_file(options).as_deref(), Some("a#b"));
        assert_eq!(in_option_file("[client]\npassword=plain # mine").as_deref(), Some("plain"));
    }
}
