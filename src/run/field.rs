//! The clients of a run, each with what it runs from, or the reason that it cannot run.

use anyhow::{Result, bail};
use futures_util::future::try_join_all;

use crate::artifact::{Client, Image, Origin, Source, Status};
use crate::client::{Entrant, Former, ROLES};
use crate::runtime::{Runtime, Supply};
use crate::scenario::Capability;

pub struct Field {
    pub members: Vec<Member>,
}

pub struct Member {
    pub entrant: Entrant,
    pub supply: Result<Supply, String>,
}

impl Field {
    /// If no client was asked for and none is there, the built-in one joins, so that a first run
    /// on any machine gives a real result.
    pub async fn gather(runtime: &dyn Runtime, entrants: Vec<Entrant>) -> Result<Self> {
        let mut members = try_join_all(entrants.into_iter().map(|entrant| Member::find(runtime, entrant))).await?;
        if !members.is_empty()
            && members
                .iter()
                .all(|member| !member.entrant.named && member.entrant.former.is_none() && member.supply.is_err())
        {
            members.push(Member::find(runtime, Entrant::parse(&ROLES.self_test, false)?).await?);
        }
        Ok(Self { members })
    }

    pub fn presence(&self) -> Vec<bool> {
        self.members.iter().map(|member| member.supply.is_ok()).collect()
    }

    pub fn is_self_test(&self) -> bool {
        Origin::make_a_self_test(self.members.iter().filter_map(|member| member.supply.as_ref().ok()?.source.origin))
    }
}

impl Member {
    async fn find(runtime: &dyn Runtime, entrant: Entrant) -> Result<Self> {
        let supply = match &entrant.former {
            None => runtime.provide(&entrant).await.map_err(|error| format!("{error:#}")),
            Some(Former { source: Err(reason), .. }) => Err(reason.clone()),
            Some(Former { source: Ok(source), may_differ }) => {
                Ok(find_again(runtime, &entrant, source, *may_differ).await?)
            }
        };
        Ok(Self { supply, entrant })
    }

    /// Why it cannot run a scenario with these needs.
    pub fn obstacle(&self, needs: &[Capability]) -> Option<(Status, String)> {
        let spec = &self.entrant.adapter.spec;
        let supply = match &self.supply {
            Ok(supply) => supply,
            Err(reason) => return Some((Status::Unavailable, reason.clone())),
        };
        if let Some(need) = needs.iter().find(|need| !spec.capabilities.contains(need)) {
            return Some((Status::Unsupported, format!("the leg needs `{need}`, which the adapter does not declare")));
        }
        // Without its helper the client would fail, and be blamed for what this machine lacks.
        let mut helpers = needs.iter().filter_map(|need| spec.program.as_ref()?.helper_for.get(need));
        let missing = helpers.find(|helper| supply.source.helpers.get(*helper).is_some_and(Option::is_none))?;
        Some((Status::Error, format!("the client needs {missing} for this, and it is not on this machine; install it")))
    }

    pub fn record(&self) -> Client {
        let Entrant { adapter, label, .. } = &self.entrant;
        Client {
            name: adapter.name.clone(),
            label: label.clone(),
            title: adapter.spec.title.clone(),
            version: None,
            source: self.supply.as_ref().map(|supply| supply.source.clone()).unwrap_or_default(),
            unavailable: self.supply.as_ref().err().cloned(),
            deviations: self.entrant.deviations(),
            adapter: adapter.files.clone(),
            configs: Vec::new(),
        }
    }
}

async fn find_again(runtime: &dyn Runtime, entrant: &Entrant, former: &Source, may_differ: bool) -> Result<Supply> {
    let is_by_image = entrant.choice.is_none() && former.origin != Some(Origin::BuiltIn);
    if !former.image.as_ref().is_none_or(Image::is_named_by_a_hash) {
        bail!("{} cannot run again: its image is not named by a digest", entrant.id());
    }
    let found = match former.image.as_ref().filter(|_| is_by_image) {
        Some(image) => match runtime.provide_image(image.exact()).await {
            Ok(supply) if !image.fits_its_reference() => return Ok(supply),
            Ok(mut supply) => {
                let id = supply.source.image.map(|found| found.id).unwrap_or_default();
                supply.source = Source { image: Some(Image { id, ..image.clone() }), ..former.clone() };
                return Ok(supply);
            }
            Err(_) if may_differ => runtime.provide(entrant).await,
            Err(error) => Err(error),
        },
        None => runtime.provide(entrant).await,
    };
    let (id, way_out) = (entrant.id(), "give the same one with --image or --binary, or use replay --allow-different");
    match found {
        Ok(supply) if may_differ || supply.source.is_same_as(former) => Ok(supply),
        Ok(_) => bail!("{id} would run from another image or program than it did; {way_out}"),
        Err(error) => bail!("{id} cannot run from what it did ({error:#}); {way_out}"),
    }
}
