//! From a description's JSON to nodes. A named draw is compiled when it is first used, so one that
//! no field uses costs nothing.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::choice::{Choice, Pools};
use super::node::{Draw, Node, Piece, escaped};
use super::time::{Form, TimeDraw};
use crate::input::unknown_name;

const MAX_REPEAT: u32 = 10_000;
/// Each generator, with the other keys that it takes.
const GENERATORS: [(&str, &[&str]); 12] = [
    ("$one_of", &["weights", "zipf"]),
    ("$weighted", &[]),
    ("$lines", &["zipf"]),
    ("$elements", &["zipf"]),
    ("$pool", &["of", "zipf"]),
    ("$integer", &[]),
    ("$float", &[]),
    ("$time", &["daytime", "drift_hours"]),
    ("$repeat", &["of"]),
    ("$product", &[]),
    ("$text", &[]),
    ("$literal", &[]),
];

#[derive(Clone)]
enum Named {
    BeingCompiled,
    Value(usize),
    Time(usize),
    Row(usize, Rc<Choice>),
}

pub struct Compiler<'a> {
    pub definitions: &'a Map<String, Value>,
    pub pools: &'a Pools,
    pub seed: u64,
    pub draws: Vec<Draw>,
    named: HashMap<String, Named>,
    /// Nothing while it is being compiled.
    references: HashMap<String, Option<Node>>,
}

pub fn argument<T: DeserializeOwned>(generator: &Map<String, Value>, key: &str) -> Result<T> {
    T::deserialize(generator.get(key).unwrap_or(&Value::Null)).with_context(|| key.to_owned())
}

fn literal(value: &Value) -> Node {
    Node::Literal(value.to_string().into_bytes().into())
}

/// The generator that an object is, if it is one.
fn generator_of(value: &Value) -> Result<Option<(&str, &Map<String, Value>)>> {
    let Some((kind, object)) =
        value.as_object().and_then(|object| Some((object.keys().find(|key| key.starts_with('$'))?, object)))
    else {
        return Ok(None);
    };
    let others = GENERATORS
        .iter()
        .find(|(name, _)| name == kind)
        .ok_or_else(|| unknown_name("generator", kind, &GENERATORS.map(|(name, _)| name)))?
        .1;
    if let Some(key) = object.keys().find(|key| *key != kind && !others.contains(&key.as_str())) {
        bail!("{kind} takes no `{key}`");
    }
    Ok(Some((kind, object)))
}

fn bounds<T: DeserializeOwned + PartialOrd>(
    generator: &Map<String, Value>,
    kind: &str,
) -> Result<std::ops::RangeInclusive<T>> {
    let (min, max): (T, T) = argument(generator, kind)?;
    ensure!(min <= max, "{kind}: the minimum is above the maximum");
    Ok(min..=max)
}

impl<'a> Compiler<'a> {
    pub fn new(definitions: &'a Map<String, Value>, pools: &'a Pools, seed: u64) -> Self {
        Self { definitions, pools, seed, draws: Vec::new(), named: HashMap::new(), references: HashMap::new() }
    }

    pub fn node(&mut self, value: &Value) -> Result<Node> {
        if let Some((kind, generator)) = generator_of(value)? {
            return self.generator(kind, generator);
        }
        Ok(match value {
            Value::Object(fields) => self.object(fields)?,
            Value::Array(items) => Node::List(items.iter().map(|item| self.node(item)).collect::<Result<_>>()?),
            Value::String(text) if text.contains("${") => match self.pieces(text)?.as_slice() {
                [Piece::Hole(node)] => node.clone(),
                pieces => Node::Text(pieces.to_vec()),
            },
            other => literal(other),
        })
    }

    /// It is a string, whatever `value` gives.
    pub fn text_of(&mut self, value: &Value) -> Result<Node> {
        let parts = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        Ok(Node::Text(parts.iter().map(|part| self.node(part).map(Piece::Hole)).collect::<Result<_>>()?))
    }

    pub fn object(&mut self, fields: &Map<String, Value>) -> Result<Node> {
        let field = |(name, value): (&String, &Value)| {
            Ok(([b"\"", &*escaped(name), b"\":"].concat().into(), self.node(value).with_context(|| name.clone())?))
        };
        Ok(Node::Object(fields.iter().map(field).collect::<Result<_>>()?))
    }

