//! Hadoop's setting for the modes of new files.

use crate::{Configuration, Error, Result};

/// `fs.permissions.umask-mode`, if it is set: an octal mask such as `027`, or what it permits, such as `u=rwx,g=rx,o=`.
pub fn umask(conf: &Configuration) -> Result<Option<u32>> {
    let setting = |key| Some((key, conf.get(key).filter(|value| !value.is_empty())?));
    let Some((key, value)) = setting("fs.permissions.umask-mode").or_else(|| setting("dfs.umaskmode")) else {
        return Ok(None);
    };
    let bits = |letters: &str, meaning: &[(char, u32)]| {
        letters.chars().try_fold(0, |all, letter| Some(all | meaning.iter().find(|(name, _)| *name == letter)?.1))
    };
    let symbolic = || {
        value.split(',').try_fold(0o777, |mask, clause| {
            let (who, may) = clause.trim().split_once('=')?;
            let who = bits(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?;
            Some(mask & !(who & bits(may, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?))
        })
    };
    let mask = u32::from_str_radix(&value, 8).ok().filter(|mask| *mask <= 0o777).or_else(symbolic);
    mask.map(Some).ok_or_else(|| Error::setting(key, format!("'{value}' is not a mask such as 022 or u=rwx,g=rx,o=")))
}
