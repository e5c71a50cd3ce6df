//! Fixed samples against SciPy, and seeded simulations of the rules' error rates.

use rand::SeedableRng;
use rand_distr::{Distribution, LogNormal};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::artifact::{Arguments, AutoRounds, Client, Estimate, GateVerdict, Host, Invocation, Node, Resources};
use crate::plan::tests::arguments;

const NAMES: [&str; 3] = ["a", "b", "c"];

fn empty(clients: usize, change: impl FnOnce(&mut Arguments)) -> Artifact {
    let mut arguments = arguments(&NAMES[..clients], 0);
    change(&mut arguments);
    let client = |name: &&str| Client { name: name.to_string(), ..Client::default() };
    let artifact = Artifact::new("run", Invocation::Run(arguments.into()), Host::current(None, None).unwrap());
    Artifact { clients: NAMES[..clients].iter().map(client).collect(), ..artifact }
}

/// Each client's time, CPU and memory.
fn add_round(artifact: &mut Artifact, figures: impl IntoIterator<Item = [f64; 3]>) {
    let Invocation::Run(arguments) = &mut artifact.arguments else { unreachable!() };
    arguments.rounds += 1;
    for ([elapsed_s, cpu_s, gib], name) in figures.into_iter().zip(NAMES) {
        let resources =
            Resources { cpu_s: Some(cpu_s), peak_memory_bytes: Some((gib * 1e9) as u64), ..Resources::default() };
        let (client, round, status) = (Some(name.to_owned()), arguments.rounds, Status::Passed);
        artifact.legs.push(Leg {
            client,
            round,
            status,
            elapsed_s: Some(elapsed_s),
            resources: Some(resources),
            payload_bytes: 1,
            ..Leg::default()
        });
    }
}

fn of_times<const N: usize>(rounds: &[[f64; N]]) -> Artifact {
    let mut artifact = empty(N, |_| {});
    rounds.iter().for_each(|times| add_round(&mut artifact, times.map(|time| [time; 3])));
    analyse(&mut artifact);
    artifact
}

#[track_caller]
fn assert_close(estimate: Option<Estimate>, expected: [f64; 3]) {
    let Some(Estimate { value, interval: Some((low, high)) }) = estimate else { panic!("{estimate:?}") };
    assert!(
        [value, low, high].iter().zip(expected).all(|(ours, theirs)| (ours / theirs - 1.0).abs() < 1e-8),
        "{estimate:?}"
    );
}

/// From `ttest_1samp(log(x), 0).confidence_interval(0.95)`, and `ttest_rel` at 1 - 0.05/3, in SciPy.
#[test]
fn the_figures_agree_with_scipy() {
    const SAMPLE: [[f64; 3]; 5] =
        [[5.046, 5.022, 6.077], [5.31, 5.12, 6.4], [4.97, 5.25, 6.11], [5.2, 4.99, 6.52], [5.08, 5.3, 6.03]];
    let artifact = of_times(&SAMPLE);
    assert_close(artifact.summary[0].mean_elapsed_s, [5.119800547, 4.956516199, 5.288464031]);
    assert_close(artifact.comparisons[0].ratio, [1.00295959, 0.927464212, 1.084600274]);
    assert_close(artifact.comparisons[1].ratio, [1.215743688, 1.170753282, 1.262463012]);
    assert_close(of_times(&SAMPLE[..3]).summary[2].mean_elapsed_s, [6.19398487, 5.771130366, 6.647822202]);
    let findings: Vec<_> = artifact.comparisons.iter().map(|pair| pair.finding).collect();
    assert_eq!(findings, [Finding::NoDifferenceShown, Finding::Difference, Finding::Difference]);
    assert_eq!(of_times(&SAMPLE[..2]).comparisons[0].finding, Finding::TooFewRounds);
}

