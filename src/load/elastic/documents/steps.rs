//! The steps that write a document, and the loop that takes them.

use std::ops::{Range, RangeInclusive};

use rand::RngExt;

use super::node::{Draw, append_unquoted};
use super::time::{Form, TimeDraw};
use crate::load::random::{Rng, Weights};

/// Most pieces are shorter. Copying this much and cutting back is quicker than copying exactly.
const STRIDE: usize = 48;

pub enum Step {
    Constant(Snippet),
    Value(usize),
    Unquoted(usize),
    Cell(usize, Rows),
    OneOf(Weights, Rows),
    Integer(RangeInclusive<i64>),
    Float(RangeInclusive<f64>),
    /// Nothing if a factor is not a whole number.
    Product(Vec<Vec<Step>>),
    Time(TimeDraw),
    TimeForm(usize, Form),
    /// A comma and a key, which go again if no value follows.
    Optional(Box<[u8]>, Vec<Step>),
    /// The first comma makes way for the opening bracket.
    Bracketed([u8; 2], Vec<Step>),
    Repeat(RangeInclusive<u32>, Vec<Step>),
    Escaped(Vec<Step>),
}

pub enum Rows {
    /// Packed together, since waiting for scattered rows to come from memory would take most of the time.
    Constants {
        text: Box<[u8]>,
        starts: Box<[u32]>,
    },
    Steps(Box<[Vec<Step>]>),
}

impl Rows {
    pub fn new(rows: Vec<Vec<Step>>) -> Self {
        let (mut text, mut starts) = (Vec::new(), vec![0]);
        for row in &rows {
            match &row[..] {
                [] => {}
                [Step::Constant(snippet)] if text.len() + snippet.size <= u32::MAX as usize => {
                    text.extend_from_slice(&snippet.padded[..snippet.size])
                }
                _ => return Self::Steps(rows.into()),
            }
            starts.push(text.len() as u32);
        }
        Self::Constants { text: [&text[..], &[0; STRIDE]].concat().into(), starts: starts.into() }
    }
}

pub struct Snippet {
    /// At least a stride long.
    padded: Box<[u8]>,
    size: usize,
}

impl Snippet {
    pub fn new(text: &[u8]) -> Self {
        Self {
            padded: text.iter().copied().chain(std::iter::repeat(0)).take(text.len().max(STRIDE)).collect(),
            size: text.len(),
        }
    }
}

/// Appends the first `size` bytes of `source`.
#[inline(always)]
fn append(source: &[u8], size: usize, out: &mut Vec<u8>) {
    match source.first_chunk::<STRIDE>() {
        Some(stride) if size <= STRIDE => {
            let end = out.len() + size;
            out.extend_from_slice(stride);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[..size]),
    }
}

/// One worker's chance, and the draws of the document in hand.
pub struct Scratch {
    rng: Rng,
    text: Vec<u8>,
    /// For each draw: where its value is in `text`, or its row as the start.
    drawn: Vec<Range<usize>>,
    spare: Vec<u8>,
    /// While a pool is filled: the attempt, and the pool's size. A choice whose rows all fit into the
    /// pool takes each in turn first, so that all get used.
    pub(super) filling: Range<usize>,
}

impl Scratch {
    pub fn new(rng: Rng) -> Self {
        Self { rng, text: Vec::new(), drawn: Vec::new(), spare: Vec::new(), filling: 0..0 }
    }

    pub(super) fn draw(&mut self, draws: &[Draw<Vec<Step>>]) {
        let mut value = std::mem::take(&mut self.spare);
        self.text.clear();
        self.drawn.clear();
        for draw in draws {
            let drawn = match draw {
                Draw::Row(weights) => self.pick(weights)..0,
                Draw::Value(steps) => {
                    value.clear();
                    self.write(steps, &mut value);
                    let (start, size) = (self.text.len(), value.len());
                    value.extend_from_slice(&[0; STRIDE]);
                    append(&value, size.max(STRIDE), &mut self.text);
                    start..start + size
                }
            };
            self.drawn.push(drawn);
        }
        self.spare = value;
    }

    fn pick(&mut self, weights: &Weights) -> usize {
        if self.filling.contains(&(weights.len() - 1)) { self.filling.start } else { weights.pick(&mut self.rng) }
    }

    pub(super) fn write(&mut self, steps: &[Step], out: &mut Vec<u8>) {
        for step in steps {
            match step {
                Step::Constant(snippet) => append(&snippet.padded, snippet.size, out),
                Step::Value(draw) => append(&self.text[self.drawn[*draw].start..], self.drawn[*draw].len(), out),
                Step::Unquoted(draw) => match (&self.text[self.drawn[*draw].start..], self.drawn[*draw].len()) {
                    ([b'"', text @ ..], size) => append(text, size - 2, out),
                    (json, size) => append_unquoted(&json[..size], out),
                },
                Step::Cell(draw, rows) => self.write_row(rows, self.drawn[*draw].start, out),
                Step::OneOf(weights, rows) => {
                    let row = self.pick(weights);
                    self.write_row(rows, row, out);
                }
                rarer => self.write_rarer(rarer, out),
            }
        }
    }

    #[inline(always)]
    fn write_row(&mut self, rows: &Rows, row: usize, out: &mut Vec<u8>) {
        match rows {
            Rows::Constants { text, starts } => {
                append(&text[starts[row] as usize..], (starts[row + 1] - starts[row]) as usize, out)
            }
            Rows::Steps(rows) => self.write(&rows[row], out),
        }
    }

    #[inline(never)]
    fn write_rarer(&mut self, step: &Step, out: &mut Vec<u8>) {
        let (start, integer) = (out.len(), |value: i64, out: &mut Vec<u8>| {
            out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes())
        });
        match step {
            Step::Integer(range) => integer(self.rng.random_range(range.clone()), out),
            Step::Float(range) => {
                serde_json::to_writer(out, &self.rng.random_range(range.clone())).expect("a Vec takes any write")
            }
            Step::Time(draw) => draw.write(&mut self.rng, out),
            Step::TimeForm(draw, form) => form.write(&self.text[self.drawn[*draw].start + 1..], out),
            Step::Product(factors) => {
                let product = factors.iter().rev().try_fold(1_i64, |product, factor| {
                    self.write(factor, out);
                    let factor = str::from_utf8(&out[start..]).ok().and_then(|text| text.parse().ok());
                    out.truncate(start);
                    product.checked_mul(factor?)
                });
                product.into_iter().for_each(|product| integer(product, out));
            }
            Step::Optional(prefix, steps) => {
                out.extend_from_slice(prefix);
                self.write(steps, out);
                if out.len() == start + prefix.len() {
                    out.truncate(start);
                }
            }
            Step::Bracketed([open, close], steps) => {
                self.write(steps, out);
                out.resize(out.len().max(start + 1), 0);
                out[start] = *open;
                out.push(*close);
            }
            Step::Repeat(count, steps) => {
                (0..self.rng.random_range(count.clone())).for_each(|_| self.write(steps, out))
            }
            Step::Escaped(steps) => {
                self.write(steps, out);
                append_unquoted(&out.split_off(start), out);
            }
            Step::Constant(_) | Step::Value(_) | Step::Unquoted(_) | Step::Cell(..) | Step::OneOf(..) => {
                self.write(std::slice::from_ref(step), out)
            }
        }
    }
}
