//! S3A's timeouts, with its defaults.

use std::time::Duration;

use howdah_hadoop::Result;

use super::sources::Sources;

/// S3A raises shorter timeouts to this, since many site files hold seconds where it reads milliseconds.
const SHORTEST: Duration = Duration::from_secs(15);

/// Stands for no limit.
const YEAR: Duration = Duration::from_secs(365 * 86_400);

#[derive(Debug, PartialEq)]
pub(crate) struct Timeouts {
    pub connect: Duration,
    /// How long a connection may carry nothing. A slow one that keeps moving never meets this.
    pub silence: Duration,
    /// How long a request may take until its answer begins.
    pub request: Duration,
    /// The same for a request that uploads data.
    pub upload: Duration,
    /// The same for an endpoint that has never answered, unless the settings choose a timeout.
    pub first_answer: Option<Duration>,
}

impl Timeouts {
    pub(super) fn read(sources: &Sources) -> Result<Self> {
        let connect = sources.duration("connection.establish.timeout")?;
        let silence = sources.duration("connection.timeout")?;
        let request = sources.duration("connection.request.timeout")?;
        let upload = sources.duration("connection.part.upload.timeout")?;
        let unless_zero = |time: Duration| Some(time).filter(|time| !time.is_zero());
        let first_answer = connect.or(silence).or(request).is_none().then_some(SHORTEST);
        let request = unless_zero(request.unwrap_or(Duration::from_secs(60))).map_or(YEAR, |time| time.max(SHORTEST));
        Ok(Self {
            connect: connect.unwrap_or(Duration::from_secs(30)).max(SHORTEST),
            silence: silence.unwrap_or(Duration::from_secs(200)).max(SHORTEST),
            request,
            upload: unless_zero(upload.unwrap_or(Duration::from_secs(15 * 60))).unwrap_or(request),
            first_answer,
        })
    }
}
