//! Spreads a run over a Swarm. Each node is given whole rounds of a case, so every comparison stays
//! paired on one machine, and runs them as a run of its own would.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::field::Member;
use super::ledger::{Cast, Ledger, NodeReport};
use crate::artifact::{Artifact, Node, Origin, Status};
use crate::input::LONGEST_TIME;
use crate::leg::Patience;
use crate::plan::{PlannedLeg, Subject};
use crate::profiler::PROC_VARIABLE;
use crate::progress::say;
use crate::report::terminal;
use crate::runtime::swarm::{self, Mission, News, ORDERS, Orders, Role, Swarm, SwarmArgs};

const ENGINE_SOCKET: &str = "/var/run/docker.sock";
/// For pulling images and building fixtures, and for a leg beyond the time that its job may take.
const SET_UP_TIME: Duration = Duration::from_secs(3600);
const LEG_ALLOWANCE_S: f64 = 900.0;

/// What every node is told.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    /// With no legs.
    pub artifact: Artifact,
    /// For each slot.
    pub shares: Vec<Share>,
}

#[derive(Serialize, Deserialize)]
pub struct Share {
    /// Indexes into the plan.
    pub legs: Vec<usize>,
    /// Those of its legs. It builds no other's fixture.
    pub scenarios: HashSet<usize>,
}

impl Share {
    /// A leg that is known not to be able to run keeps its reason, which a node might not find again.
    fn of(legs: &[usize], ledger: &Ledger) -> Self {
        let legs: Vec<_> =
            legs.iter().copied().filter(|&index| ledger.artifact.legs[index].status == Status::Interrupted).collect();
        let scenario = |&index: &usize| match ledger.plan[index].subject {
            Subject::Download { scenario, .. } => Some(scenario),
            Subject::Service(_) => None,
        };
        Self { scenarios: legs.iter().filter_map(scenario).collect(), legs }
    }
}

/// Neighbouring rounds of a case go to the same node, so that as few cases as can be are split.
fn divide(plan: &[PlannedLeg], nodes: usize) -> Vec<Vec<usize>> {
    let mut units: IndexMap<_, Vec<usize>> = IndexMap::new();
    for (index, leg) in plan.iter().enumerate() {
        if let Subject::Download { scenario, profile, connections, .. } = leg.subject {
            units.entry((scenario, profile, connections, !leg.warmup, leg.round)).or_default().push(index);
        }
    }
    units.sort_keys();
    let (count, mut shares) = (units.len(), vec![Vec::new(); nodes.min(units.len())]);
    for (number, legs) in units.into_values().enumerate() {
        shares[number * nodes.min(count) / count].extend(legs);
    }
    shares.iter_mut().for_each(|share| share.sort());
    shares
}

