//! How long a leg may take: longer than any working client should, even on a slow machine.

use nntp_mock::Provider;

use crate::fixture::Fixture;

/// After a fault, some clients leave a server alone for minutes.
const BACK_OFF_S: f64 = 200.0;
const LONGEST_S: f64 = 365.0 * 24.0 * 3600.0;

pub struct Patience {
    pub leg_s: f64,
    /// With no sign of progress.
    pub stall_s: f64,
}

impl Patience {
    pub fn new(fixture: &Fixture, provider: &Provider, connections: u32) -> Self {
        let (record, passes) = (&fixture.posting.record, 1 + fixture.blueprint.scenario.spec.layers.len());
        let (bytes, jobs) = (record.bytes as f64, fixture.jobs.len() as f64);
        let speeds = provider.faults.iter().filter_map(|rule| rule.speed).map(|speed| speed.0.get());
        let slowest = provider.line_rate(connections, 1).into_iter().chain(speeds).min();
        let on_the_line = |bytes: f64| slowest.map_or(0.0, |rate| 2.0 * bytes / rate as f64);

        let lengths = provider.faults.iter().flat_map(|rule| [rule.lasting, rule.pause, rule.delay]).flatten();
        let can_refuse = !provider.faults.is_empty() || provider.connection_limit.is_some();
        let faults_s =
            lengths.map(|length| length.0.as_secs_f64()).sum::<f64>() + if can_refuse { BACK_OFF_S } else { 0.0 };
        let distant = record.data_articles as f64 * provider.round_trip.0.as_secs_f64();
        // A repair works through the whole job once for each lost block.
        let repair = record.par2.as_ref().map_or(0.0, |par2| bytes * par2.lost_blocks as f64 / jobs / 200e6);
        let work = bytes * passes as f64 / 10e6 + repair + 5.0 * jobs + record.files as f64 / 10.0;

        // A slow disk may flush the whole payload at once, and an article counts only when it is whole.
        let flush = bytes / f64::from(40 << 20);
        let in_flight = bytes.min(f64::from(connections) * f64::from(fixture.blueprint.article_size));
        Self {
            leg_s: (120.0 + work + on_the_line(bytes) + distant + 2.0 * faults_s).round().min(LONGEST_S),
            stall_s: (60.0 + flush + on_the_line(in_flight) + faults_s).round(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Blueprint;
    use crate::input::NamedFile;
    use crate::scenario::{Scale, Scenario};
    use nntp_mock::{Pool, Profile};

    #[test]
    fn a_slow_line_is_no_standstill() {
        let scale = Scale { size_bytes: 16_000_000, jobs: 1, seed: 1 };
        let blueprint = Blueprint::new(Scenario::find("raw").unwrap(), scale).unwrap();
        let fixture = Fixture::build(blueprint, &Pool::new().unwrap()).unwrap();
        for slow in ["bandwidth = '1 Mbit/s'", "faults = [{ speed = '125 kB/s' }]"] {
            let profile = Profile::parse(NamedFile::new("slow", &format!("format_version = 1\n{slow}"))).unwrap();
            let Patience { leg_s, stall_s } = Patience::new(&fixture, &profile.provider, 20);
            assert!(stall_s > 2.0 * 20.0 * 768_000.0 / 125_000.0 && leg_s > 2.0 * 128.0, "{slow}");
        }
        assert_eq!(Patience::new(&fixture, &Provider::default(), 20).stall_s, 60.0);
    }
}
