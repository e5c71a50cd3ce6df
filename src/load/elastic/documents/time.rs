//! Draws a document's time, and writes it in its three forms.

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::Offset;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::load::days::{DAY_MS, Days};
use crate::load::random::Rng;

const HOUR_MS: f64 = 3_600_000.0;
const DAYTIME_DEVIATION_MS: f64 = 3.6 * HOUR_MS;
const MONTHS: &[u8; 36] = b"JanFebMarAprMayJunJulAugSepOctNovDec";

#[derive(Clone)]
pub struct TimeDraw {
    /// With none, it is the current time.
    days: Option<Days>,
    /// The share of times that gather around noon.
    daytime: f64,
    /// The others are moved back by up to this.
    drift_ms: i64,
}

#[derive(Clone, Copy)]
pub enum Form {
    /// `2016.01.31`, as in an index's name.
    Day,
    /// `31/Jan/2016:12:00:00 +0000`, as in an access log.
    Log,
}

impl TimeDraw {
    pub fn new(days: &str, daytime: f64, drift_hours: f64) -> Result<Self> {
        let days = Some(days).filter(|days| !days.is_empty()).map(Days::parse).transpose()?;
        Ok(Self {
            days,
            daytime: daytime.clamp(0.0, 1.0),
            drift_ms: (drift_hours.clamp(0.0, 24.0 * 365.0) * HOUR_MS) as i64,
        })
    }

    /// As `2016-01-31T12:00:00.000Z`.
    pub fn write(&self, rng: &mut Rng, out: &mut Vec<u8>) {
        let ms = match self.days {
            None => Timestamp::now().as_millisecond(),
            Some(days) if self.daytime > 0.0 && rng.random_bool(self.daytime) => {
                let from_noon = (rng.sample::<f64, _>(StandardNormal) * DAYTIME_DEVIATION_MS) as i64;
                rng.random_range(days.first..=days.last) * DAY_MS + (DAY_MS / 2 + from_noon).rem_euclid(DAY_MS)
            }
            Some(days) => rng.random_range(days.milliseconds()) - rng.random_range(0..=self.drift_ms),
        };
        let time = Offset::UTC.to_datetime(Timestamp::from_millisecond(ms).expect("days lie well within the range"));
        let (mut text, year, milli) = (*b"0000-00-00T00:00:00.000Z", time.year(), time.millisecond());
        let clock = [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(i16::from);
        let pairs = [year / 100, year % 100].into_iter().chain(clock).chain([milli / 10]);
        for (place, pair) in [0, 2, 5, 8, 11, 14, 17, 20].into_iter().zip(pairs) {
            text[place] += (pair / 10) as u8;
            text[place + 1] += (pair % 10) as u8;
        }
        text[22] += (milli % 10) as u8;
        out.extend_from_slice(&text);
    }
}

impl Form {
    /// From what [`TimeDraw::write`] wrote.
    pub fn write(self, iso: &[u8], out: &mut Vec<u8>) {
        let [y1, y2, y3, y4, _, m1, m2, _, d1, d2, _, ref clock @ ..] =
            *iso.first_chunk::<19>().expect("a time has more bytes");
        match self {
            Self::Day => out.extend_from_slice(&[y1, y2, y3, y4, b'.', m1, m2, b'.', d1, d2]),
            Self::Log => {
                let month = &MONTHS[3 * usize::from(10 * (m1 - b'0') + (m2 - b'0') - 1)..];
                out.extend_from_slice(&[d1, d2, b'/', month[0], month[1], month[2], b'/', y1, y2, y3, y4, b':']);
                out.extend_from_slice(clock);
                out.extend_from_slice(b" +0000");
            }
        }
    }
}
