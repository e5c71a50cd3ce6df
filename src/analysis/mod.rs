//! Statistics: pure functions of the stored legs.

use indexmap::IndexMap;

use crate::artifact::{Artifact, Cell, Coping, Cost, Leg, LoadMedians, Status};

/// One cell for each scenario, connection count and client, in the order that the user gave them.
pub fn summarise(artifact: &Artifact) -> Vec<Cell> {
    let mut groups: IndexMap<_, Vec<&Leg>> = IndexMap::new();
    for leg in artifact.legs.iter().filter(|leg| !leg.warmup) {
        let scenario = artifact.scenarios.iter().position(|scenario| scenario.name == leg.scenario);
        let client = artifact
            .clients
            .iter()
            .position(|client| Some(&client.name) == leg.client.as_ref() && client.label == leg.label);
        let profile = artifact.profiles.iter().position(|profile| profile.name == leg.profile);
        groups.entry((scenario, profile, leg.connections, client)).or_default().push(leg);
    }
    groups.sort_keys();
    groups.values().map(|legs| cell(legs)).collect()
}

fn cell(legs: &[&Leg]) -> Cell {
    let passed: Vec<&Leg> = legs.iter().copied().filter(|leg| leg.status == Status::Passed).collect();
    // A figure that only some legs have would be a median of other legs than its neighbours.
    let sorted = |figure: fn(&Leg) -> Option<f64>| {
        let mut values = passed.iter().map(|leg| figure(leg)).collect::<Option<Vec<_>>>().unwrap_or_default();
        values.sort_by(f64::total_cmp);
        values
    };
    let mut not_passed = IndexMap::new();
    for leg in legs.iter().filter(|leg| leg.status != Status::Passed) {
        *not_passed.entry(leg.status).or_default() += 1;
    }
    let (first, elapsed) = (legs[0], sorted(|leg| leg.elapsed_s));
    Cell {
        client: first.client.clone(),
        label: first.label.clone(),
        scenario: first.scenario.clone(),
        profile: first.profile.clone(),
        connections: first.connections,
        attempted: legs.len(),
        passed: passed.len(),
        not_passed,
        median_elapsed_s: median(&elapsed),
        min_elapsed_s: elapsed.first().copied(),
        max_elapsed_s: elapsed.last().copied(),
        median_elapsed_durable_s: median(&sorted(|leg| leg.elapsed_durable_s)),
        median_throughput_mib_s: median(&sorted(|leg| leg.throughput_mib_s)),
        median_cost: Cost {
            tail_s: median(&sorted(|leg| leg.cost.as_ref()?.tail_s)),
            peak_disk: median(&sorted(|leg| leg.cost.as_ref()?.peak_disk)),
            written: median(&sorted(|leg| leg.cost.as_ref()?.written)),
            fetched: median(&sorted(|leg| leg.cost.as_ref()?.fetched)),
        },
        median_coping: Coping {
            line_share: median(&sorted(|leg| leg.coping.as_ref()?.line_share)),
            wasted_bytes: median(&sorted(|leg| leg.coping.as_ref()?.wasted_bytes)),
            repeated_bytes: median(&sorted(|leg| leg.coping.as_ref()?.repeated_bytes)),
            needless_backup_bytes: median(&sorted(|leg| leg.coping.as_ref()?.needless_backup_bytes)),
            retries: median(&sorted(|leg| leg.coping.as_ref()?.retries)),
            refused_connections: median(&sorted(|leg| leg.coping.as_ref()?.refused_connections)),
            recovery_s: median(&sorted(|leg| leg.coping.as_ref()?.recovery_s)),
        },
        median_load: legs.iter().any(|leg| leg.load.is_some() || leg.client.is_none()).then(|| LoadMedians {
            success_rate: median(&sorted(|leg| Some(leg.load.as_ref()?.success_rate))),
            p50_ms: median(&sorted(|leg| Some(leg.load.as_ref()?.latency?.p50_ms))),
            p99_ms: median(&sorted(|leg| Some(leg.load.as_ref()?.latency?.p99_ms))),
            max_ms: median(&sorted(|leg| Some(leg.load.as_ref()?.latency?.max_ms))),
            errors: median(&sorted(|leg| Some(leg.load.as_ref()?.counts.errors() as f64))),
            dropped: median(&sorted(|leg| Some(leg.load.as_ref()?.counts.dropped as f64))),
            documents_rate: median(&sorted(|leg| Some(leg.load.as_ref()?.documents?.accepted_rate))),
        }),
        median_cpu_s: median(&sorted(|leg| leg.resources.as_ref()?.cpu_s)),
        median_peak_memory_bytes: median(&sorted(|leg| Some(leg.resources.as_ref()?.peak_memory_bytes? as f64))),
    }
}

fn median(sorted: &[f64]) -> Option<f64> {
    Some((sorted.get(sorted.len() / 2)? + sorted[(sorted.len() - 1) / 2]) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::artifact::{Host, Invocation};
    use crate::plan::tests::arguments;

    fn leg(connections: u32, status: Status, elapsed_s: f64) -> Leg {
        Leg { connections: Some(connections), status, elapsed_s: Some(elapsed_s), ..Leg::default() }
    }

    #[test]
    fn medians_use_passed_legs_and_leave_out_warm_ups() {
        let legs = [
            Leg { warmup: true, ..leg(8, Status::Passed, 100.0) },
            leg(20, Status::Timeout, 9.0),
            leg(8, Status::Passed, 4.0),
            leg(8, Status::Failed, 0.1),
            leg(8, Status::Passed, 2.0),
        ];
        let empty = Artifact::new("run", Invocation::Run(arguments(&[], 3)), Host::current(None, None).unwrap());
        let cells = summarise(&Artifact { legs: legs.into(), ..empty });
        let figures: Vec<_> =
            cells.iter().map(|c| (c.passed, c.attempted, c.median_elapsed_s, c.min_elapsed_s)).collect();
        assert_eq!(figures, [(2, 3, Some(3.0), Some(2.0)), (0, 1, None, None)]);
        assert_eq!(cells[0].median_cpu_s, None);
    }
}
