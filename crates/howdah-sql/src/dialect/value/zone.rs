//! Time zones, as Java names and applies them.

use std::fmt;

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;
use datafusion::common::Result;
use datafusion::config::ConfigOptions;

use super::civil::{DAY, SECOND, civil, days_of, is_leap};
use super::signed;
use crate::error::refuse;

/// The old three-letter names that Java still takes.
const SHORT_NAMES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
    CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris \
    IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia NET=Asia/Yerevan \
    NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico PST=America/Los_Angeles \
    SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh EST=-05:00 MST=-07:00 HST=-10:00";

/// chrono-tz lists changes of the clocks up to this year.
const LAST_LISTED_YEAR: i64 = 2099;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    /// Seconds east of Greenwich.
    Fixed(i32),
    Region(Tz),
}

impl Zone {
    pub(crate) const UTC: Self = Self::Fixed(0);

    pub(crate) fn parse(name: &str) -> Result<Self> {
        match Self::named(name) {
            Some(zone) => Ok(zone),
            None => refuse!(
                "'{name}' is not a time zone; give a region such as 'Asia/Tokyo', or an offset such as '+09:00'"
            ),
        }
    }

    /// The session's zone.
    pub(crate) fn of(options: &ConfigOptions) -> Result<Self> {
        options.execution.time_zone.as_deref().map_or(Ok(Self::UTC), Self::parse)
    }

    /// This machine's zone, which is where Spark's sessions start too.
    pub(crate) fn local() -> Self {
        let name = std::env::var("TZ").ok().or_else(|| iana_time_zone::get_timezone().ok());
        let named = name.and_then(|name| Self::named(name.trim_start_matches(':')));
        named.unwrap_or_else(|| Self::Fixed(chrono::Local::now().offset().local_minus_utc()))
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        if matches!(name, "Z" | "UT" | "UTC" | "GMT" | "Etc/UTC") {
            return Some(Self::UTC);
        }
        let offset = ["UTC", "GMT", "UT"].iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
        if offset.starts_with(['+', '-']) {
            return Self::fixed(offset);
        }
        match SHORT_NAMES.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')) {
            Some(long) => Self::named(long),
            None => name.parse().ok().map(Self::Region),
        }
    }

    fn fixed(offset: &str) -> Option<Self> {
        let (is_west, digits) = signed(offset);
        let parts: Vec<&[u8]> = match digits.len() {
            4 | 6 if !digits.contains(':') => digits.as_bytes().chunks(2).collect(),
            _ => digits.split(':').map(str::as_bytes).collect(),
        };
        let mut seconds = 0;
        for (index, part) in parts.into_iter().enumerate() {
            if index > 2 || !matches!(part.len(), 1 | 2) || !part.iter().all(u8::is_ascii_digit) {
                return None;
            }
            let number = part.iter().fold(0, |number, digit| number * 10 + i32::from(digit - b'0'));
            seconds += Some(number).filter(|number| *number < 60)? * [3600, 60, 1][index];
        }
        (seconds <= 18 * 3600).then_some(Self::Fixed(if is_west { -seconds } else { seconds }))
    }

    /// How far ahead of UTC the clocks are at an instant.
    pub(crate) fn offset_seconds(self, micros: i64) -> i32 {
        let region = match self {
            Self::Fixed(seconds) => return seconds,
            Self::Region(region) => region,
        };
        let mut seconds = micros.div_euclid(SECOND).max(days_of(1, 1, 1) * (DAY / SECOND));
        if seconds >= days_of(LAST_LISTED_YEAR, 12, 31) * (DAY / SECOND) {
            // The last rules hold for ever, so a listed year with the same calendar has the same changes.
            let year = civil(micros.div_euclid(DAY)).0;
            let days_since = |twin: i64| days_of(year, 1, 1) - days_of(twin, 1, 1);
            let twin =
                (2040..=LAST_LISTED_YEAR).rfind(|&twin| is_leap(twin) == is_leap(year) && days_since(twin) % 7 == 0);
            seconds -= twin.map_or(0, days_since) * (DAY / SECOND);
        }
        DateTime::from_timestamp(seconds, 0)
            .map_or(0, |instant| region.offset_from_utc_datetime(&instant.naive_utc()).fix().local_minus_utc())
    }

    fn offset(self, micros: i64) -> i64 {
        i64::from(self.offset_seconds(micros)) * SECOND
    }

    /// What the clocks show at an instant.
    pub(crate) fn to_local(self, micros: i64) -> i64 {
        micros.saturating_add(self.offset(micros))
    }

    /// When the clocks show `local`: the first time if they do twice, and later by the gap if they skip it.
    pub(crate) fn to_instant(self, local: i64) -> i64 {
        let [before, after] = [-DAY, DAY].map(|margin| self.offset(local.saturating_add(margin)));
        let fits = |offset: i64| self.offset(local.saturating_sub(offset)) == offset;
        local.saturating_sub(if before == after || fits(before) || !fits(after) { before } else { after })
    }

    /// Changes what the clocks show at an instant, keeping their offset if that is possible.
    pub(super) fn shift(self, micros: i64, change: impl FnOnce(i64) -> Option<i64>) -> Option<i64> {
        let offset = self.offset(micros);
        let local = change(micros.checked_add(offset)?)?;
        let kept = local.checked_sub(offset)?;
        Some(if self.offset(kept) == offset { kept } else { self.to_instant(local) })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Region(region) => f.write_str(region.name()),
            Self::Fixed(0) => f.write_str("UTC"),
            Self::Fixed(offset) => {
                let (sign, seconds) = (if offset < 0 { '-' } else { '+' }, offset.abs());
                write!(f, "{sign}{:02}:{:02}", seconds / 3600, seconds / 60 % 60)?;
                if seconds % 60 == 0 { Ok(()) } else { write!(f, ":{:02}", seconds % 60) }
            }
        }
    }
}
