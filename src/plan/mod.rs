//! From arguments to an ordered list of legs. Pure.

mod order;

use std::time::Duration;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::artifact::Arguments;
pub use order::{balanced_rounds, period};

pub const MAX_LEGS: u64 = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub struct PlannedLeg {
    pub subject: Subject,
    pub round: u32,
    pub warmup: bool,
    pub position: usize,
    /// Keeps a client's idle tick from being locked to its boot. Legs that are compared share it, or
    /// its luck would count as a difference between them.
    pub start_delay: Duration,
}

/// The numbers are indexes: into the run's clients, download scenarios and profiles, or into its services.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Download { client: usize, scenario: usize, profile: usize, connections: u32 },
    Service(usize),
}

/// The last `services` of the scenarios run once a round, with no client. `present` tells which
/// clients can run. Only they take part in the rotation, which the others would unbalance; the others
/// follow them in each round, to be recorded as unavailable. More rounds only add to the end.
pub fn legs(arguments: &Arguments, present: &[bool], services: usize) -> Vec<PlannedLeg> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(arguments.seed);
    let (mut seats, absent): (Vec<_>, Vec<_>) = (0..present.len()).partition(|&client| present[client]);
    seats.shuffle(&mut random);

    let warmups = (1..=arguments.warmup).map(|round| (round, true));
    let rounds = warmups.chain((1..=arguments.rounds).map(|round| (round, false)));
    let mut legs = Vec::new();
    for (row, (round, warmup)) in rounds.enumerate() {
        let row = if seats.is_empty() { Vec::new() } else { order::row(seats.len(), row) };
        let clients: Vec<_> = row.into_iter().map(|seat| seats[seat]).chain(absent.iter().copied()).collect();
        for scenario in 0..arguments.scenarios.len() - services {
            let profiles = 0..arguments.profiles.len();
            for (profile, &connections) in
                profiles.flat_map(|profile| arguments.connections.iter().map(move |count| (profile, count)))
            {
                let start_delay = Duration::from_millis(random.random_range(0..1000));
                legs.extend(clients.iter().zip(1..).map(|(&client, position)| PlannedLeg {
                    subject: Subject::Download { client, scenario, profile, connections },
                    round,
                    warmup,
                    position,
                    start_delay,
                }));
            }
        }
        let service = |index| PlannedLeg {
            subject: Subject::Service(index),
            round,
            warmup,
            position: 1,
            start_delay: Duration::ZERO,
        };
        legs.extend((0..services).map(service));
    }
    legs
}

/// How many legs [`legs`] would give.
pub fn size(arguments: &Arguments, services: usize) -> u64 {
    let Arguments { scenarios, profiles, connections, clients, rounds, warmup, .. } = arguments;
    let downloads = [scenarios.len() - services, profiles.len(), connections.len(), clients.len()];
    let per_round = downloads.into_iter().fold(1, |product: u64, count| product.saturating_mul(count as u64));
    // A round with no legs in it still has to be gone through.
    per_round.saturating_add(services as u64).max(1).saturating_mul(u64::from(*rounds) + u64::from(*warmup))
}

pub fn check_size(arguments: &Arguments, services: usize) -> anyhow::Result<()> {
    let legs = size(arguments, services);
    anyhow::ensure!(
        legs <= MAX_LEGS,
        "that is {legs} legs, and the limit is {MAX_LEGS}; lower --rounds, or compare less at once"
    );
    Ok(())
}

/// Says so if the rounds leave the order unbalanced.
pub fn balance_note(clients: usize, rounds: u32, subject: &str) -> Option<String> {
    let period = order::period(clients);
    (clients > 1 && !(rounds as usize).is_multiple_of(period)).then(|| {
        format!(
            "The order of {clients} clients is balanced after a multiple of {period} rounds; {subject} has {rounds}."
        )
    })
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::artifact::Transport;

    pub fn arguments(clients: &[&str], rounds: u32) -> Arguments {
        Arguments {
            scenarios: vec!["raw".into()],
            clients: clients.iter().map(|&name| name.into()).collect(),
            profiles: vec!["local".into()],
            pin: Default::default(),
            load_key: None,
            size_bytes: 1000,
            jobs: 2,
            rounds,
            auto: None,
            margin: None,
            warmup: 0,
            connections: vec![8],
            memory_limit_bytes: None,
            timeout_s: None,
            seed: 1,
            sample_interval_s: 0.25,
            client_log_lines: 0,
            api_transport: Transport::Auto,
            work_dir: None,
        }
    }

    fn client(leg: &PlannedLeg) -> usize {
        let Subject::Download { client, .. } = leg.subject else { panic!("{leg:?}") };
        client
    }

    #[test]
    fn present_clients_alternate_and_absent_ones_are_kept() {
        let plan = legs(&Arguments { warmup: 1, ..arguments(&["a", "b", "c"], 2) }, &[true, false, true], 0);
        let rounds: Vec<Vec<_>> = plan.chunks(3).map(|round| round.iter().map(client).collect()).collect();
        let (x, y) = (rounds[0][0], rounds[0][1]);
        assert_eq!(rounds, [[x, y, 1], [y, x, 1], [x, y, 1]]);
        let numbers: Vec<_> = plan.iter().step_by(3).map(|leg| (leg.round, leg.warmup)).collect();
        assert_eq!(numbers, [(1, true), (1, false), (2, false)]);
    }

    #[test]
    fn the_seed_alone_decides_order_and_delays() {
        let plan = |seed| legs(&Arguments { seed, ..arguments(&["a", "b", "c", "d"], 3) }, &[true; 4], 0);
        assert_eq!(plan(1), plan(1));
        let starters: std::collections::HashSet<_> = (0..40).map(|seed| client(&plan(seed)[0])).collect();
        assert_eq!(starters.len(), 4);
    }

    #[test]
    fn an_unbalanced_round_count_is_pointed_out() {
        assert!(balance_note(4, 3, "it").unwrap().contains("multiple of 4"));
        assert_eq!((balance_note(3, 12, "it"), balance_note(1, 3, "it")), (None, None));
    }
}
