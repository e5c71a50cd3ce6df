//! Each call has a stream of its own: one request, then one reply. Closing it cancels the call.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::compat::Compat;

pub type Stream = Compat<yamux::Stream>;

/// Times in replies are seconds since the sidecar started.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Now,
    Cpu,
    Host,
    Cores,
    Fence(std::net::Ipv4Addr, [u16; 2]),
    Pin(Vec<usize>),
    Read(crate::probe::reader::Reader),
    Mock(MockRequest),
    Folder(PathBuf, FolderRequest),
    /// Listens on a free port of this address, and answers the first connection with this text.
    Beacon(std::net::IpAddr, String),
    /// After the reply, the stream carries a TCP connection to this address.
    Tunnel(SocketAddr),
}

#[derive(Serialize, Deserialize)]
pub enum MockRequest {
    /// On the main address, and on the backup's if there is one.
    Serve(Box<nntp_mock::Spec>, SocketAddr, Option<SocketAddr>),
    BytesSent,
    Delivered(f64),
    MarkRestart,
    Timeline,
    FileTimelines,
    Idle,
    Busy,
}

#[derive(Serialize, Deserialize)]
pub enum FolderRequest {
    /// With how long the files have been awaited.
    AwaitSizes(Vec<u64>, Duration),
    LastWrite(Vec<u64>),
    Hash(Vec<u64>),
    Footprint,
    DiskRates,
    Sync,
    Storage,
    Remove,
}

pub async fn send(stream: &mut Stream, message: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(message)?;
    stream.write_all(&[&u32::try_from(json.len())?.to_be_bytes()[..], &json].concat()).await?;
    Ok(stream.flush().await?)
}

/// Reads no further than the message, since a tunnel's bytes may follow it.
pub async fn receive<T: DeserializeOwned>(stream: &mut Stream) -> Result<T> {
    let mut json = vec![0; stream.read_u32().await? as usize];
    stream.read_exact(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}