/// Returns whether every leg has run.
pub async fn spread(
    args: &SwarmArgs,
    cast: &Cast<'_>,
    ledger: &mut Ledger,
    cancel: &CancellationToken,
) -> Result<bool> {
    let swarm = Swarm::join(args).await?;
    let shares = divide(&ledger.plan, swarm.node_count());
    // Not the stored ones, from which paths of this machine have been taken out.
    let clients = cast.field.members.iter().map(Member::record).collect();
    let mut artifact =
        Artifact { clients, legs: Vec::new(), summary: Vec::new(), comparisons: Vec::new(), ..ledger.artifact.clone() };
    let sources = artifact
        .clients
        .iter_mut()
        .map(|client| &mut client.source)
        .filter(|source| source.origin != Some(Origin::BuiltIn));
    for image in sources.filter_map(|source| source.image.as_mut()).filter(|image| image.digest.is_none()) {
        image.digest = swarm.publish(image).await?;
    }
    let deadline = Timestamp::now()
        + SET_UP_TIME
        + shares.iter().map(|share| longest(share, cast, ledger)).max().unwrap_or_default();
    let orders = Orders::new(
        deadline,
        Assignment { artifact, shares: shares.iter().map(|legs| Share::of(legs, ledger)).collect() },
    );
    let mission = Mission {
        tasks: shares.len(),
        one_per_node: true,
        role: Role::Legs,
        files: vec![(ORDERS.into(), swarm::pack(&orders)?)],
        working_dir: "/tmp".into(),
        mounts: [
            (ENGINE_SOCKET, ENGINE_SOCKET, false),
            ("/sys/fs/cgroup", "/host/cgroup", true),
            ("/proc", "/host/proc", true),
        ]
        .map(|(source, target, read_only)| (source.into(), target.into(), read_only))
        .into(),
        env: vec![format!("{PROC_VARIABLE}=/host/proc"), "XDG_CACHE_HOME=/tmp".to_owned()],
        deadline,
    };

    let mut done = 0;
    let (total, mut names, mut losses) = (ledger.pending().len(), vec![String::new(); shares.len()], Vec::new());
    let hear = |news: News<NodeReport>| {
        match news {
            News::Placed { slot, node } => {
                shares[slot].iter().for_each(|&index| ledger.artifact.legs[index].node = Some(node.clone()));
                ledger.artifact.nodes.push(Node { name: node.clone(), host: None, calibration: None });
                ledger.artifact.nodes.sort_by(|a, b| a.name.cmp(&b.name));
                names[slot] = node;
            }
            News::Report { slot, report: NodeReport::Ready(host, calibration) } => {
                calibration
                    .iter()
                    .for_each(|calibration| say(format!("{}: {}", names[slot], terminal::ceilings(calibration))));
                let node = ledger.artifact.nodes.iter_mut().filter(|node| node.name == names[slot]);
                node.for_each(|node| (node.host, node.calibration) = (Some(*host.clone()), calibration.clone()));
            }
            News::Report { slot, report: NodeReport::Leg(mut finished) } => {
                finished.leg.node = Some(names[slot].clone());
                done += 1;
                say(terminal::leg_heading(&finished.leg, done, total));
                say(terminal::leg_result(&finished.leg));
                return ledger.enter(*finished).map(|()| false);
            }
            News::Report { report: NodeReport::Done, .. } => return Ok(true),
            News::Lost { slot, why } => {
                let loss = losses.push_mut(format!("{} was lost: {why}", format!("node {}", names[slot]).trim_end()));
                say(format!("warning: {loss}"));
                for &index in &shares[slot] {
                    let leg = &mut ledger.artifact.legs[index];
                    leg.reason = if leg.status == Status::Interrupted { Some(loss.clone()) } else { leg.reason.take() };
                }
            }
        }
        ledger.save().map(|()| false)
    };
    swarm.run(&mission, cancel, hear).await?;
    if !losses.is_empty() {
        bail!("the result is incomplete, as {}", losses.join(", and "));
    }
    Ok(ledger.pending().is_empty())
}

/// Longer than these legs can take, even if every one times out.
fn longest(share: &[usize], cast: &Cast, ledger: &Ledger) -> Duration {
    let given_s = ledger.artifact.run_arguments().and_then(|arguments| arguments.timeout_s);
    let job_s = |&index: &usize| {
        let Subject::Download { scenario, profile, connections, .. } = ledger.plan[index].subject else { return None };
        let fixture = cast.fixtures[scenario].as_ref().ok()?;
        Some(given_s.unwrap_or_else(|| {
            Patience::new(fixture, &fixture.blueprint.provider(&cast.profiles[profile]), connections).leg_s
        }))
    };
    let seconds: f64 = share.iter().filter_map(job_s).map(|seconds| seconds + LEG_ALLOWANCE_S).sum();
    Duration::from_secs_f64(seconds).min(LONGEST_TIME)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::artifact::Arguments;
    use crate::plan::tests::arguments;

    #[test]
    fn a_round_of_a_case_stays_on_one_node_and_the_shares_are_even() {
        let plan =
            crate::plan::legs(&Arguments { connections: vec![8, 20], ..arguments(&["a", "b", "c"], 5) }, &[true; 3], 0);
        for nodes in [1, 2, 3, 10, 50] {
            let shares = divide(&plan, nodes);
            let mut all = shares.concat();
            all.sort();
            assert_eq!((all, shares.len()), ((0..30).collect(), nodes.min(10)));
            assert!(
                shares.iter().all(|share| share.chunks(3).all(|round| round[0] % 3 == 0 && round[2] == round[0] + 2))
            );
            assert!(shares.iter().all(|share| share.len().abs_diff(shares[0].len()) <= 3));
        }
    }
}
