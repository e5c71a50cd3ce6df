//! The generators that pick one of many rows: from a list, a file or a pool.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::compile::{Compiler, argument};
use super::lower::Lowering;
use super::steps::Scratch;
use crate::input;
use crate::load::random::{Weights, rng};

const MAX_POOL: usize = 1_000_000;
const ATTEMPTS_PER_VALUE: usize = 100;

pub struct Choice {
    pub rows: Rc<Vec<Value>>,
    /// The rows are data, and are not searched for holes or generators.
    pub is_literal: bool,
    pub weights: Weights,
}

/// By their description, so that one pool is the same wherever it is used. `None` is being filled.
pub type Pools = RefCell<HashMap<String, Option<Rc<Vec<Value>>>>>;

impl Compiler<'_> {
    /// Nothing if `generator` is of another kind.
    pub(super) fn choice(&self, generator: &Map<String, Value>) -> Result<Option<Choice>> {
        let Some(kind) = ["$one_of", "$weighted", "$lines", "$elements", "$pool"]
            .into_iter()
            .find(|kind| generator.contains_key(*kind))
        else {
            return Ok(None);
        };
        let mut weights: Option<Vec<f64>> = argument(generator, "weights")?;
        let rows = match kind {
            "$one_of" => Rc::new(argument(generator, kind)?),
            "$weighted" => {
                let table: indexmap::IndexMap<String, f64> = argument(generator, kind)?;
                weights = Some(table.values().copied().collect());
                Rc::new(table.into_keys().map(Value::from).collect())
            }
            "$lines" => Rc::new(
                input::read_lines(Path::new(&argument::<String>(generator, kind)?))?
                    .into_iter()
                    .map(Value::from)
                    .collect(),
            ),
            "$elements" => Rc::new(input::read_json(Path::new(&argument::<String>(generator, kind)?))?),
            _ => self.pool(argument(generator, kind)?, generator.get("of").context("$pool needs `of`")?)?,
        };
        let zipf: f64 = argument::<Option<_>>(generator, "zipf")?.unwrap_or(0.0);
        let weights = weights.unwrap_or_else(|| (1..=rows.len()).map(|rank| (rank as f64).powf(-zipf)).collect());
        ensure!(weights.len() == rows.len(), "`weights` needs one weight for each of the {} rows", rows.len());
        Ok(Some(Choice {
            rows,
            is_literal: !["$one_of", "$weighted"].contains(&kind),
            weights: Weights::new(weights)?,
        }))
    }

    fn pool(&self, size: usize, of: &Value) -> Result<Rc<Vec<Value>>> {
        ensure!(size <= MAX_POOL, "a pool has at most {MAX_POOL} values");
        let key = format!("{size} {of}");
        if let Some(known) = self.pools.borrow().get(&key) {
            return known.clone().context("the pool depends on itself");
        }
        self.pools.borrow_mut().insert(key.clone(), None);
        let mut compiler = Compiler::new(self.definitions, self.pools, self.seed);
        let node = compiler.node(of)?;
        let (draws, steps) = (Lowering(&compiler.draws).draws(), Lowering(&compiler.draws).steps(&node, false));
        let (mut scratch, mut values) = (Scratch::new(rng(self.seed, &key)), IndexSet::new());
        for attempt in 0.. {
            if values.len() == size {
                break;
            }
            ensure!(attempt < ATTEMPTS_PER_VALUE * size, "`of` does not give {size} different values");
            let mut json = Vec::new();
            // Where the weights are too uneven to give enough values, every choice goes through its rows after all.
            scratch.filling =
                attempt.checked_sub(ATTEMPTS_PER_VALUE / 2 * size).map_or(attempt..size, |row| row..usize::MAX);
            scratch.draw(&draws);
            scratch.write(&steps, &mut json);
            values.insert(json);
        }
        let rows =
            Rc::new(values.iter().map(|json| serde_json::from_slice(json).unwrap_or_default()).collect::<Vec<Value>>());
        self.pools.borrow_mut().insert(key, Some(rows.clone()));
        Ok(rows)
    }
}
