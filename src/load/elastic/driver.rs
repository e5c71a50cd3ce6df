//! A driver: a folder of data that says what each operation sends. docs/drivers.md explains each key.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior, Value};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::input::{self, FormatVersion};
use crate::load::request::Request;
use crate::template::{self, Data, Expression, Logic, check_variables};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/drivers");

const MAIN_FILE: &str = "driver.toml";
/// What `Operation` defines for every driver.
const GIVEN: [&str; 2] = ["lines", "random"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    #[serde(rename = "format_version")]
    _format_version: FormatVersion,
    /// With their defaults.
    #[serde(default)]
    pub parameters: serde_json::Map<String, Json>,
    /// Worked out once.
    #[serde(default)]
    pub state: IndexMap<String, Source>,
    /// Worked out for each operation that is sent, before the operation's own.
    #[serde(default)]
    pub draw: IndexMap<String, Source>,
    pub operations: IndexMap<String, OperationSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OperationSpec {
    /// The parameters that a job may set for this operation alone.
    #[serde(default)]
    pub overrides: Vec<String>,
    #[serde(default)]
    pub draw: IndexMap<String, Source>,
    pub documents: Option<DocumentsSpec>,
    #[serde(default)]
    pub requests: Vec<Request>,
    #[serde(default)]
    pub result: IndexMap<String, Expression>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DocumentsSpec {
    pub file: String,
    pub count: Expression,
    pub index_template: Option<String>,
    /// With this, they are not sent.
    pub write: Option<WriteSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteSpec {
    pub documents: Option<Data>,
    pub lines: Option<Data>,
}

#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub enum Source {
    Expression(Expression),
    /// A template that gives JSON.
    File(String),
}

impl TryFrom<Json> for Source {
    type Error = String;

    fn try_from(value: Json) -> Result<Self, String> {
        match (value.as_str(), value["file"].as_str()) {
            (Some(source), _) => source.to_owned().try_into().map(Self::Expression),
            (_, Some(file)) => Ok(Self::File(file.to_owned())),
            _ => Err("write an expression in quotes, or { file = \"NAME\" }".to_owned()),
        }
    }
}

pub struct Driver {
    pub name: String,
    pub spec: Spec,
    templates: Environment<'static>,
}

impl Driver {
    /// Among the bundled ones, and then in each folder of `search_path`.
    pub fn find(name: &str, search_path: &[PathBuf]) -> Result<Self> {
        input::check_name("driver's name", name)?;
        if BUNDLED.get_dir(name).is_some() {
            let folder = Path::new(name).to_owned();
            return Self::load(name, Path::new(name), move |file| {
                let text = BUNDLED.get_file(folder.join(file)).and_then(|file| file.contents_utf8());
                text.map(str::to_owned).with_context(|| format!("it has no {file}"))
            });
        }
        let Some(folder) =
            search_path.iter().map(|parent| parent.join(name)).find(|folder| folder.join(MAIN_FILE).exists())
        else {
            let bundled: Vec<_> = BUNDLED.dirs().filter_map(|folder| folder.path().to_str()).collect();
            let error = input::unknown_name("driver", name, &bundled);
            return Err(anyhow!("{error} (your own is a folder {name}/ with a {MAIN_FILE}, in a --driver-path)"));
        };
        Self::load(name, &folder.clone(), move |file| input::read_text(&folder.join(file)))
    }

    fn load(name: &str, folder: &Path, read: impl Fn(&str) -> Result<String> + Send + Sync + 'static) -> Result<Self> {
        let main = folder.join(MAIN_FILE).display().to_string();
        let spec: Spec = input::parse_toml(&main, &read(MAIN_FILE)?).map_err(input::without_quote)?;
        spec.check().context(main)?;

        let wrong = |message: String| Error::new(ErrorKind::InvalidOperation, message);
        let mut templates = template::environment(UndefinedBehavior::SemiStrict);
        templates.add_function("fail", move |message: String| Err::<(), _>(wrong(message)));
        templates.set_loader(move |file| {
            match Path::new(file).components().all(|part| matches!(part, Component::Normal(_))) {
                true => read(file).map(Some).map_err(|error| wrong(format!("{error:#}"))),
                false => Err(wrong(format!("{file} is outside the driver's folder"))),
            }
        });
        Ok(Self { name: name.to_owned(), spec, templates })
    }

    pub fn render_json(&self, file: &str, variables: &Value) -> Result<Json> {
        let text = template::fill(&self.templates.get_template(file)?, variables)?;
        serde_json::from_str(&text).map_err(|error| {
            let line: String =
                text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default().trim().chars().take(160).collect();
            anyhow!("{file} does not give valid JSON ({error}): {line}")
        })
    }

    /// Adds each of `sources` to the variables, in order.
    pub fn evaluate<'a>(
        &self,
        sources: impl IntoIterator<Item = (&'a String, &'a Source)>,
        mut variables: Value,
    ) -> Result<Value> {
        for (name, source) in sources {
            let value = match source {
                Source::Expression(expression) => expression.optional(&variables)?.unwrap_or(Value::from(())),
                Source::File(file) => Serde(self.render_json(file, &variables)?).into(),
            };
            variables = template::with_value(&variables, name, value);
        }
        Ok(variables)
    }
}

impl Spec {
    fn check(&self) -> Result<()> {
        ensure!(!self.operations.is_empty(), "it needs an [operations.NAME] table");
        let mut known: Vec<&str> = GIVEN.into_iter().chain(self.parameters.keys().map(String::as_str)).collect();
        define(self.state.iter().chain(&self.draw), &mut known)?;
        for (name, operation) in &self.operations {
            operation.check(&self.parameters, known.clone()).with_context(|| format!("operations.{name}"))?;
        }
        Ok(())
    }
}

impl OperationSpec {
    fn check<'a>(&'a self, parameters: &serde_json::Map<String, Json>, mut known: Vec<&'a str>) -> Result<()> {
        if let Some(unknown) = self.overrides.iter().find(|name| !parameters.contains_key(*name)) {
            return Err(input::unknown_name(
                "parameter",
                unknown,
                &parameters.keys().map(String::as_str).collect::<Vec<_>>(),
            ));
        }
        ensure!(
            self.documents.is_none() || self.requests.is_empty(),
            "it has both `documents` and `requests`; make it two operations"
        );
        define(self.draw.iter(), &mut known)?;
        for (request, number) in self.requests.iter().zip(1..) {
            request.check(&known).with_context(|| format!("request {number}"))?;
            known.extend(request.capture.keys().map(String::as_str));
        }
        self.result
            .values()
            .try_for_each(|field| check_variables(field.variables(), &known))
            .map_err(anyhow::Error::msg)
    }
}

fn define<'a>(sources: impl Iterator<Item = (&'a String, &'a Source)>, known: &mut Vec<&'a str>) -> Result<()> {
    for (name, source) in sources {
        let used =
            if let Source::Expression(expression) = source { expression.variables() } else { Default::default() };
        check_variables(used, known).map_err(|message| anyhow!("{name}: {message}"))?;
        known.push(name);
    }
    Ok(())
}
