//! What stands out about a leg: notes on the client, and doubts about the measurement.

use nntp_mock::size;

use super::clock::Interval;
use super::race::Race;
use super::{Entry, Stage};
use crate::artifact::{Conditions, Flag, FlagCode, Leg, Server};
use crate::scenario::Expectation;

const NEAR_CEILING: f64 = 0.8;
const MOCK_BUSY_SHARE: f64 = 0.9;
/// In cores, on average over the leg.
const FOREIGN_LOAD: f64 = 0.25;
const LOST_SHARE: f64 = 0.1;
/// The kernel's counters move in steps of 10 ms, so less than this may be rounding.
const LEAST_DISTURBANCE_S: f64 = 0.1;
/// Less may be its own program, paged in.
const LEAST_READ_BYTES: u64 = 16 << 20;
/// No client's ticks and pauses come to more than this for one job. What is beyond it is work.
const MOST_TIMERS_S: f64 = 3.0;

pub fn notes(leg: &Leg, race: &Race, end: Option<Interval>) -> Vec<Flag> {
    let mut flags = Vec::new();
    let mut flag = |code, message| flags.push(Flag::new(code, message));
    if let Some(Server { timeline, .. }) = &leg.server {
        let (used, given) = (timeline.useful_connections, u64::from(leg.connections.unwrap_or(0)));
        if used > given {
            flag(FlagCode::MoreConnections, format!("it used {used} connections at once, and was given {given}"));
        } else if end.is_some() && timeline.refused_connections == 0 && used < given.min(timeline.articles_sent) {
            flag(FlagCode::FewerConnections, format!("it used {used} of its {given} connections"));
        }
    }
    if let Some(kills @ 1..) = leg.resources.as_ref().and_then(|resources| resources.oom_kills) {
        flag(FlagCode::KilledAtMemoryLimit, format!("{kills} of its processes were killed for lack of memory"));
    }
    if let Some((reported, end)) = race.reported.zip(end).filter(|(reported, end)| end.by > reported.by) {
        let early_s = (end.by - reported.by).as_secs_f64();
        flag(
            FlagCode::ReportedDoneEarly,
            format!("it reported success {early_s:.3} s before its files were whole; the clock ran on"),
        );
    }
    if end.is_some() && leg.failed_polls > 0 {
        flag(FlagCode::UnansweredPolls, format!("{} of {} polls got no usable answer", leg.failed_polls, leg.polls));
    }
    flags
}

