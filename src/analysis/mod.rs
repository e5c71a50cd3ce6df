//! Statistics: pure functions of the stored legs.

use indexmap::IndexMap;

use crate::artifact::{Arguments, Cell, Cost, Leg, Status};

/// One cell for each scenario, connection count and client, in the order that the user gave them.
pub fn summarise(arguments: &Arguments, legs: &[Leg]) -> Vec<Cell> {
    let place = |names: &[String], name: &str| names.iter().position(|other| other == name);
    let mut groups: IndexMap<_, Vec<&Leg>> = IndexMap::new();
    for leg in legs.iter().filter(|leg| !leg.warmup) {
        let scenario = (place(&arguments.scenarios, &leg.scenario), &leg.scenario);
        let client = (place(&arguments.clients, &leg.client_id()), leg.client_id());
        groups.entry((scenario, &leg.profile, leg.connections, client)).or_default().push(leg);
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
    use crate::plan::tests::arguments;

    fn leg(client: &str, status: Status, elapsed_s: f64) -> Leg {
        Leg { client: Some(client.into()), status, elapsed_s: Some(elapsed_s), ..Leg::default() }
    }

    #[test]
    fn medians_use_passed_legs_and_leave_out_warm_ups() {
        let legs = [
            Leg { warmup: true, ..leg("a", Status::Passed, 100.0) },
            leg("b", Status::Timeout, 9.0),
            leg("a", Status::Passed, 4.0),
            leg("a", Status::Failed, 0.1),
            leg("a", Status::Passed, 2.0),
        ];
        let cells = summarise(&arguments(&["a", "b"], 3), &legs);
        let figures: Vec<_> =
            cells.iter().map(|c| (c.passed, c.attempted, c.median_elapsed_s, c.min_elapsed_s)).collect();
        assert_eq!(figures, [(2, 3, Some(3.0), Some(2.0)), (0, 1, None, None)]);
        assert_eq!(cells[0].median_cpu_s, None);
    }
}
