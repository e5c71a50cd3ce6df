//! Documents, from a description in JSON that is compiled once. Making one is then only draws and
//! copies of text that is already escaped. docs/drivers.md has the description's rules.

mod choice;
mod compile;
mod lower;
mod node;
mod steps;
mod time;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use compile::Compiler;
use lower::Lowering;
use node::Draw;
pub use steps::Scratch;
use steps::Step;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(default)]
    draws: Map<String, Value>,
    index: Value,
    /// A file whose object the fields are laid over.
    base_file: Option<String>,
    fields: Map<String, Value>,
    #[serde(default)]
    omit: Vec<String>,
    /// The document as a line of text.
    line: Option<Value>,
    #[serde(default)]
    warnings: Vec<String>,
}

pub struct Generator {
    draws: Vec<Draw<Vec<Step>>>,
    index: Vec<Step>,
    document: Vec<Step>,
    line: Option<Vec<Step>>,
}

impl Generator {
    pub fn compile(description: Value, with_line: bool, seed: u64, warnings: &mut Vec<String>) -> Result<Self> {
        let description: Description = serde_path_to_error::deserialize(description)?;
        warnings.extend(description.warnings);
        let mut fields = Map::new();
        if let Some(path) = description.base_file.filter(|path| !path.is_empty()) {
            let base: Map<_, _> = crate::input::read_json(path.as_ref())?;
            fields.extend(base.into_iter().map(|(name, value)| (name, serde_json::json!({"$literal": value}))));
        }
        fields.extend(description.fields);
        fields.retain(|name, _| !description.omit.contains(name));

        let pools = Default::default();
        let mut compiler = Compiler::new(&description.draws, &pools, seed);
        let (index, document) = (compiler.text_of(&description.index).context("index")?, compiler.object(&fields)?);
        let line =
            description.line.filter(|_| with_line).map(|line| compiler.text_of(&line)).transpose().context("line")?;
        let lowering = Lowering(&compiler.draws);
        let lower = |node| lowering.steps(&node, false);
        Ok(Self { draws: lowering.draws(), index: lower(index), document: lower(document), line: line.map(lower) })
    }

