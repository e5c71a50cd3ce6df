//! Seeded chance: for the choice of requests, and as `random` in templates.

use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use minijinja::value::{Object, ValueKind, from_args};
use minijinja::{Error, ErrorKind, State, Value};
use nntp_mock::derive_seed;
use rand::distr::{Alphanumeric, SampleString};
use rand::{RngExt, SeedableRng};
use rand_distr::weighted::WeightedAliasIndex;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::days::Days;

pub type Rng = Xoshiro256PlusPlus;

/// A stream of its own for each `purpose`.
pub fn rng(seed: u64, purpose: &str) -> Rng {
    Rng::seed_from_u64(derive_seed(&format!("{seed} {purpose}")))
}

/// Picks an index in proportion to its weight.
#[derive(Clone)]
pub enum Weights {
    Equal(u32),
    Unequal(u32, Arc<WeightedAliasIndex<f32>>),
}

impl Weights {
    pub fn new(weights: Vec<f64>) -> Result<Self> {
        ensure!(!weights.is_empty(), "there is nothing to choose from");
        ensure!(weights.iter().all(|weight| *weight > 0.0 && weight.is_finite()), "a weight must be a number above 0");
        let heaviest = weights.iter().copied().fold(0.0, f64::max);
        Ok(match weights.iter().all(|&weight| weight == heaviest) {
            true => Self::Equal(weights.len().try_into()?),
            false => Self::Unequal(
                weights.len().try_into()?,
                Arc::new(WeightedAliasIndex::new(weights.iter().map(|weight| (weight / heaviest) as f32).collect())?),
            ),
        })
    }

    pub fn len(&self) -> usize {
        let (Self::Equal(count) | Self::Unequal(count, _)) = self;
        *count as usize
    }

    pub fn pick(&self, rng: &mut Rng) -> usize {
        match self {
            Self::Equal(1) => 0,
            Self::Equal(count) => rng.random_range(0..*count) as usize,
            Self::Unequal(_, alias) => rng.sample(&**alias),
        }
    }
}

#[derive(Debug)]
struct Random(Mutex<Rng>);

pub fn template_object(rng: Rng) -> Value {
    Value::from_object(Random(Mutex::new(rng)))
}

impl Object for Random {
    fn call_method(self: &Arc<Self>, _: &mut State, name: &str, arguments: &[Value]) -> Result<Value, Error> {
        let wrong = |message: String| Error::new(ErrorKind::InvalidOperation, message);
        let rng = &mut *self.0.lock().expect("no holder panics");
        Ok(match name {
            "text" => Alphanumeric.sample_string(rng, from_args::<(u16,)>(arguments)?.0.into()).into(),
            "integer" => match from_args::<(i64, i64)>(arguments)? {
                (min, max) if min <= max => rng.random_range(min..=max).into(),
                _ => return Err(wrong("the minimum is above the maximum".to_owned())),
            },
            "choice" => {
                let list = from_args::<(&Value,)>(arguments)?.0;
                let length = list
                    .len()
                    .filter(|&length| length > 0 && matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable));
                let length = length.ok_or_else(|| wrong("`choice` takes a list that is not empty".to_owned()))?;
                list.get_item_by_index(rng.random_range(0..length))?
            }
            "instant" => {
                let days = Days::parse(from_args::<(&str,)>(arguments)?.0).map_err(|error| wrong(error.to_string()))?;
                rng.random_range(days.milliseconds()).into()
            }
            _ => return Err(wrong(format!("`random` has text, integer, choice and instant, and no {name}"))),
        })
    }
}
