//! Which image a client runs from: the user's choice, else its pinned public image, else, only
//! where no registry answers, one made from Debian's packages.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::bundle::Bundle;
use super::images::{Found, ImageKind, RegistryError};
use super::{Docker, debian};
use crate::artifact::{Origin, Source};
use crate::client::{Choice, Entrant, ProgramSpec};
use crate::runtime::helpers::describe_helpers;
use crate::runtime::{OWN_PROGRAM, Supply, describe_program};

fn how_to_supply(entrant: &Entrant) -> String {
    let (id, variable) = (entrant.id(), entrant.adapter.image_variable());
    format!("supply one with --image {id}=REF, {variable} or --binary {id}=PATH")
}

/// Where a client comes from when the user has made no choice.
enum Fallback<'a> {
    Pinned(&'a str),
    Debian { program: &'a ProgramSpec, because: String },
}

fn supply(origin: Origin, found: Found) -> Supply {
    let source = Source { origin: Some(origin), image: Some(found.image), ..Source::default() };
    Supply { source, bare: found.bare, modified: None }
}

impl Docker {
    pub(super) async fn provide_supply(&self, entrant: &Entrant) -> Result<Supply> {
        match &entrant.choice {
            Some(Choice::Binary(path)) => self.wrap(entrant, path).await.with_context(|| {
                format!("cannot put {} in a container (use --image, or --runtime native for a script)", path.display())
            }),
            Some(Choice::Image(reference)) => self.chosen_image(reference).await,
            None if entrant.adapter.is_built_in() => {
                let mut supply = supply(Origin::BuiltIn, self.existing_image(self.own_image().await?).await?);
                supply.source.program = Some(describe_program(Path::new(OWN_PROGRAM))?);
                Ok(supply)
            }
            None => self.provide_default(entrant).await,
        }
    }

    pub(super) async fn chosen_image(&self, reference: &str) -> Result<Supply> {
        if let Some(found) = self.find_image(reference).await? {
            return Ok(supply(Origin::ChosenImage, found));
        }
        if let Err(RegistryError(message)) = self.pull(reference).await {
            bail!(
                "{reference} is not on the engine and cannot be pulled ({message}); check the name, or docker pull it first"
            );
        }
        Ok(supply(Origin::ChosenImage, self.existing_image(reference).await?))
    }

    async fn provide_default(&self, entrant: &Entrant) -> Result<Supply> {
        match self.default_source(entrant, async |reference| self.pull(reference).await).await? {
            Fallback::Pinned(reference) => Ok(supply(Origin::PinnedImage, self.existing_image(reference).await?)),
            Fallback::Debian { program, because } => match self.debian_image(&entrant.adapter, program).await {
                Ok(found) => Ok(supply(Origin::DebianPackages, found)),
                Err(error) => {
                    bail!("{because}, and Debian's packages gave no image ({error:#}); {}", how_to_supply(entrant))
                }
            },
        }
    }

    /// `try_registry` is called for a pinned image that is not on the engine.
    async fn default_source<'a>(
        &self,
        entrant: &'a Entrant,
        try_registry: impl AsyncFnOnce(&str) -> Result<(), RegistryError>,
    ) -> Result<Fallback<'a>> {
        let spec = &entrant.adapter.spec;
        let because = match spec.image.as_ref().and_then(|image| image.reference.as_deref()) {
            None => "its adapter names no public image".to_owned(),
            Some(reference) if self.find_image(reference).await?.is_some() => {
                return Ok(Fallback::Pinned(reference));
            }
            Some(reference) => match try_registry(reference).await {
                Ok(()) => return Ok(Fallback::Pinned(reference)),
                Err(error) if error.is_unreachable() => {
                    format!("the registry of {reference} cannot be reached")
                }
                Err(RegistryError(message)) => {
                    bail!("the registry refused {reference} ({message}); {}", how_to_supply(entrant))
                }
            },
        };
        match spec.program.as_ref().filter(|program| !program.debian_packages.is_empty()) {
            Some(program) => Ok(Fallback::Debian { program, because }),
            None => bail!("{because}; {}", how_to_supply(entrant)),
        }
    }

    async fn wrap(&self, entrant: &Entrant, path: &Path) -> Result<Supply> {
        let spec = entrant.adapter.program()?;
        let (mut bundle, helpers) = (Bundle::default(), describe_helpers(spec)?);
        let program = bundle.add_executable(spec.names.first().unwrap_or(&entrant.adapter.name), path)?;
        for (name, helper) in &helpers {
            let Some(helper) = helper else { continue };
            bundle.add_helper(name, &helper.path).with_context(|| format!("its helper {}", helper.path.display()))?;
        }
        let mut supply = supply(Origin::Binary, self.import_bundle(ImageKind::Binary, bundle, &program).await?);
        (supply.source.program, supply.source.helpers) = (Some(describe_program(path)?), helpers);
        Ok(supply)
    }

    pub(super) async fn survey_supply(&self, entrant: &Entrant) -> Result<String> {
        let is_here = async |reference: &str| anyhow::Ok(self.find_image(reference).await?.is_some());
        let reference = match &entrant.choice {
            Some(Choice::Binary(path)) => return Ok(path.display().to_string()),
            Some(Choice::Image(reference)) => reference,
            None if entrant.adapter.is_built_in() => return Ok(Origin::BuiltIn.to_string()),
            None => match self.default_source(entrant, async |reference| self.ask_registry(reference).await).await? {
                Fallback::Pinned(reference) => reference,
                Fallback::Debian { program, because } => {
                    let made = is_here(&ImageKind::Debian.reference(&debian::key(&entrant.adapter, program))).await?;
                    return Ok(format!(
                        "an image {} from Debian's packages, as {because}",
                        if made { "made" } else { "to be made" }
                    ));
                }
            },
        };
        Ok(format!("{reference}, {}", if is_here(reference).await? { "on the engine" } else { "to be pulled" }))
    }
}
