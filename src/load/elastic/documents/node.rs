//! A compiled description, and how it is written out.

use std::io::Write;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rand::RngExt;

use super::time::{Form, TimeDraw};
use crate::load::random::{Rng, Weights};

/// Writes JSON text, or nothing, in which case its field is left out.
#[derive(Clone)]
pub enum Node {
    Literal(Box<[u8]>),
    /// The value of a named draw.
    Value(usize),
    /// The cell of the row that a named draw picked.
    Cell(usize, Arc<[Node]>),
    TimeForm(usize, Form),
    Text(Vec<Piece>),
    /// Each key has its leading comma, its quotes and its colon.
    Object(Vec<(Box<[u8]>, Node)>),
    List(Vec<Node>),
    Repeat(RangeInclusive<u32>, Box<Node>),
    OneOf(Weights, Arc<[Node]>),
    Integer(RangeInclusive<i64>),
    Float(RangeInclusive<f64>),
    Product(Vec<Node>),
    Time(TimeDraw),
}

#[derive(Clone)]
pub enum Piece {
    /// Escaped, and without quotes.
    Plain(Box<[u8]>),
    Hole(Node),
}

/// Made once for each document, however often it is used there.
pub enum Draw {
    Row(Weights),
    Value(Node),
}

/// One worker's chance, and the draws of the document in hand.
pub struct Scratch {
    rng: Rng,
    text: Vec<u8>,
    /// For each draw: where its value is in `text`, or its row as the start.
    drawn: Vec<Range<usize>>,
    spare: Vec<u8>,
    /// While a pool is filled: the row that a choice takes if it has that many, so that all get used.
    pub(super) forced_row: usize,
}

impl Scratch {
    pub fn new(rng: Rng) -> Self {
        Self { rng, text: Vec::new(), drawn: Vec::new(), spare: Vec::new(), forced_row: usize::MAX }
    }

    /// Each draw uses only those before it.
    pub(super) fn draw(&mut self, draws: &[Draw]) {
        self.text.clear();
        self.drawn.clear();
        for draw in draws {
            let drawn = match draw {
                Draw::Row(weights) => self.pick(weights)..0,
                Draw::Value(node) => {
                    let (mut value, start) = (std::mem::take(&mut self.spare), self.text.len());
                    value.clear();
                    self.write(node, &mut value);
                    self.text.extend_from_slice(&value);
                    self.spare = value;
                    start..self.text.len()
                }
            };
            self.drawn.push(drawn);
        }
    }

    fn pick(&mut self, weights: &Weights) -> usize {
        if self.forced_row < weights.len() { self.forced_row } else { weights.pick(&mut self.rng) }
    }

    pub(super) fn write(&mut self, node: &Node, out: &mut Vec<u8>) {
        self.write_as::<false>(node, out);
    }

    /// `INSIDE` a string, a value goes without its own quotes.
    fn write_as<const INSIDE: bool>(&mut self, node: &Node, out: &mut Vec<u8>) {
        let quote = |out: &mut Vec<u8>| out.extend_from_slice(if INSIDE { b"" } else { b"\"" });
        match node {
            Node::Literal(json) => copy::<INSIDE>(json, out),
            Node::Value(draw) => copy::<INSIDE>(&self.text[self.drawn[*draw].clone()], out),
            Node::Cell(draw, cells) => self.write_as::<INSIDE>(&cells[self.drawn[*draw].start], out),
            Node::OneOf(weights, rows) => {
                let row = self.pick(weights);
                self.write_as::<INSIDE>(&rows[row], out);
            }
            Node::Integer(range) => {
                out.extend_from_slice(itoa::Buffer::new().format(self.rng.random_range(range.clone())).as_bytes())
            }
            Node::Text(pieces) => {
                quote(out);
                for piece in pieces {
                    match piece {
                        Piece::Plain(text) => out.extend_from_slice(text),
                        Piece::Hole(node) => self.write_as::<true>(node, out),
                    }
                }
                quote(out);
            }
            Node::Time(draw) => {
                quote(out);
                draw.write(&mut self.rng, out);
                quote(out);
            }
            Node::TimeForm(draw, form) => {
                quote(out);
                form.write(&self.text[self.drawn[*draw].start + 1..], out);
                quote(out);
            }
            Node::Float(range) => {
                serde_json::to_writer(out, &self.rng.random_range(range.clone())).expect("a Vec takes any write")
            }
            Node::Product(factors) => self.write_product(factors, out),
            Node::Object(_) | Node::List(_) | Node::Repeat(..) if INSIDE => {
                let mut json = Vec::new();
                self.write(node, &mut json);
                copy::<true>(&json, out);
            }
            Node::Object(fields) => self.write_members(*b"{}", fields.iter().map(|(key, node)| (&**key, node)), out),
            Node::List(items) => self.write_members(*b"[]", items.iter().map(|node| (&b","[..], node)), out),
            Node::Repeat(count, node) => {
                let count = self.rng.random_range(count.clone());
                self.write_members(*b"[]", (0..count).map(|_| (&b","[..], &**node)), out);
            }
        }
    }

    fn write_members<'a>(
        &mut self,
        [open, close]: [u8; 2],
        members: impl Iterator<Item = (&'a [u8], &'a Node)>,
        out: &mut Vec<u8>,
    ) {
        let start = out.len();
        for (prefix, node) in members {
            out.extend_from_slice(prefix);
            let before = out.len();
            self.write(node, out);
            if out.len() == before {
                out.truncate(before - prefix.len());
            }
        }
        // The first member's comma makes way for the bracket.
        match out.get_mut(start) {
            Some(comma) => *comma = open,
            None => out.push(open),
        }
        out.push(close);
    }

    /// Nothing if a factor is not a whole number.
    fn write_product(&mut self, factors: &[Node], out: &mut Vec<u8>) {
        let start = out.len();
        let product = factors.iter().try_fold(1_i64, |product, factor| {
            self.write(factor, out);
            let factor = str::from_utf8(&out[start..]).ok().and_then(|text| text.parse().ok());
            out.truncate(start);
            product.checked_mul(factor?)
        });
        product.iter().for_each(|product| write!(out, "{product}").expect("a Vec takes any write"));
    }
}

fn copy<const INSIDE: bool>(json: &[u8], out: &mut Vec<u8>) {
    match json {
        [b'"', text @ .., b'"'] if INSIDE => out.extend_from_slice(text),
        [b'{' | b'[', ..] if INSIDE => out.extend_from_slice(&escaped(&String::from_utf8_lossy(json))),
        _ => out.extend_from_slice(json),
    }
}

/// As it stands between a JSON string's quotes.
pub fn escaped(text: &str) -> Box<[u8]> {
    let json = serde_json::to_vec(text).expect("any text can be a JSON string");
    json[1..json.len() - 1].into()
}
