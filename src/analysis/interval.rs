//! Student's t on logarithms. Times vary by factors, and with few rounds a bootstrap's intervals
//! are far too narrow.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::artifact::Estimate;

pub const ALPHA: f64 = 0.05;
/// Two rounds give an interval too, but one that is over ten times as wide as their spread.
const LEAST_ROUNDS: usize = 3;

pub struct Logs(Vec<f64>);

/// How many standard errors from the mean of `count` values leave this chance beyond them.
pub fn t_quantile(count: usize, tail: f64) -> f64 {
    StudentsT::new(0.0, 1.0, count as f64 - 1.0).expect("there are two values or more").inverse_cdf(1.0 - tail)
}

impl Logs {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        Self(values.into_iter().filter(|&value| value > 0.0).map(f64::ln).collect())
    }

    /// Of each second value to its first.
    pub fn of_ratios(pairs: &[(f64, f64)]) -> Self {
        Self::of(pairs.iter().map(|(first, second)| second / first))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn mean(&self) -> f64 {
        Statistics::mean(&self.0)
    }

    /// Nothing with too few values.
    pub fn deviation(&self) -> Option<f64> {
        (self.len() >= LEAST_ROUNDS).then(|| Statistics::std_dev(&self.0))
    }

    pub fn first_half(&self) -> Self {
        Self(self.0[..self.len().div_ceil(2)].into())
    }

    /// The geometric mean. The tails are the chances that the truth lies below and above its interval.
    pub fn estimate(&self, low_tail: f64, high_tail: f64) -> Option<Estimate> {
        let (mean, reach) =
            (self.mean(), |deviation: f64, tail| t_quantile(self.len(), tail) * deviation / (self.len() as f64).sqrt());
        let ends = |deviation| ((mean - reach(deviation, low_tail)).exp(), (mean + reach(deviation, high_tail)).exp());
        (!self.0.is_empty()).then(|| Estimate { value: mean.exp(), interval: self.deviation().map(ends) })
    }
}
