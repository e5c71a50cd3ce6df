//! A reader that discards, to find what a server can deliver.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::RootCertStore;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_util::either::Either;

const LOG_IN_LIMIT: Duration = Duration::from_secs(20);
const TERMINATOR: &[u8] = b"\r\n.\r\n";
/// The readers' buffers together, so that they stay in the processor's cache.
const BUFFERS: usize = 2 << 20;

#[derive(Serialize, Deserialize)]
pub struct Reader {
    pub host: String,
    pub port: u16,
    pub password: String,
    /// For TLS.
    pub ca_pem: Option<String>,
    pub connections: usize,
    /// Fetched in turn, over and over.
    pub ids: Vec<String>,
    pub time: Duration,
}

impl Reader {
    /// Returns the bytes per second. `ready` is called when all connections have logged in.
    pub async fn run(&self, ready: impl FnOnce()) -> Result<f64> {
        let connector = self.ca_pem.as_deref().map(connector).transpose()?;
        let wires = try_join_all((0..self.connections).map(|_| self.log_in(connector.as_ref())));
        let wires = tokio::time::timeout(LOG_IN_LIMIT, wires).await.context("the server does not answer")??;
        ready();
        let (asked, bytes, started) = (Cell::new(0), Cell::new(0), Instant::now());
        let fetch = try_join_all(wires.into_iter().map(|wire| self.fetch(wire, &asked, &bytes)));
        tokio::time::timeout(self.time, fetch).await.ok().transpose()?;
        Ok(bytes.get() as f64 / started.elapsed().as_secs_f64())
    }

    async fn log_in(&self, tls: Option<&TlsConnector>) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        let socket = TcpStream::connect((self.host.as_str(), self.port)).await?;
        socket.set_nodelay(true)?;
        let mut wire = match tls {
            Some(tls) => Either::Left(Box::new(tls.connect(self.host.clone().try_into()?, socket).await?)),
            None => Either::Right(socket),
        };
        let log_in = [format!("AUTHINFO USER {}\r\n", nntp_mock::USER), format!("AUTHINFO PASS {}\r\n", self.password)];
        for line in [String::new()].into_iter().chain(log_in) {
            wire.write_all(line.as_bytes()).await?;
            wire.flush().await?;
            while wire.read_u8().await? != b'\n' {}
        }
        Ok(wire)
    }

    async fn fetch(
        &self,
        mut wire: impl AsyncRead + AsyncWrite + Unpin,
        asked: &Cell<usize>,
        bytes: &Cell<usize>,
    ) -> Result<()> {
        let mut buffer = vec![0; (BUFFERS / self.connections).clamp(64 << 10, 256 << 10)];
        loop {
            let id = &self.ids[asked.replace(asked.get() + 1) % self.ids.len()];
            wire.write_all(format!("BODY <{id}>\r\n").as_bytes()).await?;
            wire.flush().await?;
            let mut end = Vec::new();
            while !end.ends_with(TERMINATOR) {
                let size = wire.read(&mut buffer).await?;
                ensure!(size > 0 && (!end.is_empty() || buffer[0] == b'2'), "the server did not give <{id}>");
                bytes.update(|bytes| bytes + size);
                end.drain(..end.len().saturating_sub(TERMINATOR.len()));
                end.extend(&buffer[size.saturating_sub(TERMINATOR.len())..size]);
            }
        }
    }
}

fn connector(ca_pem: &str) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(ca_pem.as_bytes())?)?;
    Ok(Arc::new(nntp_mock::tls::client_config(roots)?).into())
}
