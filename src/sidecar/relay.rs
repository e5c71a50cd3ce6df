//! Brings a client's API, which lives on a closed network, to a port outside it.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::ProbeSidecar;

const ACCEPT_REST: Duration = Duration::from_millis(50);

/// Listens on 127.0.0.1 until it is dropped.
pub struct Relay {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<Result<()>>,
}

impl Relay {
    pub async fn start(probe: ProbeSidecar, port: u16, target: SocketAddr) -> Result<Self> {
        let listener = Self::bind(port).await?;
        let address = listener.local_addr()?;
        let dial = move || {
            let probe = probe.clone();
            async move { probe.tunnel(target).await }
        };
        Ok(Self { address, _task: AbortOnDropHandle::new(tokio::spawn(forward(listener, dial))) })
    }

    /// On `port`, or on a free one if that is taken.
    pub async fn bind(port: u16) -> Result<TcpListener> {
        Ok(match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Ok(listener) => listener,
            Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
        })
    }
}

/// For the Compose fixture, where the relay itself is on both networks.
pub async fn relay_directly(listen: SocketAddr, target: String) -> Result<()> {
    let dial = || {
        let target = target.clone();
        async move { Ok(TcpStream::connect(target).await?) }
    };
    forward(TcpListener::bind(listen).await?, dial).await
}

async fn forward<Dial, Far>(listener: TcpListener, dial: impl Fn() -> Dial) -> Result<()>
where
    Dial: Future<Output = Result<Far>> + Send + 'static,
    Far: AsyncRead + AsyncWrite + Unpin + Send,
{
    let mut connections = JoinSet::new();
    loop {
        // A want of descriptors passes, and the client must not be blamed for a relay that gave up.
        let Ok((mut near, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_REST).await;
            continue;
        };
        let far = dial();
        connections.spawn(async move {
            near.set_nodelay(true)?;
            anyhow::Ok(copy_bidirectional(&mut near, &mut far.await?).await?)
        });
        while connections.try_join_next().is_some() {}
    }
}
