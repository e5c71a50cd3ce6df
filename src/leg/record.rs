//! Puts what the clock and the mock saw into the leg's record.

use anyhow::Result;
use tokio::time::Instant;

use super::clock::{Clock, Interval};
use super::meter::Metered;
use super::race::Race;
use super::rig::Rig;
use super::{Entry, Stage, flags};
use crate::artifact::{Conditions, Coping, Cost, DiskRates, JobRecord, Leg, Restart, Server};
use crate::fixture::Fixture;
use crate::progress::printable;

/// A leg whose flush added less than this share to its time had been waiting for the disk itself.
const FLUSHED_SHARE: f64 = 0.1;
/// Of the memory. With more than this unwritten, Linux soon holds a writer to the disk's own rate.
const BUFFERED_SHARE: f64 = 0.1;

pub fn record_times(leg: &mut Leg, race: &Race, end: Interval, durable: Instant) {
    let start = race.clock.start;
    let elapsed_s = (end.by - start).as_secs_f64();
    leg.elapsed_s = Some(elapsed_s);
    leg.elapsed_durable_s = Some((durable.max(end.by) - start).as_secs_f64());
    leg.clock_uncertainty_s = Some(end.seconds() + race.link_delay.as_secs_f64());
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

pub fn record_coping(leg: &mut Leg, entry: &Entry) {
    let Some(Server { timeline, transfer_s, .. }) = &leg.server else { return };
    let has_backup = entry.fixture.blueprint.scenario.spec.backup;
    let (line_rate, useful_bytes) = (
        entry.provider.line_rate(entry.connections, 1 + u32::from(has_backup)),
        timeline.bytes_sent - timeline.wasted_bytes(),
    );
    let after_restart = leg.restart.zip(timeline.resumed_s).map(|(restart, resumed_s)| resumed_s - restart.killed_s);
    leg.coping = Some(Coping {
        line_share: line_rate.zip(*transfer_s).map(|(rate, seconds)| useful_bytes as f64 / seconds / rate as f64),
        wasted_bytes: Some(timeline.wasted_bytes() as f64),
        repeated_bytes: Some(timeline.repeated_bytes as f64),
        needless_backup_bytes: has_backup.then_some(timeline.needless_backup_bytes as f64),
        retries: Some(timeline.repeated_requests as f64),
        refused_connections: Some(timeline.refused_connections as f64),
        recovery_s: timeline.faults.iter().filter_map(|fault| fault.recovery_s).chain(after_restart).reduce(f64::max),
    });
}

pub fn record_conditions(leg: &mut Leg, metered: Metered, stage: &Stage, entry: &Entry) {
    let (Some(Server { timeline, transfer_s, .. }), Some(resources), Some(ceilings), Some(elapsed_s), Some(durable_s)) =
        (&leg.server, &leg.resources, &stage.calibration, leg.elapsed_s, leg.elapsed_durable_s)
    else {
        return;
    };
    let mock_rate = if entry.provider.tls { ceilings.mock_tls_rate } else { Some(ceilings.mock_rate) };
    let memory_bytes = stage.arguments.memory_limit_bytes.unwrap_or(u64::MAX).min(stage.ram_bytes);
    let transfer_s = transfer_s.filter(|&seconds| seconds > 0.0);
    leg.conditions = Some(Conditions {
        mock_share: transfer_s.zip(mock_rate).map(|(seconds, rate)| timeline.bytes_sent as f64 / seconds / rate),
        mock_busy_share: transfer_s.map(|seconds| (timeline.busy_s / seconds).min(1.0)),
        disk_share: resources.written_bytes.map(|bytes| {
            disk_share(bytes as f64, (elapsed_s, durable_s - elapsed_s), &ceilings.disk, memory_bytes as f64)
        }),
        ..metered.conditions(
            resources.cpu_s.map(|client_s| client_s + if stage.has_far_mock { 0.0 } else { timeline.cpu_s }),
        )
    });
}

fn disk_share(written: f64, (elapsed_s, flush_s): (f64, f64), disk: &DiskRates, memory: f64) -> f64 {
    let on_disk = if flush_s < FLUSHED_SHARE * elapsed_s {
        written
    } else if written > BUFFERED_SHARE * memory {
        written - flush_s * disk.synced
    } else {
        0.0
    };
    (written / disk.buffered).max(on_disk / disk.synced) / elapsed_s
}

pub async fn record_race(
    leg: &mut Leg,
    (rig, fixture): (&Rig, &Fixture),
    race: &Race,
    end: Option<Interval>,
) -> Result<()> {
    let Clock { start, jobs, polls, failed_polls, .. } = &race.clock;
    let since_start = |at: Instant| (at - *start).as_secs_f64();
    leg.restart =
        race.restart.get().map(|down| Restart { killed_s: since_start(down.after), started_s: since_start(down.by) });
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
    timeline.cpu_s -= race.meter.timeline.cpu_s;
    timeline.busy_s -= race.meter.timeline.busy_s;
    timeline.disk_read_bytes =
        timeline.disk_read_bytes.zip(race.meter.timeline.disk_read_bytes).map(|(now, before)| now - before);
    timeline.shift(on_our_clock);
    // A client that is being restarted cannot answer, and some take up their jobs before their API is up.
    let was_running = |at: &&Instant| {
        race.restart.get().is_none_or(|down| **at < down.after || end.is_some_and(|end| **at > end.after))
    };
    (leg.polls, leg.failed_polls) = (*polls, failed_polls.iter().filter(was_running).count() as u64);
    leg.server = Some(Server {
        clock_offset_error_s: rig.mock.link().error_so_far().await?.as_secs_f64(),
        transfer_s: timeline.last_byte_s.zip(timeline.first_request_s).map(|(last, first)| last - first),
        tail_s: end.zip(timeline.last_byte_s).map(|(end, last)| since_start(end.by) - last),
        timeline,
    });
    leg.flags = flags::notes(leg, race, end);
    if let Some(totals) = &race.api_load {
        leg.load = Some(totals.record("the client's own API".to_owned(), &[]));
        leg.flags.extend(totals.flags());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_outgrows_the_page_cache_is_held_against_the_disk_itself() {
        let share = |gb: f64, times| disk_share(gb * 1e9, times, &DiskRates { buffered: 2e9, synced: 0.5e9 }, 24e9);
        assert_eq!(share(1.0, (1.0, 0.5)), 0.5);
        assert_eq!(share(1.0, (2.0, 0.1)), 1.0);
        assert_eq!(share(15.0, (24.0, 6.0)), 1.0);
    }
}
