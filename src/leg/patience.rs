//! How long a leg may take: longer than any working client should, even on a slow machine.

use std::time::Duration;

use nntp_mock::Provider;
use nntp_mock::fault::{Action, Event, Rule};
use nntp_mock::values::{ShareOr, Span};

use crate::fixture::Fixture;
use crate::input::LONGEST_TIME;

/// After a fault, some clients leave a server alone for minutes.
const BACK_OFF_S: f64 = 200.0;

/// How long after reporting success a client may still be moving its files into place.
pub fn grace(fixture: &Fixture) -> Duration {
    let record = &fixture.posting.record;
    Duration::from_secs_f64(5.0 + record.bytes as f64 / 200e6 + fixture.expected.len() as f64 / 5000.0)
}

pub struct Patience {
    pub leg_s: f64,
    /// With no sign of progress.
    pub stall_s: f64,
    /// A repair shows no such sign where the client's counters cannot be seen.
    pub repair_s: f64,
}

impl Patience {
    pub fn new(fixture: &Fixture, provider: &Provider, connections: u32) -> Self {
        let (record, passes) = (&fixture.posting.record, 1 + fixture.blueprint.scenario.spec.layers.len());
        let (bytes, jobs) = (record.bytes as f64, fixture.jobs.len() as f64);
        let (article, line) = (f64::from(fixture.blueprint.article_size), provider.line_rate(connections, 1));
        let on_the_line = |bytes: f64| line.map_or(0.0, |rate| 2.0 * bytes / rate as f64);
        let slowed = |bytes: &dyn Fn(&Rule) -> f64| -> f64 {
            provider.faults.iter().filter_map(|rule| Some(2.0 * bytes(rule) / rule.speed?.0.get() as f64)).sum()
        };
        let struck_bytes = |rule: &Rule| match rule.pick {
            Some(ShareOr::Exactly(count)) => f64::from(count.get()) * article,
            Some(ShareOr::Share(share)) => share.0 * bytes,
            None => bytes / f64::from(connections),
        };
        // One with a single window holds things up for no longer than that, which is counted below.
        let recurs =
            |rule: &&Rule| rule.on.contains(&Event::Article) && (rule.lasting.is_none() || rule.every.is_some());
        let hits = |rule: &Rule| (struck_bytes(rule) / article).min(count(&rule.connection) * count(&rule.request));
        let held_up: f64 = provider.faults.iter().filter(recurs).map(|rule| wait_s(rule) * hits(rule)).sum();
        let dripping = slowed(&struck_bytes) + held_up;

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
        let in_flight = bytes.min(f64::from(connections) * article);
        Self {
            leg_s: (120.0 + work + on_the_line(bytes) + dripping + distant + 2.0 * faults_s)
                .round()
                .min(LONGEST_TIME.as_secs_f64()),
            stall_s: (60.0 + flush + on_the_line(in_flight) + slowed(&|_| article) + faults_s).round(),
            repair_s: repair.round(),
        }
    }
}

fn count(span: &Option<Span>) -> f64 {
    span.as_ref().map_or(f64::INFINITY, |span| (span.0.end() - span.0.start()) as f64 + 1.0)
}

/// How long one hit keeps a connection waiting. From a stall with no end, the client has to free itself.
fn wait_s(rule: &Rule) -> f64 {
    let is_endless = rule.pause.is_none() && matches!(rule.action, Some(Action::Stall | Action::Skip));
    let timed = [rule.delay, rule.pause].into_iter().flatten().map(|length| length.0.as_secs_f64());
    timed.chain(is_endless.then_some(BACK_OFF_S)).sum()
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
        let patience = |text: &str| {
            let profile = Profile::parse(NamedFile::new("slow", &format!("format_version = 1\n{text}"))).unwrap();
            Patience::new(&fixture, &profile.provider, 20)
        };
        // Either way, the first articles are whole after 768 s.
        for slow in ["bandwidth = '20 kB/s'", "faults = [{ speed = '1 kB/s' }]"] {
            assert!(patience(slow).stall_s > 768.0 && patience(slow).leg_s > 2.0 * 768.0, "{slow}");
        }
        assert!(patience("faults = [{ pick = 1, speed = '10 kB/s' }]").leg_s < 1000.0);
        // Each of its 21 articles is held up, perhaps one after another.
        assert!(patience("faults = [{ pick = '100%', delay = '10m' }]").leg_s > 21.0 * 600.0);
        assert!(patience("faults = [{ pick = '100%', connection = 1, request = 5, do = 'stall' }]").leg_s < 1000.0);
        assert_eq!(Patience::new(&fixture, &Provider::default(), 20).stall_s, 60.0);
    }
}
