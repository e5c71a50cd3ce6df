//! The figures of one client in one case.

use indexmap::IndexMap;

use super::interval::{ALPHA, Logs};
use crate::artifact::{Case, Cell, Coping, Cost, Leg, LoadMedians, Status};

const GIB: f64 = (1u64 << 30) as f64;

pub fn cell(case: &Case, legs: &[&Leg]) -> Cell {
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
        case: case.clone(),
        doubted: passed.iter().filter(|leg| leg.doubts().next().is_some()).count(),
        mean_elapsed_s: Logs::of(elapsed.iter().copied()).estimate(ALPHA / 2.0, ALPHA / 2.0),
        median_cpu_s_per_gib: median(&sorted(|leg| {
            Some(leg.resources.as_ref()?.cpu_s? * GIB / leg.payload_bytes as f64)
        })),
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
