//! Leaves this network namespace with no route off the machine but to the mock's ports.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use rtnetlink::packet_route::route::RouteHeader;
use rtnetlink::packet_route::rule::{RuleAction, RuleAttribute, RulePortRange};

/// A client shares the namespace without the privilege to change it.
pub async fn fence(mock: Ipv4Addr, ports: [u16; 2]) -> Result<()> {
    let (connection, handle, _) = rtnetlink::new_connection()?;
    tokio::spawn(connection);
    let rule = |priority: u32, action| handle.rule().add().v4().priority(priority).action(action);
    let look_up = |priority| rule(priority, RuleAction::ToTable).table_id(RouteHeader::RT_TABLE_MAIN.into());

    let mut to_the_mock = look_up(1).destination_prefix(mock, 32);
    let ports = RulePortRange { start: ports[0], end: ports[1] };
    to_the_mock.message_mut().attributes.push(RuleAttribute::DestinationPortRange(ports));
    // Every route but the default one, which leaves the leg's own network.
    let mut within = look_up(2);
    within.message_mut().attributes.push(RuleAttribute::SuppressPrefixLen(0));

    for rule in [rule(3, RuleAction::Prohibit), within, to_the_mock] {
        rule.execute().await.context("cannot close the leg's network, which takes a kernel with policy routing")?;
    }
    Ok(())
}
