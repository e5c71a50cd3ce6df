//! Finds and loads adapters: the bundled ones, which are the folders in `clients/`, or a user's.

use std::path::{Component, Path};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use serde::Deserialize;

use super::format::{ProgramSpec, Spec};
use super::template::VARIABLES;
use crate::input;
use crate::template::check_template;

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/clients");

pub const MAIN_FILE: &str = "adapter.toml";

/// Which bundled adapters play a special part. It is data so that no code knows a client's name.
#[derive(Deserialize)]
pub struct Roles {
    pub default: Vec<String>,
    pub self_test: String,
}

pub static ROLES: LazyLock<Roles> =
    LazyLock::new(|| toml::from_str(include_str!("../../clients/roles.toml")).expect("tested"));

#[derive(Debug)]
pub struct Adapter {
    pub name: String,
    pub spec: Spec,
    /// The text of the main file and of each config template.
    pub files: IndexMap<String, String>,
}

impl Adapter {
    /// A bundled name, or the path of a folder.
    pub fn find(name: &str) -> Result<Self> {
        if name.contains('/') || name == "." {
            return Self::from_folder(Path::new(name));
        }
        let is_folder = || Path::new(name).join(MAIN_FILE).exists();
        Self::bundled(name)
            .map_err(|error| if is_folder() { anyhow!("to use the folder {name}, write ./{name}") } else { error })
    }

    pub fn bundled(name: &str) -> Result<Self> {
        let bundled = name.to_lowercase();
        ensure!(
            Self::bundled_names().contains(&bundled.as_str()),
            input::unknown_name("client", name, &Self::bundled_names())
        );
        Self::load(&bundled, &Path::new("clients").join(&bundled), |file| {
            let text = BUNDLED.get_file(format!("{bundled}/{file}")).and_then(|file| file.contents_utf8());
            text.map(str::to_owned).with_context(|| format!("{bundled} has no {file}"))
        })
    }

    /// From an artifact, which may be anybody's. It can name no program or package of this machine.
    pub fn stored(name: &str, files: &IndexMap<String, String>) -> Result<Self> {
        input::check_name("client's name", name)?;
        let read = |file: &str| files.get(file).cloned().with_context(|| format!("{name}'s adapter has no {file}"));
        let mut adapter = Self::load(name, Path::new(name), read)?;
        if let Some(program) = &mut adapter.spec.program {
            (program.helpers, program.debian_packages) = Default::default();
        }
        Ok(adapter)
    }

    pub fn bundled_names() -> Vec<&'static str> {
        BUNDLED.dirs().filter_map(|folder| folder.path().to_str()).collect()
    }

    fn from_folder(path: &Path) -> Result<Self> {
        let folder = if path.ends_with(MAIN_FILE) { path.parent().unwrap_or(path) } else { path };
        let absolute =
            folder.canonicalize().with_context(|| format!("cannot open the adapter folder {}", folder.display()))?;
        let name = input::plain_name(&absolute.file_name().unwrap_or_default().to_string_lossy());
        input::check_name("client's name", &name).with_context(|| format!("rename {}", folder.display()))?;
        Self::load(&name, folder, |file| input::read_text(&folder.join(file)))
    }

    fn load(name: &str, folder: &Path, read: impl Fn(&str) -> Result<String>) -> Result<Self> {
        let shown = |file: &str| folder.join(file).display().to_string();
        let (main, text) = (shown(MAIN_FILE), read(MAIN_FILE)?);
        let spec: Spec = input::parse_toml(&main, &text)?;
        ensure!(spec.image.is_some() || spec.program.is_some(), "{main} needs an [image] or a [program] table");
        ensure!(!spec.settings.is_empty(), "{main} needs a [settings.NAME] table");

        let mut files = IndexMap::from([(MAIN_FILE.to_owned(), text)]);
        for file in &spec.config_files {
            let inside = Path::new(file).components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(inside && file != MAIN_FILE, "{main}: config file `{file}` must be another file within the folder");
            let template = read(file)?;
            check_template(&template, &VARIABLES)
                .map_err(|(line, message)| anyhow!("{}:{line}: {message}", shown(file)))?;
            files.insert(file.clone(), template);
        }
        Ok(Self { name: name.to_owned(), spec, files })
    }

    pub fn program(&self) -> Result<&ProgramSpec> {
        let missing = "its adapter has no [program] table, so it runs only from an image, under Docker";
        self.spec.program.as_ref().context(missing)
    }

    pub fn is_built_in(&self) -> bool {
        self.spec.program.as_ref().is_some_and(|program| program.built_in)
    }

    /// The environment variable that chooses this client's image.
    pub fn image_variable(&self) -> String {
        format!("{}_IMAGE", self.name.to_uppercase().replace(['-', '.'], "_"))
    }
}
