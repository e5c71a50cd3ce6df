//! A worker's schedule and its bounded queue. Requests fall due at fixed times whatever the server
//! does, so its stalls cannot thin them out. Times are seconds since the run's start, and are inputs.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// A queue holds this many seconds of its worker's requests.
const CAPACITY_S: f64 = 10.0;

/// How many more requests the run may take on, over all workers.
pub struct Budget(Option<AtomicU64>);

impl Budget {
    pub fn new(count: Option<u64>) -> Self {
        Self(count.map(AtomicU64::new))
    }

    /// Returns how many of them it got.
    pub fn take(&self, wanted: u64) -> u64 {
        let Some(left) = &self.0 else { return wanted };
        left.update(Ordering::Relaxed, Ordering::Relaxed, |left| left.saturating_sub(wanted)).min(wanted)
    }

    pub fn is_spent(&self) -> bool {
        self.0.as_ref().is_some_and(|left| left.load(Ordering::Relaxed) == 0)
    }
}

pub struct Queue {
    first_s: f64,
    period_s: f64,
    /// The number of the first request that has not fallen due.
    next: u64,
    /// In runs, so that a long queue takes little memory.
    waiting: VecDeque<Range<u64>>,
    length: u64,
    capacity: u64,
}

impl Queue {
    /// A job's workers take turns, so that its requests are evenly spaced.
    pub fn new(job_rate: f64, workers: usize, worker: usize) -> Self {
        let period_s = workers as f64 / job_rate;
        let capacity = (CAPACITY_S / period_s).ceil() as u64;
        Self { first_s: worker as f64 / job_rate, period_s, next: 0, waiting: VecDeque::new(), length: 0, capacity }
    }

    fn due(&self, number: u64) -> f64 {
        self.first_s + number as f64 * self.period_s
    }

    /// Nothing if no more falls due before `horizon`.
    pub fn next_due(&self, horizon: f64) -> Option<f64> {
        (self.next < self.count_before(horizon)).then(|| self.due(self.next))
    }

    fn count_before(&self, time: f64) -> u64 {
        ((time - self.first_s) / self.period_s - 1e-9).ceil() as u64
    }

    /// Takes in what has fallen due. Returns how many were enqueued, and how many dropped.
    pub fn admit(&mut self, now: f64, horizon: f64, budget: &Budget) -> (u64, u64) {
        let arrived = self.count_before(now.min(horizon)).saturating_sub(self.next);
        let enqueued = budget.take(arrived.min(self.capacity - self.length));
        match self.waiting.back_mut() {
            Some(last) if last.end == self.next => last.end += enqueued,
            _ if enqueued > 0 => self.waiting.push_back(self.next..self.next + enqueued),
            _ => {}
        }
        self.length += enqueued;
        self.next += arrived;
        (enqueued, if budget.is_spent() { 0 } else { arrived - enqueued })
    }

    /// Returns when the oldest request was due.
    pub fn pop(&mut self) -> Option<f64> {
        let number = self.waiting.front_mut()?.next()?;
        self.waiting.pop_front_if(|run| run.is_empty());
        self.length -= 1;
        Some(self.due(number))
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_interleave_evenly_and_never_drift() {
        for (rate, workers, seconds) in [(0.2, 1, 50.0), (1.0, 3, 10.0), (30.0, 7, 1000.0), (50_000.0, 16, 2.0)] {
            let mut times = Vec::new();
            for worker in 0..workers {
                let mut queue = Queue::new(rate, workers, worker);
                while let Some(due) = queue.next_due(seconds) {
                    assert_eq!(queue.admit(due + 1e-6, seconds, &Budget::new(None)), (1, 0));
                    times.extend(queue.pop());
                }
            }
            times.sort_by(f64::total_cmp);
            assert_eq!(times.len() as f64, rate * seconds);
            assert!(times.iter().zip(0..).all(|(time, number)| (time - f64::from(number) / rate).abs() < 1e-9));
        }
    }

    #[test]
    fn a_stall_fills_the_queue_and_then_drops_the_newest() {
        let mut queue = Queue::new(20.0, 1, 0);
        assert_eq!(queue.admit(15.0, f64::INFINITY, &Budget::new(None)), (200, 100));
        assert_eq!(queue.pop(), Some(0.0));
        assert_eq!(queue.admit(15.07, f64::INFINITY, &Budget::new(None)), (1, 1));
        assert_eq!(std::iter::from_fn(|| queue.pop()).last(), Some(15.0));
    }

    #[test]
    fn the_budget_is_kept_to_exactly() {
        let budget = Budget::new(Some(25));
        let counts = [0, 1].map(|worker| Queue::new(40.0, 2, worker).admit(1.0, f64::INFINITY, &budget));
        assert_eq!(counts, [(20, 0), (5, 0)]);
    }
}