/// Of a leg that passed.
pub fn doubts(leg: &Leg, stage: &Stage, entry: &Entry) -> Vec<Flag> {
    let (Some(conditions), Some(server), Some(elapsed_s)) = (&leg.conditions, &leg.server, leg.elapsed_s) else {
        return Vec::new();
    };
    let spec = &entry.fixture.blueprint.scenario.spec;
    // The scenario's own faults come first. A profile's may concern things that this job lacks.
    let unfired = server.timeline.faults.iter().take(spec.faults.len()).filter(|fault| fault.hits == 0);
    let unfired = unfired
        .map(|fault| fault.name.as_str())
        .chain((spec.restart_at.is_some() && leg.restart.is_none()).then_some("the restart"));
    let unfired = Some(unfired.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
    let is_sized_by_flag = spec.rate.is_none() && spec.expect == Expectation::Success;
    [
        (FlagCode::MockBound, uncached_fixture(leg, server).or_else(|| mock_limit(conditions, server))),
        (FlagCode::DiskBound, disk_limit(conditions)),
        (FlagCode::DisturbedHost, disturbance(conditions, elapsed_s)),
        (
            FlagCode::TooShort,
            too_short(leg, server, elapsed_s, stage.arguments.size_bytes).filter(|_| is_sized_by_flag),
        ),
        (FlagCode::ImpreciseClock, imprecision(leg, elapsed_s)),
        (
            FlagCode::FaultNeverFired,
            unfired.map(|names| format!("the client never met these faults: {names}; try a larger --size")),
        ),
    ]
    .into_iter()
    .filter_map(|(code, message)| Some(Flag::new(code, message?)))
    .collect()
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

fn mock_limit(conditions: &Conditions, server: &Server) -> Option<String> {
    let cause = match (conditions.mock_share?, conditions.mock_busy_share?) {
        // What fits into the sockets' buffers goes out at once, whatever the client does.
        _ if server.transfer_s? < LEAST_DISTURBANCE_S => return None,
        (share, _) if share > NEAR_CEILING => format!("the transfer ran at {} of what it can deliver", percent(share)),
        (_, busy) if busy > MOCK_BUSY_SHARE => {
            format!("it was working, or waiting for a core, for {} of the transfer", percent(busy))
        }
        _ => return None,
    };
    Some(format!(
        "the mock may have been the limit: {cause}; give it a core of its own, or cap the line with --profile"
    ))
}

/// The mock's reads then compete with the client's writes, unless the line holds both back.
fn uncached_fixture(leg: &Leg, server: &Server) -> Option<String> {
    let read_bytes = server.timeline.disk_read_bytes.filter(|&bytes| bytes > LEAST_READ_BYTES)?;
    let share = (read_bytes as f64 / server.timeline.bytes_sent as f64).min(1.0);
    let fills_the_line = leg.coping.as_ref().and_then(|coping| coping.line_share) > Some(NEAR_CEILING);
    (share > LOST_SHARE && !fills_the_line).then(|| {
        format!(
            "the mock read {} of its articles from disk, as the fixture did not stay in memory; lower --size",
            percent(share)
        )
    })
}

fn imprecision(leg: &Leg, elapsed_s: f64) -> Option<String> {
    let seconds =
        leg.clock_uncertainty_s.filter(|&seconds| seconds > LEAST_DISTURBANCE_S.max(LOST_SHARE * elapsed_s))?;
    Some(format!("its time may be up to {seconds:.3} s too long, as replies were slow to come; try a larger --size"))
}

fn disk_limit(conditions: &Conditions) -> Option<String> {
    let share = conditions.disk_share.filter(|&share| share > NEAR_CEILING)?;
    Some(format!(
        "the disk may have been the limit: the client wrote at {} of a plain writer's rate; choose a faster one with --work-dir",
        percent(share)
    ))
}

fn disturbance(conditions: &Conditions, elapsed_s: f64) -> Option<String> {
    let over = |seconds: Option<f64>, share: f64| {
        seconds.filter(|&s| s > LEAST_DISTURBANCE_S.max(share * elapsed_s)).map(|s| s / elapsed_s)
    };
    let causes = [
        over(conditions.foreign_cpu_s, FOREIGN_LOAD).map(|cores| format!("other programs used {cores:.2} cores")),
        over(conditions.steal_s, LOST_SHARE).map(|cores| format!("the hypervisor took {cores:.2} cores")),
        over(conditions.throttled_s, LOST_SHARE).map(|cores| format!("a CPU quota withheld {cores:.2} cores")),
        conditions.thermal_events.filter(|&events| events > 0).map(|_| "a core was slowed for heat".to_owned()),
    ];
    let causes: Vec<_> = causes.into_iter().flatten().collect();
    (!causes.is_empty()).then(|| format!("the host was disturbed: {}", causes.join("; ")))
}

/// Timers are the time before the first request, and that after the last byte in which the client was not computing.
fn too_short(leg: &Leg, server: &Server, elapsed_s: f64, size_bytes: u64) -> Option<String> {
    let last_byte_s = server.timeline.last_byte_s?;
    let at_last_byte = leg.samples.iter().find(|sample| sample.at_s >= last_byte_s).and_then(|sample| sample.cpu_s);
    let tail_cpu_s = leg.resources.as_ref()?.cpu_s.zip(at_last_byte).map_or(0.0, |(all, before)| all - before);
    let timers_s = server.timeline.first_request_s? + (server.tail_s? - tail_cpu_s).max(0.0);
    let timers_s = timers_s.min(MOST_TIMERS_S * leg.jobs.len() as f64);
    let work_s = (elapsed_s - timers_s).max(1e-3);
    (timers_s > work_s).then(|| {
        let better = ((size_bytes as f64 * 4.0 * timers_s / work_s) as u64).next_power_of_two();
        format!(
            "{} of the leg was waiting that does not grow with the job; try --size {}",
            percent(timers_s / elapsed_s),
            size::display(better).replace(' ', "")
        )
    })
}