    pub fn write_bulk_item(&self, scratch: &mut Scratch, out: &mut Vec<u8>) {
        scratch.draw(&self.draws);
        // Unlike `index`, a data stream takes this too.
        out.extend_from_slice(br#"{"create":{"_index":"#);
        scratch.write(&self.index, out);
        out.extend_from_slice(b"}}\n");
        scratch.write(&self.document, out);
        out.push(b'\n');
    }

    pub fn write_document(&self, scratch: &mut Scratch, documents: &mut Vec<u8>, lines: &mut Vec<u8>) {
        scratch.draw(&self.draws);
        scratch.write(&self.document, documents);
        documents.push(b'\n');
        if let Some(line) = &self.line {
            let mut json = Vec::new();
            scratch.write(line, &mut json);
            lines.extend(
                serde_json::from_slice::<String>(&json)
                    .expect("text is written as a JSON string")
                    .bytes()
                    .chain(*b"\n"),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::load::random::rng;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;
    use std::collections::HashSet;

    fn generate(draws: Value, fields: Value, count: usize) -> Result<Vec<Value>> {
        let generator =
            Generator::compile(json!({"draws": draws, "index": "i", "fields": fields}), false, 1, &mut Vec::new())?;
        let (mut scratch, mut out) = (Scratch::new(rng(1, "test")), Vec::new());
        (0..count).for_each(|_| generator.write_document(&mut scratch, &mut out, &mut Vec::new()));
        Ok(String::from_utf8(out)?.split_terminator('\n').map(serde_json::from_str).collect::<Result<_, _>>()?)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_comes_through_as_text(key in "\\PC*", text in prop_oneof![".*", "[\"\\\\${}\n a]*"], number: i64) {
            let nested = json!({"k": [text, number]});
            let draws = json!({"t": {"$literal": text}, "n": {"$integer": [number, number]}, "o": {"$literal": nested}});
            let fields = json!({"whole": "${t}", "within": "<${t}|${n}>", "n": "${n}", "o": "=${o}", format!("k{key}"): {"$text": "${n}"}});
            let expected = json!({"whole": text, "within": format!("<{text}|{number}>"), "n": number, "o": format!("={nested}"), format!("k{key}"): number.to_string()});
            prop_assert_eq!(generate(draws, fields, 2).unwrap(), [expected.clone(), expected]);
        }

        #[test]
        fn the_forms_of_a_time_agree(day in 0..20_000_i32) {
            let date = jiff::civil::date(1971, 1, 1) + jiff::Span::new().days(day);
            let fields = json!({"iso": "${t}", "day": "${t.day}", "log": "${t.log}"});
            let document = generate(json!({"t": {"$time": date.to_string()}}), fields, 1).unwrap().remove(0);
            let time: jiff::Timestamp = document["iso"].as_str().unwrap().parse().unwrap();
            let forms = json!({"iso": format!("{time:.3}"), "day": date.strftime("%Y.%m.%d").to_string(), "log": time.strftime("%d/%b/%Y:%T +0000").to_string()});
            prop_assert_eq!(document, forms);
        }
    }

    #[test]
    fn a_row_is_drawn_once_by_its_weight_and_a_missing_cell_leaves_its_field_out() {
        let rows = json!([{"name": "a", "size": {"$integer": [1, 9]}, "factor": 40}, {"name": "b", "size": 0}]);
        let draws = json!({"row": {"$one_of": rows, "weights": [1, 3]}});
        let fields = json!({"memory": {"$product": ["${row.size}", "${row.factor}"]}, "name": "${row.name}", "size": "${row.size}"});
        let (a, b): (Vec<_>, Vec<_>) =
            generate(draws, fields, 4000).unwrap().into_iter().partition(|document| document["name"] == "a");
        assert!(
            (900..1100).contains(&a.len()) && b.iter().all(|document| *document == json!({"name": "b", "size": 0}))
        );
        assert!(a.iter().all(|document| document["memory"] == 40 * document["size"].as_i64().unwrap()));
    }

    #[test]
    fn a_pool_has_exactly_its_size_and_uses_every_row_that_it_draws_from() {
        let draws = json!({"rare": {"$pool": 50, "of": {"$integer": [0, 9999]}, "zipf": 5}, "pool": {"$pool": 300, "of": {"a": "${rare}", "b": {"$integer": [0, 999]}}}});
        let documents = generate(draws, json!({"a": "${pool.a}", "b": "${pool.b}"}), 6000).unwrap();
        assert_eq!(documents.iter().map(Value::to_string).collect::<HashSet<_>>().len(), 300);
        assert_eq!(documents.iter().map(|document| document["a"].as_i64()).collect::<HashSet<_>>().len(), 50);
    }

    #[test]
    fn mistakes_name_the_field() {
        for (field, cause) in [
            (json!("${nmae}"), "did you mean `name`"),
            (json!("${name.sise}"), "did you mean `size`"),
            (json!("${loop}"), "depends on itself"),
            (json!("${name"), "no closing"),
            (json!({"$integr": [1, 2]}), "did you mean `$integer`"),
            (json!({"$integer": [2, 1]}), "minimum"),
            (json!({"$one_of": []}), "nothing to choose"),
            (json!({"$one_of": [1, 2], "weights": [1]}), "one weight for each"),
            (json!({"$pool": 5, "of": {"$integer": [1, 2]}}), "5 different"),
            (json!({"$lines": "/nonexistent"}), "cannot read /nonexistent"),
        ] {
            let draws = json!({"name": {"$one_of": [{"size": 1}]}, "loop": "a${loop}"});
            let error = format!("{:#}", generate(draws, json!({"f": field}), 1).unwrap_err());
            assert!(error.starts_with("f: ") && error.contains(cause), "{error}");
        }
    }

    #[test]
    fn a_small_pool_is_drawn_from_all_the_rows_and_a_large_one_has_each() {
        let values = |size: usize| -> HashSet<_> {
            let fields = json!({"n": {"$pool": size, "of": {"$one_of": Vec::from_iter(0..200)}}});
            generate(json!({}), fields, 5000).unwrap().iter().map(|document| document["n"].as_u64().unwrap()).collect()
        };
        assert!(values(10).len() == 10 && values(10).iter().any(|&row| row >= 100));
        assert_eq!(values(200).len(), 200);
        generate(json!({}), json!({"n": {"$pool": 3, "of": {"$weighted": {"a": 1e6, "b": 1, "c": 1, "d": 1}}}}), 1)
            .unwrap();
    }
}
