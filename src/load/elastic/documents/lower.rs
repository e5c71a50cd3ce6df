//! From nodes to flat lists of steps. Quotes, keys and commas are settled here, and neighbouring
//! constants joined, so that little is left to decide for each document.

use super::node::{Draw, Node, Piece, append_unquoted};
use super::steps::{Rows, Snippet, Step};

/// Knows the draws that the nodes refer to.
pub struct Lowering<'a>(pub &'a [Draw]);

#[derive(Default)]
struct Sequence {
    steps: Vec<Step>,
    constant: Vec<u8>,
}

impl Sequence {
    fn text(&mut self, text: &[u8]) {
        self.constant.extend_from_slice(text);
    }

    fn push(&mut self, step: Step) {
        if !self.constant.is_empty() {
            self.steps.push(Step::Constant(Snippet::new(&std::mem::take(&mut self.constant))));
        }
        self.steps.push(step);
    }

    fn finish(mut self) -> Vec<Step> {
        self.steps.extend((!self.constant.is_empty()).then(|| Step::Constant(Snippet::new(&self.constant))));
        self.steps
    }
}

impl Lowering<'_> {
    pub fn draws(&self) -> Vec<Draw<Vec<Step>>> {
        let lower = |draw: &Draw| match draw {
            Draw::Row(weights) => Draw::Row(weights.clone()),
            Draw::Value(node) => Draw::Value(self.steps(node, false)),
        };
        self.0.iter().map(lower).collect()
    }

    /// `inside` a string, a value goes without its own quotes.
    pub fn steps(&self, node: &Node, inside: bool) -> Vec<Step> {
        let mut out = Sequence::default();
        self.add(node, inside, &mut out);
        out.finish()
    }

    fn add(&self, node: &Node, inside: bool, out: &mut Sequence) {
        let is_text = matches!(node, Node::Text(_) | Node::Time(_) | Node::TimeForm(..));
        let quote: &[u8] = if is_text && !inside { b"\"" } else { b"" };
        out.text(quote);
        match node {
            Node::Literal(json) if inside => append_unquoted(json, &mut out.constant),
            Node::Literal(json) => out.text(json),
            Node::Value(draw) => match &self.0[*draw] {
                Draw::Value(constant @ Node::Literal(_)) => self.add(constant, inside, out),
                _ => out.push(if inside { Step::Unquoted(*draw) } else { Step::Value(*draw) }),
            },
            Node::Cell(draw, cells) => out.push(Step::Cell(*draw, self.rows(cells, inside))),
            Node::OneOf(weights, rows) => out.push(Step::OneOf(weights.clone(), self.rows(rows, inside))),
            Node::Text(pieces) => pieces.iter().for_each(|piece| match piece {
                Piece::Plain(text) => out.text(text),
                Piece::Hole(node) => self.add(node, true, out),
            }),
            Node::Time(draw) => out.push(Step::Time(draw.clone())),
            Node::TimeForm(draw, form) => out.push(Step::TimeForm(*draw, *form)),
            Node::Integer(range) => out.push(Step::Integer(range.clone())),
            Node::Float(range) => out.push(Step::Float(range.clone())),
            Node::Product(factors) => {
                out.push(Step::Product(factors.iter().map(|factor| self.steps(factor, false)).collect()))
            }
            Node::Object(_) | Node::List(_) | Node::Repeat(..) if inside => {
                out.push(Step::Escaped(self.steps(node, false)))
            }
            Node::Object(fields) => {
                self.add_members(*b"{}", fields.iter().map(|(key, node)| (&**key, node)).collect(), out)
            }
            Node::List(items) => self.add_members(*b"[]", items.iter().map(|node| (&b""[..], node)).collect(), out),
            Node::Repeat(count, node) => {
                out.push(Step::Bracketed(*b"[]", vec![Step::Repeat(count.clone(), vec![self.optional(b"", node)])]));
            }
        }
        out.text(quote);
    }

    fn rows(&self, rows: &[Node], inside: bool) -> Rows {
        Rows::new(rows.iter().map(|row| self.steps(row, inside)).collect())
    }

    fn add_members(&self, brackets: [u8; 2], members: Vec<(&[u8], &Node)>, out: &mut Sequence) {
        if members.first().is_some_and(|(_, first)| self.may_be_absent(first)) {
            return out
                .push(Step::Bracketed(brackets, members.iter().map(|(key, node)| self.optional(key, node)).collect()));
        }
        out.text(&brackets[..1]);
        for (index, (key, node)) in members.into_iter().enumerate() {
            if self.may_be_absent(node) {
                out.push(self.optional(key, node));
            } else {
                out.text(if index > 0 { b"," } else { b"" });
                out.text(key);
                self.add(node, false, out);
            }
        }
        out.text(&brackets[1..]);
    }

    fn optional(&self, key: &[u8], node: &Node) -> Step {
        Step::Optional([b",", key].concat().into(), self.steps(node, false))
    }

    fn may_be_absent(&self, node: &Node) -> bool {
        match node {
            Node::Literal(json) => json.is_empty(),
            Node::Value(draw) => matches!(&self.0[*draw], Draw::Value(node) if self.may_be_absent(node)),
            Node::Cell(_, rows) | Node::OneOf(_, rows) => rows.iter().any(|row| self.may_be_absent(row)),
            Node::Product(_) => true,
            _ => false,
        }
    }
}
