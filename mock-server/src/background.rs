//! A mock on a thread of its own, for a client's tests.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use crate::tls::Certificates;
use crate::{Mock, Pool, Post, Provider, Spec, Timeline, listen, render_nzb};

/// Listens on free ports of 127.0.0.1 until it is dropped. It can be started from async code too.
///
/// ```
/// use nntp_mock::{Post, Profile, TestServer};
///
/// let post = Post::single(1, "film", 5_000_000, 768_000)?;
/// let server = TestServer::start(&[post.clone()], Profile::find("nearby")?.provider, 1)?;
/// let (nzb, ca_pem) = (server.nzb(&post)?, &server.certificates.ca_pem);
/// // Here the client fetches `nzb` from `server.address`, and trusts `ca_pem`.
/// assert_eq!(server.timeline().repeated_requests, 0);
/// # anyhow::Ok(())
/// ```
pub struct TestServer {
    pub address: SocketAddr,
    pub backup_address: SocketAddr,
    /// Used only if the provider has TLS.
    pub certificates: Certificates,
    pub mock: Arc<Mock>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl TestServer {
    /// `seed` chooses the faults.
    pub fn start(posts: &[Post], provider: Provider, seed: u64) -> Result<Self> {
        let (files, certificates) =
            (posts.iter().flat_map(|post| post.files.clone()).collect(), Certificates::new(&[])?);
        let spec = Spec { files, provider, seed, certificates: Some(certificates.clone()), ..Spec::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((stop, stopped), (ready, started)) = (oneshot::channel(), std::sync::mpsc::channel());
        let serve = async move {
            let set_up = || {
                let [main, backup] = [(); 2].map(|()| listen((Ipv4Addr::LOCALHOST, 0).into()));
                let (main, backup, mock) = (main?, backup?, Mock::new(Pool::new()?, spec, Instant::now())?);
                let addresses = (main.local_addr()?, backup.local_addr()?);
                tokio::spawn(mock.clone().serve(main, Some(backup)));
                anyhow::Ok((addresses, mock))
            };
            drop((ready.send(set_up()), stopped.await));
        };
        let thread = std::thread::spawn(move || runtime.block_on(serve));
        let ((address, backup_address), mock) = started.recv().context("the mock's thread ended")??;
        Ok(Self { address, backup_address, certificates, mock, running: Some((stop, thread)) })
    }

    pub fn nzb(&self, post: &Post) -> Result<String> {
        let mut nzb = Vec::new();
        render_nzb(&self.mock.pool, post, &mut nzb)?;
        Ok(String::from_utf8(nzb)?)
    }

    /// What a correct client makes of a file's articles.
    pub fn payload(&self, file: &crate::PostedFile) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        crate::write_payload(&self.mock.pool, file, &mut bytes)?;
        Ok(bytes)
    }

    pub fn timeline(&self) -> Timeline {
        self.mock.timeline()
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            drop(thread.join());
        }
    }
}
