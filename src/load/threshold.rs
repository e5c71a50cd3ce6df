//! `--fail-if`: conditions on a run's totals that make it fail.

use std::str::FromStr;

use super::tally::Times;
use crate::artifact::{LoadCounts, ThresholdResult};

const FORMS: &str = "write it as p99>200ms, mean>=1s, max>5s, errors>1%, dropped>0 or rate<500";

type Comparison = fn(&f64, &f64) -> bool;

#[derive(Clone, Debug)]
pub struct Threshold {
    rule: String,
    figure: Figure,
    holds: Comparison,
    limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Figure {
    Percentile(f64),
    Mean,
    Errors { as_percent: bool },
    Dropped { as_percent: bool },
    Rate,
}

impl FromStr for Threshold {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rule: String = text.split_whitespace().collect::<String>().to_lowercase();
        let comparisons: [(&str, Comparison); 4] = [(">=", f64::ge), ("<=", f64::le), (">", f64::gt), ("<", f64::lt)];
        let ((name, limit), holds) =
            comparisons.iter().find_map(|(sign, holds)| Some((rule.split_once(sign)?, *holds))).ok_or(FORMS)?;
        let as_percent = limit.ends_with('%');
        let figure = match name {
            "min" => Figure::Percentile(0.0),
            "max" => Figure::Percentile(100.0),
            "mean" | "avg" => Figure::Mean,
            "errors" => Figure::Errors { as_percent },
            "dropped" => Figure::Dropped { as_percent },
            "rate" => Figure::Rate,
            _ => {
                let percent = name.strip_prefix('p').and_then(|percent| percent.parse().ok());
                Figure::Percentile(percent.filter(|percent| (0.0..=100.0).contains(percent)).ok_or(FORMS)?)
            }
        };
        let limit = match figure {
            Figure::Percentile(_) | Figure::Mean => {
                humantime::parse_duration(limit).ok().map(|time| time.as_secs_f64() * 1e3)
            }
            Figure::Rate => limit.trim_end_matches("/s").parse().ok(),
            _ => limit.trim_end_matches('%').parse().ok(),
        };
        Ok(Self { figure, holds, limit: limit.filter(|limit| limit.is_finite()).ok_or(FORMS)?, rule })
    }
}

impl Threshold {
    /// A figure that there are no samples for fails too: nothing shows that it was met.
    pub(super) fn judge(&self, latency: &Times, counts: &LoadCounts, rate: f64) -> ThresholdResult {
        let share = |count: u64, of: u64, as_percent| match as_percent {
            true => (of > 0).then(|| 100.0 * count as f64 / of as f64),
            false => Some(count as f64),
        };
        let value = match self.figure {
            Figure::Percentile(percent) => latency.percentile_s(percent).map(|seconds| seconds * 1e3),
            Figure::Mean => latency.mean_s().map(|seconds| seconds * 1e3),
            Figure::Errors { as_percent } => share(counts.errors(), counts.answered + counts.failed, as_percent),
            Figure::Dropped { as_percent } => share(counts.dropped, counts.scheduled, as_percent),
            Figure::Rate => Some(rate),
        };
        ThresholdResult {
            rule: self.rule.clone(),
            value,
            failed: value.is_none_or(|value| (self.holds)(&value, &self.limit)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn fails(rule: &str, samples: &[f64]) -> bool {
        let mut latency = Times::default();
        samples.iter().for_each(|&seconds| latency.record(seconds));
        let counts = LoadCounts { scheduled: 200, answered: 190, succeeded: 187, failed: 1, dropped: 9, unfinished: 0 };
        rule.parse::<Threshold>().unwrap().judge(&latency, &counts, 50.0).failed
    }

    #[test]
    fn each_figure_is_compared_in_its_own_unit() {
        for (failing, passing) in [
            ("P99.9 > 0.2s", "p50>200ms"),
            ("max>=300ms", "max>300ms"),
            ("min<101ms", "min<500us"),
            ("errors>2.05%", "errors>2.1%"),
            ("errors>3", "errors>4"),
            ("dropped>0", "dropped>5%"),
            ("rate<51/s", "rate<50"),
        ] {
            assert!(fails(failing, &[0.1, 0.1, 0.3]) && !fails(passing, &[0.1, 0.1, 0.3]), "{failing}");
        }
        assert!(fails("p99>1h", &[]));
        assert!(
            ["p99", "p99>200", "p101>1s", "speed>1", "errors>nan", "rate<5%"]
                .iter()
                .all(|rule| rule.parse::<Threshold>().is_err())
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_rule_and_its_opposite_never_agree(figure in "min|max|mean|p[0-9]{1,2}", limit in 1..500_u32, space in " ?") {
            let fails = |sign| fails(&format!("{figure}{space}{sign}{space}{limit}{space}ms"), &[0.1, 0.2, 0.4]);
            prop_assert!(fails(">") != fails("<=") && fails("<") != fails(">="));
        }
    }
}
