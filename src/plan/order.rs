//! The order of clients in each round: rows of a Williams design, in which every client stands
//! in every place, and follows every other client, equally often.

/// After how many rounds the design is balanced.
pub fn period(clients: usize) -> usize {
    if clients % 2 == 1 && clients > 1 { 2 * clients } else { clients }
}

/// The next count at which it is.
pub fn balanced_rounds(clients: usize, rounds: u32) -> u32 {
    rounds.next_multiple_of(period(clients).max(1) as u32)
}

pub fn row(clients: usize, round: usize) -> Vec<usize> {
    let round = round % period(clients);
    // The first row is 0, 1, n-1, 2, n-2, …; an odd design needs each row mirrored as well.
    let first = (0..clients).map(|place| if place % 2 == 1 { place.div_ceil(2) } else { clients - place / 2 });
    let row = first.map(|client| (client + round) % clients);
    if round < clients { row.collect() } else { row.rev().collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashMap;

    #[test]
    fn places_and_neighbours_are_balanced_after_one_period() {
        assert_eq!([1, 2, 3, 4, 5].map(period), [1, 2, 6, 4, 10]);
        for clients in 2..=9 {
            let (mut places, mut neighbours) = (HashMap::new(), HashMap::new());
            for round in 0..period(clients) {
                let order = row(clients, round);
                assert_ne!(order, row(clients, round + 1));
                order.iter().enumerate().for_each(|(place, &client)| *places.entry((place, client)).or_insert(0) += 1);
                order.windows(2).for_each(|pair| *neighbours.entry((pair[0], pair[1])).or_insert(0) += 1);
            }
            assert_eq!((places.len(), neighbours.len()), (clients * clients, clients * (clients - 1)));
            assert!(places.values().chain(neighbours.values()).all(|&count| count == period(clients) / clients));
        }
    }
}
