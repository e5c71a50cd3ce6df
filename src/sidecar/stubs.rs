//! What the controller can ask of the mock and of the probe, with times on its own clock.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use nntp_mock::{FileTimeline, Spec, Timeline};
use serde::de::DeserializeOwned;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::link::{Link, Pipes};
use super::protocol::{FolderRequest, MockRequest, Request, Stream};
use crate::artifact::{DiskRates, Storage};
use crate::probe::Output;
use crate::probe::reader::Reader;

const BEACON_LIMIT: Duration = Duration::from_secs(2);

pub struct MockSidecar(Link);

impl MockSidecar {
    pub async fn start(pipes: Pipes) -> Result<Self> {
        Ok(Self(Link::connect("mock", pipes).await?))
    }

    /// Returns once it listens, with the main server's port and the backup's.
    pub async fn serve(&self, spec: Spec, main: SocketAddr, backup: Option<SocketAddr>) -> Result<(u16, Option<u16>)> {
        self.ask(MockRequest::Serve(spec.into(), main, backup)).await
    }

    pub fn link(&self) -> &Link {
        &self.0
    }

    pub async fn bytes_sent(&self) -> Result<u64> {
        self.ask(MockRequest::BytesSent).await
    }

    pub async fn delivered(&self, share: f64) -> Result<()> {
        self.ask(MockRequest::Delivered(share)).await
    }

    pub async fn mark_restart(&self) -> Result<()> {
        self.ask(MockRequest::MarkRestart).await
    }

    async fn ask<T: DeserializeOwned>(&self, request: MockRequest) -> Result<T> {
        self.0.call(Request::Mock(request)).await
    }

    /// Its times are the mock's own; see [`Self::seconds_after`].
    pub async fn timeline(&self) -> Result<Timeline> {
        self.ask(MockRequest::Timeline).await
    }

    pub async fn file_timelines(&self) -> Result<Vec<FileTimeline>> {
        self.ask(MockRequest::FileTimelines).await
    }

    pub async fn idle(&self) -> Result<()> {
        self.ask(MockRequest::Idle).await
    }

    pub async fn busy(&self) -> Result<()> {
        self.ask(MockRequest::Busy).await
    }

    /// Negative for a time before `start`.
    pub fn seconds_after(&self, start: Instant, mock_s: f64) -> f64 {
        let instant = self.0.instant(mock_s);
        (instant - start).as_secs_f64() - (start - instant).as_secs_f64()
    }
}

#[derive(Clone)]
pub struct ProbeSidecar(Link);

/// Files appeared between these two moments.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// Nothing if they were there at the first look.
    pub missing_at: Option<Instant>,
    pub seen_at: Instant,
}

impl ProbeSidecar {
    pub async fn start(pipes: Pipes) -> Result<Self> {
        Ok(Self(Link::connect("probe", pipes).await?))
    }

    async fn ask<T: DeserializeOwned>(&self, folder: &Path, request: FolderRequest) -> Result<T> {
        self.0.call(Request::Folder(folder.to_owned(), request)).await
    }

    pub async fn await_sizes(&self, folder: &Path, sizes: Vec<u64>, since: Instant) -> Result<Sighting> {
        let (missing_s, seen_s): (Option<f64>, f64) =
            self.ask(folder, FolderRequest::AwaitSizes(sizes, since.elapsed())).await?;
        Ok(Sighting {
            missing_at: missing_s.map(|s| self.0.instant(s) - self.0.clock_error),
            seen_at: self.0.instant(seen_s),
        })
    }

    /// When a file of one of `sizes` was last written to, at the earliest.
    pub async fn last_write(&self, folder: &Path, sizes: Vec<u64>) -> Result<Option<Instant>> {
        let written_s: Option<f64> = self.ask(folder, FolderRequest::LastWrite(sizes)).await?;
        Ok(written_s.filter(|&s| s > 0.0).map(|s| self.0.instant(s) - self.0.clock_error))
    }

    pub fn link(&self) -> &Link {
        &self.0
    }

    /// Leaves no way out of the leg's network but to these two.
    pub async fn fence(&self, main: SocketAddr, backup: SocketAddr) -> Result<()> {
        let IpAddr::V4(address) = main.ip() else { anyhow::bail!("the mock's address must be IPv4") };
        self.0.call(Request::Fence(address, [main.port(), backup.port()])).await
    }

    /// In bytes per second.
    pub async fn read(&self, reader: Reader) -> Result<f64> {
        self.0.call(Request::Read(reader)).await
    }

    pub async fn disk_rates(&self, folder: &Path) -> Result<DiskRates> {
        self.ask(folder, FolderRequest::DiskRates).await
    }

    pub async fn hash(&self, folder: &Path, sizes: Vec<u64>) -> Result<Output> {
        self.ask(folder, FolderRequest::Hash(sizes)).await
    }

    /// Bytes on disk, and how long to wait before asking again.
    pub async fn footprint(&self, folder: &Path) -> Result<(u64, Duration)> {
        self.ask(folder, FolderRequest::Footprint).await
    }

    /// Returns when write-back finished.
    pub async fn sync(&self, folder: &Path) -> Result<Instant> {
        Ok(self.0.instant(self.ask(folder, FolderRequest::Sync).await?))
    }

    pub async fn storage(&self, folder: &Path) -> Result<Storage> {
        self.ask(folder, FolderRequest::Storage).await
    }

    pub async fn remove(&self, folder: &Path) -> Result<()> {
        self.ask(folder, FolderRequest::Remove).await
    }

    /// Whether dialling `address` from here reaches this very probe.
    pub async fn answers_at(&self, address: IpAddr) -> Result<bool> {
        let nonce = hex::encode(rand::random::<[u8; 16]>());
        let port: u16 = self.0.call(Request::Beacon(address, nonce.clone())).await?;
        let mut heard = vec![0; nonce.len()];
        let dial = async { TcpStream::connect((address, port)).await?.read_exact(&mut heard).await };
        Ok(matches!(timeout(BEACON_LIMIT, dial).await, Ok(Ok(_))) && heard == nonce.as_bytes())
    }

    pub(super) async fn tunnel(&self, address: SocketAddr) -> Result<Stream> {
        let ((), stream) = self.0.open(Request::Tunnel(address)).await?;
        Ok(stream)
    }
}
