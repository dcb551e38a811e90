//! Time zones, with Java's rules for the hours that a change of clocks skips or repeats.

use arrow::array::timezone::Tz;
use chrono::{Datelike, Local, NaiveDateTime, Offset, TimeDelta, TimeZone};
use howdah_hadoop::Configuration;
use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::options::Options;
use crate::{Error, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Zone {
    /// As Arrow spells it.
    name: String,
    rules: Tz,
}

/// The zone that a session starts in: the one that `spark.sql.session.timeZone` names, or else this machine's.
pub fn default_zone(settings: &Configuration) -> String {
    settings.get("spark.sql.session.timeZone").unwrap_or_else(|| {
        let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
        let known = name.and_then(|name| Zone::parse(name.trim_start_matches(':')).ok());
        known.map_or_else(|| Local::now().offset().to_string(), String::from)
    })
}

impl Zone {
    pub(crate) fn utc() -> Self {
        Self::parse("Z").expect("UTC is a zone")
    }

    /// Takes a name such as `Europe/Oslo`, or an offset such as `Z`, `+01:00` or `GMT+1`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let offset = ["UTC", "GMT"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let name = match offset.as_bytes() {
            [] | [b'Z'] => "+00:00".to_owned(),
            [b'+' | b'-', b'0'..=b'9'] | [b'+' | b'-', b'0'..=b'9', b':', ..] => {
                format!("{}0{}", &offset[..1], &offset[1..])
            }
            [b'+' | b'-', ..] => offset.to_owned(),
            _ => text.to_owned(),
        };
        let Ok(rules) = name.parse() else {
            refuse!("{text:?} is not a time zone; use a name such as Europe/Oslo, or an offset such as +01:00")
        };
        Ok(Self { name, rules })
    }

    pub(crate) fn option(options: &mut Options) -> Result<Option<Self>> {
        options.text(&["timeZone"])?.as_deref().map(Self::parse).transpose()
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Its name for Java's `TimeZone`.
    #[cfg(feature = "orc")]
    pub(crate) fn java_name(&self) -> String {
        match &*self.name {
            "+00:00" => "UTC".into(),
            offset if offset.starts_with(['+', '-']) => format!("GMT{offset}"),
            name => name.into(),
        }
    }

    /// How many seconds its clocks are ahead of UTC at this time in UTC.
    pub(crate) fn offset_at(&self, instant: NaiveDateTime) -> i32 {
        self.rules.offset_from_utc_datetime(&in_listed_year(instant)).fix().local_minus_utc()
    }

    /// The same for a time on its own clocks. One that is skipped or repeated has the offset from before the change.
    pub(crate) fn offset_of_local(&self, local: NaiveDateTime) -> i32 {
        match self.rules.offset_from_local_datetime(&in_listed_year(local)).earliest() {
            Some(offset) => offset.fix().local_minus_utc(),
            None => self.offset_at(local - TimeDelta::days(1)),
        }
    }

    /// The same by Java's old classes, for which a repeated time is the second one.
    pub(crate) fn later_offset_of_local(&self, local: NaiveDateTime) -> i32 {
        let later = self.rules.offset_from_local_datetime(&in_listed_year(local)).latest();
        later.map_or_else(|| self.offset_of_local(local), |offset| offset.fix().local_minus_utc())
    }
}

/// The rules are listed only up to 2099. The last ones hold for ever, so a year with the same weekdays has the same.
fn in_listed_year(time: NaiveDateTime) -> NaiveDateTime {
    let mut twins = (2040..=2099).rev().take_while(|_| time.year() > 2099).filter_map(|year| time.with_year(year));
    twins.find(|twin| twin.weekday() == time.weekday()).unwrap_or(time)
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        Self::parse(&name)
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}
