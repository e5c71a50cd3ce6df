//! One load that several agents share: each one's part of it, and their totals put together.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Totals;
use super::engine::Plan;
use crate::artifact::LoadPoint;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Part {
    /// From 0.
    pub index: usize,
    pub of: usize,
    pub start_at: Option<Timestamp>,
}

impl Part {
    pub const WHOLE: Self = Self { index: 0, of: 1, start_at: None };

    /// Returns by how many seconds it was too late for that.
    pub(super) async fn await_start(self) -> f64 {
        let Some(start_at) = self.start_at else { return 0.0 };
        tokio::time::sleep(Timestamp::now().duration_until(start_at).try_into().unwrap_or_default()).await;
        Timestamp::now().duration_since(start_at).as_secs_f64()
    }
}

impl Plan {
    pub(super) fn take_its_part(&mut self) {
        let (index, of) = (self.part.index as u64, self.part.of as u64);
        self.count = self.count.map(|count| count / of + u64::from(index < count % of));
        self.jobs.iter_mut().for_each(|job| job.rate = job.rate.map(|rate| rate / of as f64));
    }
}

impl Totals {
    /// Counts and histograms add up exactly.
    pub fn merge(mut self, other: Self) -> Self {
        self.tally.add(&other.tally);
        self.plan.jobs.extend(other.plan.jobs);
        self.plan.threads += other.plan.threads;
        self.efforts.extend(other.efforts);
        self.set_up_errors.extend(other.set_up_errors);
        self.interrupted |= other.interrupted;
        (self.seconds, self.planned_s) = (self.seconds.max(other.seconds), self.planned_s.max(other.planned_s));

        // The one that ran longer has the points that cover both.
        let end = |points: &[LoadPoint]| points.last().map_or(0.0, |point| point.until_s);
        let (mut longer, mut shorter) = (self.timeline, other.timeline);
        if end(&longer) < end(&shorter) {
            std::mem::swap(&mut longer, &mut shorter);
        }
        let mut from_s = 0.0;
        for point in shorter {
            let middle_s = (std::mem::replace(&mut from_s, point.until_s) + point.until_s) / 2.0;
            let index = longer.partition_point(|other| other.until_s < middle_s).min(longer.len() - 1);
            longer[index] = point.joined(&longer[index]);
        }
        Self { timeline: longer, ..self }
    }

    pub fn scheduled(&self) -> u64 {
        super::record::counts(&self.tally).scheduled
    }
}

/// HdrHistogram's compressed V2 form, as base64.
pub(super) mod histogram {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use hdrhistogram::Histogram;
    use hdrhistogram::serialization::{self as hdr, Serializer as _};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn encode(histogram: &Histogram<u64>) -> String {
        let mut bytes = Vec::new();
        hdr::V2DeflateSerializer::new().serialize(histogram, &mut bytes).expect("a Vec takes any write");
        BASE64_STANDARD.encode(bytes)
    }

    pub fn serialize<S: Serializer>(histogram: &Histogram<u64>, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&encode(histogram))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(source: D) -> Result<Histogram<u64>, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(source)?).map_err(D::Error::custom)?;
        let mut histogram: Histogram<u64> =
            hdr::Deserializer::new().deserialize(&mut &bytes[..]).map_err(D::Error::custom)?;
        histogram.auto(true);
        Ok(histogram)
    }
}