#[test]
fn figures_use_passed_legs_pair_by_round_and_leave_out_warm_ups() {
    let mut artifact = of_times(&[[100.0, 100.0], [4.0, 8.0], [0.1, 50.0], [2.0, 4.0]]);
    (artifact.legs[0].warmup, artifact.legs[1].warmup, artifact.legs[4].status) = (true, true, Status::Failed);
    artifact.legs[2].resources = None;
    analyse(&mut artifact);
    let (cell, pair) = (&artifact.summary[0], &artifact.comparisons[0]);
    assert_eq!(
        (cell.passed, cell.attempted, cell.median_elapsed_s, cell.min_elapsed_s, cell.median_cpu_s),
        (2, 3, Some(3.0), Some(2.0), None)
    );
    assert!(pair.rounds == 2 && (pair.ratio.unwrap().value - 2.0).abs() < 1e-12);
}

#[test]
fn unlike_nodes_are_never_pooled() {
    let mut artifact = of_times(&[[1.0], [2.0], [30.0]]);
    for (leg, (name, cores)) in artifact.legs.iter_mut().zip([("x", 4), ("y", 4), ("z", 8)]) {
        let host = Some(Host { logical_cores: cores, ..artifact.host.clone() });
        artifact.nodes.push(Node { name: name.into(), host, calibration: None });
        leg.node = Some(name.into());
    }
    analyse(&mut artifact);
    let cells: Vec<_> = artifact
        .summary
        .iter()
        .map(|cell| (cell.case.nodes.as_deref().unwrap(), cell.median_elapsed_s.unwrap()))
        .collect();
    assert_eq!(cells, [("x, y", 1.5), ("z", 30.0)]);
}

/// Runs `tries` runs of two clients whose true figures are 10, and `factor` times that.
fn simulate(
    tries: usize,
    noise: f64,
    factor: f64,
    change: impl FnOnce(&mut Arguments),
    stop: impl Fn(&Artifact) -> bool,
) -> Vec<Artifact> {
    let (mut random, noise, empty) =
        (Xoshiro256PlusPlus::seed_from_u64(1), LogNormal::new(0.0, noise).unwrap(), empty(2, change));
    let run = |_| {
        let mut artifact = empty.clone();
        while artifact.legs.is_empty() || !stop(&artifact) {
            add_round(
                &mut artifact,
                [10.0, 10.0 * factor].map(|truth| [(); 3].map(|()| truth * noise.sample(&mut random))),
            );
        }
        analyse(&mut artifact);
        artifact.legs.truncate(0);
        artifact
    };
    (0..tries).map(run).collect()
}

fn share(runs: &[Artifact], holds: impl Fn(&Artifact) -> bool) -> f64 {
    runs.iter().filter(|run| holds(run)).count() as f64 / runs.len() as f64
}

#[track_caller]
fn assert_covers(what: &str, runs: &[Artifact]) {
    let covers = |estimate: Option<Estimate>, truth: f64| {
        estimate.and_then(|e| e.interval).is_some_and(|(low, high)| (low..=high).contains(&truth))
    };
    let shares = [
        share(runs, |run| covers(run.summary[0].mean_elapsed_s, 10.0)),
        share(runs, |run| covers(run.comparisons[0].ratio, 1.2)),
    ];
    println!("{what}: means and ratios covered {shares:?}");
    assert!(shares.iter().all(|share| (0.93..=0.97).contains(share)), "{what}: {shares:?}");
}

fn by_rule(artifact: &Artifact) -> bool {
    artifact.legs.len().is_multiple_of(4) && rounds::reason_to_stop(artifact).is_some()
}

fn auto(arguments: &mut Arguments) {
    arguments.auto = Some(AutoRounds { precision: 0.05, time_budget_s: 1e9 });
}

#[test]
fn intervals_cover_the_truth_at_fixed_rounds() {
    for rounds in [3, 5, 10] {
        assert_covers(
            &format!("{rounds} rounds"),
            &simulate(3000, 0.1, 1.2, |_| {}, |run| run.legs.len() == 2 * rounds),
        );
    }
}

