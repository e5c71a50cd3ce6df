//! A description with its names resolved and its data loaded.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::time::{Form, TimeDraw};
use crate::load::random::Weights;

/// Stands for JSON text, or for nothing, in which case its field is left out.
#[derive(Clone)]
pub enum Node {
    Literal(Box<[u8]>),
    /// The value of a named draw.
    Value(usize),
    /// The cell of the row that a named draw picked.
    Cell(usize, Arc<[Node]>),
    TimeForm(usize, Form),
    Text(Vec<Piece>),
    /// Each key has its quotes and its colon.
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

/// Made once for each document, however often it is used there. Each uses only those before it.
pub enum Draw<T = Node> {
    Row(Weights),
    Value(T),
}

/// As it stands between a JSON string's quotes.
pub fn escaped(text: &str) -> Box<[u8]> {
    let json = serde_json::to_vec(text).expect("any text can be a JSON string");
    json[1..json.len() - 1].into()
}

/// Appends a JSON value as it stands within a string.
pub fn append_unquoted(json: &[u8], out: &mut Vec<u8>) {
    match json {
        [b'"', text @ .., b'"'] => out.extend_from_slice(text),
        [b'{' | b'[', ..] => out.extend_from_slice(&escaped(&String::from_utf8_lossy(json))),
        _ => out.extend_from_slice(json),
    }
}
