//! Statistics and checks: pure functions of what is stored.

pub mod audit;
mod cell;
mod gate;
mod interval;
pub mod rounds;

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::artifact::{Artifact, Case, Comparison, Finding, Flag, FlagCode, Leg, Status};
use interval::{ALPHA, Logs};

/// The legs of one case, client by client, in the order that the user gave them. No warm-up is in it.
pub struct Group<'a> {
    pub case: Case,
    pub clients: Vec<Vec<&'a Leg>>,
}

pub fn groups(artifact: &Artifact) -> Vec<Group<'_>> {
    let mut alike = HashMap::new();
    let mut sorted: IndexMap<_, (Case, IndexMap<_, Vec<_>>)> = IndexMap::new();
    for leg in artifact.legs.iter().filter(|leg| !leg.warmup) {
        let scenario = artifact.scenarios.iter().position(|scenario| scenario.name == leg.scenario);
        let profile = artifact.profiles.iter().position(|profile| profile.name == leg.profile);
        let nodes =
            leg.node.as_deref().map(|node| alike.entry(node).or_insert_with(|| nodes_like(artifact, node)).clone());
        let case = || Case {
            scenario: leg.scenario.clone(),
            profile: leg.profile.clone(),
            connections: leg.connections,
            nodes: nodes.clone(),
        };
        let group = sorted
            .entry((scenario, profile, leg.connections, nodes.clone()))
            .or_insert_with(|| (case(), IndexMap::new()));
        group.1.entry(artifact.client_index(leg)).or_default().push(leg);
    }
    sorted.sort_keys();
    let group = |(case, clients): (Case, IndexMap<_, _>)| Group {
        case,
        clients: clients.sorted_by(|a, _, b, _| Option::cmp(a, b)).map(|(_, legs)| legs).collect(),
    };
    sorted.into_values().map(group).collect()
}

fn nodes_like(artifact: &Artifact, name: &str) -> String {
    let host = artifact.nodes.iter().find(|node| node.name == name).and_then(|node| node.host.as_ref());
    let Some(host) = host else { return name.to_owned() };
    let alike = artifact.nodes.iter().filter(|node| node.host.as_ref().is_some_and(|other| other.is_like(host)));
    alike.map(|node| node.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// Those of the legs that count, kind by kind.
pub fn doubts(artifact: &Artifact) -> IndexMap<FlagCode, Vec<(&Leg, &Flag)>> {
    let mut doubts: IndexMap<_, Vec<_>> = IndexMap::new();
    for leg in artifact.legs.iter().filter(|leg| !leg.warmup) {
        leg.doubts().for_each(|flag| doubts.entry(flag.code).or_default().push((leg, flag)));
    }
    doubts
}

/// Unlike nodes share out a case's rounds, so it goes by each case's own.
pub fn imbalance(artifact: &Artifact) -> Option<String> {
    let mut cells = artifact.summary.iter().filter(|cell| cell.client.is_some());
    cells.find_map(|cell| {
        let Case { scenario, nodes, .. } = &cell.case;
        let subject = nodes.as_ref().map_or("this run".to_owned(), |nodes| format!("{scenario} on {nodes}"));
        crate::plan::balance_note(artifact.present_clients(), cell.attempted as u32, &subject)
    })
}

/// Brings all that follows from the legs up to date.
pub fn analyse(artifact: &mut Artifact) {
    (artifact.summary, artifact.comparisons, artifact.gate) = conclusions(artifact);
}

type Conclusions = (Vec<crate::artifact::Cell>, Vec<Comparison>, Option<crate::artifact::Gate>);

fn conclusions(artifact: &Artifact) -> Conclusions {
    let groups = groups(artifact);
    let cells = groups.iter().flat_map(|group| group.clients.iter().map(|legs| cell::cell(&group.case, legs)));
    let margin = artifact.run_arguments().and_then(|arguments| arguments.margin);
    (
        cells.collect(),
        groups.iter().flat_map(compare).collect(),
        margin.map(|margin| gate::judge(artifact, &groups, margin)),
    )
}

impl Group<'_> {
    /// Each two of the clients that have passed a leg.
    fn pairs(&self) -> Vec<(&[&Leg], &[&Leg])> {
        let timed: Vec<_> = self.clients.iter().filter(|legs| legs.iter().any(|leg| leg.elapsed_s.is_some())).collect();
        (0..timed.len())
            .flat_map(|a| (a + 1..timed.len()).map(move |b| (a, b)))
            .map(|(a, b)| (&timed[a][..], &timed[b][..]))
            .collect()
    }
}

/// A figure of both clients, for each round in which both passed.
fn paired(first: &[&Leg], second: &[&Leg], figure: impl Fn(&Leg) -> Option<f64>) -> Vec<(f64, f64)> {
    let figure = |leg: &Leg| figure(leg).filter(|&value| leg.status == Status::Passed && value > 0.0);
    let by_round: IndexMap<_, _> = second.iter().filter_map(|leg| Some((leg.round, figure(leg)?))).collect();
    first.iter().filter_map(|leg| figure(leg).zip(by_round.get(&leg.round).copied())).collect()
}

fn compare(group: &Group) -> Vec<Comparison> {
    let pairs = group.pairs();
    // Bonferroni's correction, so that a finding always agrees with the interval beside it.
    let tail = ALPHA / 2.0 / pairs.len() as f64;
    let comparison = |(first, second): (&[&Leg], &[&Leg])| {
        let logs = Logs::of_ratios(&paired(first, second, |leg| leg.elapsed_s));
        let ratio = logs.estimate(tail, tail);
        let finding = match ratio.and_then(|ratio| ratio.interval) {
            None => Finding::TooFewRounds,
            Some((low, high)) if low > 1.0 || high < 1.0 => Finding::Difference,
            Some(_) => Finding::NoDifferenceShown,
        };
        let [first, second] = [first, second].map(|legs| legs[0].client_id());
        Comparison { case: group.case.clone(), first, second, rounds: logs.len(), ratio, finding }
    };
    pairs.into_iter().map(comparison).collect()
}

#[cfg(test)]
mod tests;
