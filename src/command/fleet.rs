//! A load command's agents on a Swarm. Each is given the same command line, and its part of the load.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use nntp_mock::derive_seed;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::artifact::{Agent, Flag, FlagCode, Leg, Status};
use crate::cli::AgentArgs;
use crate::input;
use crate::load::{Threshold, Totals};
use crate::progress::say;
use crate::runtime::swarm::{self, Mission, News, ORDERS, Orders, Role, Swarm};

/// Where an agent finds the folder of `--agent-dir`.
pub const AGENT_DIR: &str = "/agent-results";
const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";
/// For a late start, and for requests in flight at the end.
const ALLOWANCE: Duration = Duration::from_secs(180);
const LATE_S: f64 = 0.25;
/// A report takes a moment to arrive, so a smaller offset cannot be told from that.
const CLOCKS_APART_S: f64 = 3.0;

#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub command_line: Vec<String>,
    pub extras: Extras,
    /// One for each agent.
    pub seeds: Vec<u64>,
    pub start_at: Timestamp,
}

/// What the command took from its environment, or made up.
#[derive(Default, Serialize, Deserialize)]
pub struct Extras {
    pub run_id: String,
    pub creds: Option<String>,
    pub api_key: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct AgentReport {
    pub totals: Totals,
    /// With its own files, which leaves the totals whole.
    pub trouble: Option<String>,
    pub sent_at: Timestamp,
}

pub struct Fleet<'a> {
    pub args: &'a AgentArgs,
    pub agents: u16,
    pub duration: Duration,
    pub seed: u64,
    pub has_tls: bool,
    pub extras: Extras,
    pub folder: Option<PathBuf>,
}

pub struct Haul {
    agents: Vec<Agent>,
    totals: Option<Totals>,
    /// The first that an agent had with its own files.
    pub trouble: Option<String>,
}

impl Fleet<'_> {
    pub async fn launch(self, cancel: &CancellationToken) -> Result<Haul> {
        let mut files = Vec::from_iter(
            self.has_tls.then(system_roots).filter(|pem| !pem.is_empty()).map(|pem| (SYSTEM_ROOTS.into(), pem)),
        );
        for path in input::files_read() {
            files.push((std::path::absolute(&path)?, std::fs::read(&path)?));
        }
        let swarm = Swarm::join(&self.args.swarm).await?;
        // JSON readers keep only 53 bits of a number.
        let seeds: Vec<_> =
            (0..self.agents).map(|agent| derive_seed(&format!("agent {agent} of {}", self.seed)) >> 32).collect();
        let mut haul = Haul {
            agents: seeds.iter().map(|&seed| Agent { seed, ..Agent::default() }).collect(),
            totals: None,
            trouble: None,
        };
        let start_at = Timestamp::now() + self.args.start_in;
        let deadline = start_at + self.duration + ALLOWANCE;
        let briefing = Briefing { command_line: std::env::args().collect(), extras: self.extras, seeds, start_at };
        files.push((ORDERS.into(), swarm::pack(&Orders::new(deadline, briefing))?));
        let mission = Mission {
            role: Role::Load,
            tasks: self.agents.into(),
            one_per_node: false,
            files,
            working_dir: std::env::current_dir()?,
            mounts: Vec::from_iter(self.folder.map(|folder| (folder, AGENT_DIR.into(), false))),
            env: Vec::new(),
            deadline,
        };
        say(format!("{} agents will start at {}", self.agents, start_at.strftime("%T UTC")));
        match swarm.run(&mission, cancel, |news| Ok(haul.hear(news))).await {
            Err(error) if haul.totals.is_none() => return Err(error),
            Err(error) => {
                say(format!("warning: {error:#}"));
                let unheard = haul.agents.iter_mut().filter(|agent| agent.scheduled.is_none() && agent.lost.is_none());
                unheard.for_each(|agent| agent.lost = Some(format!("{error:#}")));
            }
            Ok(()) => {}
        }
        Ok(haul)
    }
}

/// Our image has none of its own.
fn system_roots() -> Vec<u8> {
    let block = |der: &[u8]| {
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der))
    };
    rustls_native_certs::load_native_certs()
        .certs
        .iter()
        .flat_map(|certificate| block(certificate).into_bytes())
        .collect()
}

impl Haul {
    /// Returns whether that was the agent's last word.
    fn hear(&mut self, news: News<AgentReport>) -> bool {
        match news {
            News::Placed { slot, node } => {
                say(format!("Agent {} is on {node}", slot + 1));
                self.agents[slot].node = Some(node);
            }
            News::Lost { slot, why } => {
                say(format!("warning: agent {} is lost: {why}", slot + 1));
                self.agents[slot].lost = Some(why);
            }
            News::Report { slot, report: AgentReport { totals, trouble, sent_at } } => {
                self.trouble = self.trouble.take().or(trouble.map(|trouble| format!("agent {}: {trouble}", slot + 1)));
                let agent = &mut self.agents[slot];
                (agent.scheduled, agent.late_s) = (Some(totals.scheduled()), Some(totals.late_s));
                agent.clock_offset_s = Some(sent_at.duration_since(Timestamp::now()).as_secs_f64());
                self.totals = self.totals.take().into_iter().chain([totals]).reduce(Totals::merge);
                return true;
            }
        }
        false
    }

    pub fn settle(self, leg: &mut Leg, target: String, thresholds: &[Threshold]) {
        self.totals.iter().for_each(|totals| totals.settle(leg, target.clone(), thresholds));
        let worst =
            |figure: fn(&Agent) -> Option<f64>| self.agents.iter().filter_map(figure).map(f64::abs).fold(0.0, f64::max);
        let (late_s, apart_s) = (worst(|agent| agent.late_s), worst(|agent| agent.clock_offset_s));
        let doubts = [
            (late_s > LATE_S).then(|| {
                format!("an agent started {late_s:.1} s late, so the rates were not all held at once; raise --start-in")
            }),
            (apart_s > CLOCKS_APART_S).then(|| {
                format!("a node's clock may be {apart_s:.0} s off, and its start with it; run NTP on the nodes")
            }),
        ];
        leg.flags.extend(doubts.into_iter().flatten().map(|message| Flag::new(FlagCode::AgentsApart, message)));

        let loss =
            |(agent, number): (&Agent, usize)| Some(format!("agent {number} was lost: {}", agent.lost.as_ref()?));
        let losses: Vec<_> = self.agents.iter().zip(1..).filter_map(loss).collect();
        if self.agents.iter().any(|agent| agent.scheduled.is_none() && agent.lost.is_none()) {
            (leg.status, leg.reason) =
                (Status::Interrupted, Some("incomplete: it was stopped before all agents had reported".to_owned()));
        } else if !losses.is_empty() || leg.status == Status::Interrupted {
            let cause =
                if losses.is_empty() { "an agent was stopped before its end".to_owned() } else { losses.join("; ") };
            (leg.status, leg.reason) = (Status::Error, Some(format!("incomplete: {cause}")));
        }
        if let Some(load) = &mut leg.load {
            load.agents = self.agents;
        }
    }
}