#[test]
fn intervals_cover_the_truth_when_the_run_stops_by_itself() {
    for noise in [0.03, 0.05, 0.08] {
        let runs = simulate(3000, noise, 1.2, auto, by_rule);
        assert_covers(&format!("auto at {noise}"), &runs);
        assert!(
            runs.iter().all(|run| run.comparisons[0].ratio.is_some_and(|r| r.interval.unwrap().1 / r.value <= 1.0501))
        );
    }
}

#[test]
fn the_gate_seldom_errs_however_often_it_looks() {
    let rates = |tries, factor| {
        let gate = |arguments: &mut Arguments| {
            auto(arguments);
            arguments.margin = Some(0.05);
        };
        let at_looks = |run: &Artifact| gate::is_a_look(run.legs.len() as u32 / 2) && by_rule(run);
        let runs = simulate(tries, 0.05, factor, gate, at_looks);
        let rates = [GateVerdict::Passed, GateVerdict::Regressed]
            .map(|verdict| share(&runs, |run| run.gate.as_ref().unwrap().verdict == verdict));
        println!("at {factor}: passed and regressed {rates:?}");
        rates
    };
    let ([passed, alarms], at_margin) = (rates(400, 1.0), rates(600, 1.05));
    assert!(passed > 0.98 && alarms < 0.01 && at_margin.iter().all(|&rate| rate <= 0.05));
    assert_eq!([rates(200, 1.15), rates(200, 1.4)], [[0.0, 1.0]; 2]);
}

#[test]
fn a_failed_candidate_regresses_and_an_open_verdict_says_what_it_would_take() {
    let mut artifact = empty(2, |arguments| arguments.margin = Some(0.05));
    [9.0, 11.0, 9.5, 10.5].into_iter().for_each(|time| add_round(&mut artifact, [[10.0; 3], [time, 10.0, 10.0]]));
    let mut gate = |leg: usize, status| {
        artifact.legs[leg].status = status;
        analyse(&mut artifact);
        artifact.gate.clone().map(|gate| (gate.verdict, gate.more_rounds)).unwrap()
    };
    assert!(matches!(gate(0, Status::Passed), (GateVerdict::Inconclusive, Some(15..=25))));
    assert_eq!([gate(0, Status::Failed), gate(1, Status::Error)], [(GateVerdict::Inconclusive, None); 2]);
    assert_eq!(gate(3, Status::Timeout), (GateVerdict::Regressed, None));
}

#[test]
fn a_warm_up_can_fail_the_gate_and_a_case_that_both_builds_fail_cannot() {
    let mut artifact = empty(2, |arguments| arguments.margin = Some(0.05));
    (0..5).for_each(|_| add_round(&mut artifact, [[10.0; 3]; 2]));
    (artifact.legs[0].warmup, artifact.legs[1].warmup) = (true, true);
    let mut verdict = |failing: std::ops::Range<usize>| {
        artifact.legs[failing].iter_mut().for_each(|leg| leg.status = Status::Failed);
        analyse(&mut artifact);
        artifact.gate.as_ref().unwrap().verdict
    };
    assert_eq!(
        [0..0, 1..2, 0..10].map(&mut verdict),
        [GateVerdict::Passed, GateVerdict::Regressed, GateVerdict::Inconclusive]
    );
}

#[test]
fn one_client_needs_an_interval_too_and_each_kind_of_node_a_balanced_order() {
    let lacks_rounds =
        |artifact: &Artifact| audit::audit(artifact).obstacles.iter().any(|text| text.contains("too few rounds"));
    assert!(lacks_rounds(&of_times(&[[1.0]])) && !lacks_rounds(&of_times(&[[1.0], [1.1], [1.2]])));

    let mut artifact = of_times(&[[1.0, 2.0]; 2]);
    assert_eq!(imbalance(&artifact), None);
    artifact.legs.iter_mut().for_each(|leg| leg.node = Some(leg.round.to_string()));
    analyse(&mut artifact);
    assert!(imbalance(&artifact).is_some());
}