    fn generator(&mut self, kind: &str, generator: &Map<String, Value>) -> Result<Node> {
        if let Some(choice) = self.choice(generator)? {
            return Ok(Node::OneOf(choice.weights.clone(), self.cells(&choice, None)?.into()));
        }
        let number = |key| Ok::<f64, anyhow::Error>(argument::<Option<_>>(generator, key)?.unwrap_or(0.0));
        Ok(match kind {
            "$integer" => Node::Integer(bounds(generator, kind)?),
            "$float" => {
                let range: std::ops::RangeInclusive<f64> = bounds(generator, kind)?;
                ensure!((range.end() - range.start()).is_finite(), "$float: the range is too wide");
                Node::Float(range)
            }
            "$time" => Node::Time(TimeDraw::new(
                &argument::<String>(generator, kind)?,
                number("daytime")?,
                number("drift_hours")?,
            )?),
            "$repeat" => {
                let count = bounds(generator, kind)?;
                ensure!(*count.end() <= MAX_REPEAT, "$repeat goes up to {MAX_REPEAT}");
                Node::Repeat(count, Box::new(self.node(generator.get("of").context("$repeat needs `of`")?)?))
            }
            "$product" => Node::Product(
                argument::<Vec<Value>>(generator, kind)?
                    .iter()
                    .map(|factor| self.node(factor))
                    .collect::<Result<_>>()?,
            ),
            "$text" => self.text_of(&generator[kind])?,
            _ => literal(&generator[kind]),
        })
    }

    /// One node for each row: the row itself, or its cell in `column`.
    fn cells(&mut self, choice: &Choice, column: Option<&str>) -> Result<Vec<Node>> {
        if let Some(column) = column.filter(|column| choice.rows.iter().all(|row| row.get(column).is_none())) {
            let columns: IndexSet<_> =
                choice.rows.iter().filter_map(Value::as_object).flat_map(Map::keys).map(String::as_str).collect();
            return Err(unknown_name("column", column, &Vec::from_iter(columns)));
        }
        let cell = |row: &Value| match column.map_or(Some(row), |column| row.get(column)) {
            None => Ok(Node::Literal(Box::default())),
            Some(cell) if choice.is_literal => Ok(literal(cell)),
            Some(cell) => self.node(cell),
        };
        choice.rows.iter().map(cell).collect()
    }

    fn pieces(&mut self, text: &str) -> Result<Vec<Piece>> {
        let (mut pieces, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let (plain, hole) = rest.split_once("${").map_or((rest, None), |(plain, hole)| (plain, Some(hole)));
            pieces.extend((!plain.is_empty()).then(|| Piece::Plain(escaped(plain))));
            let Some(hole) = hole else { break };
            let reference;
            (reference, rest) =
                hole.split_once('}').with_context(|| format!("a ${{ in {text:?} has no closing brace"))?;
            pieces.push(Piece::Hole(self.reference(reference.trim())?));
        }
        Ok(pieces)
    }

    fn reference(&mut self, reference: &str) -> Result<Node> {
        if let Some(known) = self.references.get(reference) {
            return known.clone().with_context(|| format!("`{reference}` depends on itself"));
        }
        self.references.insert(reference.to_owned(), None);
        let (name, column) = reference.split_once('.').map_or((reference, None), |(name, column)| (name, Some(column)));
        let node = match (self.named_draw(name)?, column) {
            (Named::BeingCompiled, _) => bail!("`{name}` depends on itself"),
            (Named::Row(draw, choice), _) => match self.cells(&choice, column)? {
                cells if cells.iter().all(|cell| matches!(cell, Node::Literal(_))) => Node::Cell(draw, cells.into()),
                // A cell with a generator in it is drawn only once, too.
                cells => {
                    self.draws.push(Draw::Value(Node::Cell(draw, cells.into())));
                    Node::Value(self.draws.len() - 1)
                }
            },
            (Named::Value(draw) | Named::Time(draw), None) => Node::Value(draw),
            (Named::Time(draw), Some("day")) => Node::TimeForm(draw, Form::Day),
            (Named::Time(draw), Some("log")) => Node::TimeForm(draw, Form::Log),
            (_, Some(column)) => {
                bail!("`{name}` has no `{column}`: only a choice has columns, and a time has `day` and `log`")
            }
        };
        self.references.insert(reference.to_owned(), Some(node.clone()));
        Ok(node)
    }

    fn named_draw(&mut self, name: &str) -> Result<Named> {
        if let Some(named) = self.named.get(name) {
            return Ok(named.clone());
        }
        let definitions = self.definitions;
        let definition = definitions
            .get(name)
            .ok_or_else(|| unknown_name("draw", name, &definitions.keys().map(String::as_str).collect::<Vec<_>>()))?;
        self.named.insert(name.to_owned(), Named::BeingCompiled);
        let choice = generator_of(definition)?.map(|(_, generator)| self.choice(generator)).transpose();
        let (draw, named) = match choice.with_context(|| name.to_owned())?.flatten() {
            Some(choice) => (Draw::Row(choice.weights.clone()), Named::Row(self.draws.len(), Rc::new(choice))),
            None => match self.node(definition).with_context(|| name.to_owned())? {
                node @ Node::Time(_) => (Draw::Value(node), Named::Time(self.draws.len())),
                node => (Draw::Value(node), Named::Value(self.draws.len())),
            },
        };
        self.draws.push(draw);
        self.named.insert(name.to_owned(), named.clone());
        Ok(named)
    }
}
