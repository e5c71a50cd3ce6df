//! The clients of a run, each with what it runs from, or the reason that it cannot run.

use anyhow::Result;
use futures_util::future::join_all;

use crate::artifact::{Client, Status};
use crate::client::{Entrant, ROLES};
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
        let mut members = join_all(entrants.into_iter().map(|entrant| Member::find(runtime, entrant))).await;
        if !members.is_empty() && members.iter().all(|member| !member.entrant.named && member.supply.is_err()) {
            members.push(Member::find(runtime, Entrant::parse(&ROLES.self_test, false)?).await);
        }
        Ok(Self { members })
    }

    pub fn presence(&self) -> Vec<bool> {
        self.members.iter().map(|member| member.supply.is_ok()).collect()
    }

    pub fn is_self_test(&self) -> bool {
        let mut present = self.members.iter().filter(|member| member.supply.is_ok()).peekable();
        present.peek().is_some()
            && present.all(|member| member.entrant.adapter.is_built_in() && member.entrant.choice.is_none())
    }
}

impl Member {
    async fn find(runtime: &dyn Runtime, entrant: Entrant) -> Self {
        Self { supply: runtime.provide(&entrant).await.map_err(|error| format!("{error:#}")), entrant }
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
