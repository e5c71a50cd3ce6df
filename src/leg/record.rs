//! Puts what the clock and the mock saw into the leg's record, and flags what stands out.

use anyhow::Result;
use tokio::time::Instant;

use super::clock::{Clock, Interval};
use super::race::Race;
use super::rig::Rig;
use crate::artifact::{Cost, Flag, FlagCode, JobRecord, Leg, Server};
use crate::fixture::Fixture;
use crate::progress::printable;

pub fn record_times(leg: &mut Leg, start: Instant, end: Interval, durable: Instant) {
    let elapsed_s = (end.by - start).as_secs_f64();
    leg.elapsed_s = Some(elapsed_s);
    leg.elapsed_durable_s = Some((durable.max(end.by) - start).as_secs_f64());
    leg.clock_uncertainty_s = Some(end.seconds());
    let (server, resources) = (leg.server.as_ref(), leg.resources.as_ref());
    let multiple = |bytes: Option<u64>| bytes.map(|bytes| bytes as f64 / leg.payload_bytes as f64);
    leg.cost = Some(Cost {
        tail_s: server.and_then(|server| server.tail_s),
        peak_disk: multiple(resources.and_then(|resources| resources.peak_download_space_bytes)),
        written: multiple(resources.and_then(|resources| resources.written_bytes)),
        fetched: multiple(server.map(|server| server.timeline.bytes_sent)),
    });
    // A job that had to fail delivered nothing.
    let delivered = leg.validation.as_ref().is_some_and(|validation| validation.expected_files > 0);
    leg.throughput_mib_s = delivered.then(|| leg.payload_bytes as f64 / f64::from(1 << 20) / elapsed_s);
}

pub async fn record_race(
    leg: &mut Leg,
    (rig, fixture): (&Rig, &Fixture),
    race: &Race,
    end: Option<Interval>,
) -> Result<()> {
    let Clock { start, jobs, polls, failed_polls, .. } = &race.clock;
    (leg.polls, leg.failed_polls) = (*polls, *failed_polls);
    let since_start = |at: Instant| (at - *start).as_secs_f64();
    let on_our_clock = |mock_s: f64| rig.mock.seconds_after(*start, mock_s);

    let files = rig.mock.file_timelines().await?;
    let mut files = files.iter();
    for (index, post) in fixture.posting.posts.iter().enumerate() {
        let own: Vec<_> = files.by_ref().take(post.files.len()).collect();
        let (watched, ended) = (jobs.get(index), jobs.get(index).and_then(|job| Some(job.ended.as_ref()?.1)));
        leg.jobs.push(JobRecord {
            name: post.name.clone(),
            submitted_s: watched.map(|job| since_start(job.submitted)),
            first_request_s: own.iter().filter_map(|file| file.first_request_s).reduce(f64::min).map(on_our_clock),
            last_byte_s: own.iter().filter_map(|file| file.last_byte_s).reduce(f64::max).map(on_our_clock),
            completed_s: ended.map(|ended| since_start(ended.by)),
            uncertainty_s: ended.map(Interval::seconds),
            state: watched.and_then(|job| job.state.as_deref()).map(printable),
        });
    }

    let mut timeline = rig.mock.timeline().await?;
    timeline.cpu_s -= race.mock_cpu_s;
    for time in [&mut timeline.first_connect_s, &mut timeline.first_request_s, &mut timeline.last_byte_s] {
        *time = time.map(on_our_clock);
    }
    leg.server = Some(Server {
        clock_offset_error_s: rig.mock.clock_error().as_secs_f64(),
        transfer_s: timeline.last_byte_s.zip(timeline.first_request_s).map(|(last, first)| last - first),
        tail_s: end.zip(timeline.last_byte_s).map(|(end, last)| since_start(end.by) - last),
        timeline,
    });
    leg.flags = flags(leg, race, end);
    if let Some(totals) = &race.api_load {
        leg.load = Some(totals.record("the client's own API".to_owned(), &[]));
        leg.flags.extend(totals.flags());
    }
    Ok(())
}

fn flags(leg: &Leg, race: &Race, end: Option<Interval>) -> Vec<Flag> {
    let mut flags = Vec::new();
    let mut flag = |code, message| flags.push(Flag::new(code, message));
    if let Some(Server { timeline, .. }) = &leg.server {
        let (used, given) = (timeline.useful_connections, u64::from(leg.connections.unwrap_or(0)));
        if used > given {
            flag(FlagCode::MoreConnections, format!("it used {used} connections at once, and was given {given}"));
        } else if end.is_some() && used < given.min(timeline.articles_sent) {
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
