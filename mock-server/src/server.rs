//! What all connections share, and accepting them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use rustix::net::sockopt;
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::catalog::Catalog;
use crate::fault::{Role, Schedule};
use crate::pool::Pool;
use crate::post::PostedFile;
use crate::profile::Provider;
use crate::rate::Line;
use crate::recorder::Recorder;
use crate::session::PASSWORD;
use crate::store::Store;
use crate::timeline::{FileTimeline, Timeline};
use crate::timer::Timer;
use crate::tls::{Acceptors, Certificates};
use crate::{connection, system};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// What a mock serves, and how.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spec {
    pub files: Vec<PostedFile>,
    /// Those that the files name.
    pub spools: Vec<PathBuf>,
    pub provider: Provider,
    /// For a provider that has TLS.
    pub certificates: Option<Certificates>,
    /// Chooses the faults and the jitter.
    pub seed: u64,
    /// In place of [`PASSWORD`].
    pub password: Option<String>,
}

pub struct Mock {
    pub(crate) pool: Pool,
    pub(crate) catalog: Catalog,
    pub(crate) provider: Provider,
    pub(crate) seed: u64,
    pub(crate) password: String,
    pub(crate) tls: Option<Acceptors>,
    pub(crate) line: Option<Mutex<Line>>,
    /// By role, for a provider that has a connection limit.
    pub(crate) slots: Option<[Arc<Semaphore>; 2]>,
    pub(crate) timer: Arc<Timer>,
    pub(crate) sent_everything: Notify,
    pub(crate) delivered: Notify,
    spools: HashMap<String, Store>,
    epoch: Instant,
    runtime: Handle,
    recorder: Mutex<Recorder>,
}

/// Binds a listener whose connections are set up for serving articles.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    system::allow_many_files()?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    // Reno is in every kernel and does not pace, so the host's default cannot move a result.
    sockopt::set_tcp_congestion(&socket, "reno")?;
    socket.bind(address)?;
    socket.listen(4096)
}

impl Mock {
    /// The timeline counts from `epoch`. Call it on the runtime that will serve.
    pub fn new(pool: Pool, spec: Spec, epoch: Instant) -> Result<Arc<Self>> {
        let Spec { files, spools: paths, provider, certificates, seed, password } = spec;
        let mut spools = HashMap::new();
        for path in paths {
            spools
                .insert(path.file_name().unwrap_or_default().to_string_lossy().into_owned(), Store::open_warm(&path)?);
        }
        if let Some(lacking) = files.iter().flat_map(PostedFile::spooled).find(|file| !spools.contains_key(&file.spool))
        {
            bail!("the spool {} was not given", lacking.spool);
        }
        ensure!(!provider.tls || certificates.is_some(), "a provider with TLS needs certificates");
        let catalog = Catalog::new(files);
        Ok(Arc::new(Self {
            tls: certificates.as_ref().filter(|_| provider.tls).map(Acceptors::new).transpose()?,
            line: provider.bandwidth.map(|speed| Mutex::new(Line::new(speed, epoch))),
            slots: provider.connection_limit.map(|limit| [(); 2].map(|()| Semaphore::new(limit.get() as usize).into())),
            recorder: Mutex::new(Recorder::new(&catalog, Schedule::new(&provider.faults, seed, &catalog))),
            password: password.unwrap_or_else(|| PASSWORD.to_owned()),
            timer: Timer::new()?.into(),
            sent_everything: Notify::new(),
            delivered: Notify::new(),
            runtime: Handle::current(),
            pool,
            catalog,
            provider,
            seed,
            spools,
            epoch,
        }))
    }

    /// Serves until it is dropped, which closes every connection. A backup has the same articles,
    /// and faults of its own.
    pub async fn serve(self: Arc<Self>, main: TcpListener, backup: Option<TcpListener>) -> Infallible {
        tokio::select! {
            never = self.timer.ring() => never,
            never = self.accept(Some(main), Role::Main) => never,
            never = self.accept(backup, Role::Backup) => never,
        }
    }

    async fn accept(self: &Arc<Self>, listener: Option<TcpListener>, server: Role) -> Infallible {
        let (Some(listener), mut connections) = (listener, JoinSet::new()) else { return std::future::pending().await };
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(connections.spawn(connection::attend(self.clone(), server, socket))),
                Err(_) => sleep(WATCH_INTERVAL).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }

    pub fn timeline(&self) -> Timeline {
        let recorder = self.recorder();
        Timeline {
            cpu_s: system::process_cpu().as_secs_f64(),
            disk_read_bytes: system::disk_read_bytes(),
            busy_s: self.runtime.metrics().worker_total_busy_duration(0).as_secs_f64(),
            faults: recorder.schedule.records(),
            ..recorder.timeline.clone()
        }
    }

    pub fn bytes_sent(&self) -> u64 {
        self.recorder().timeline.bytes_sent
    }

    /// In the order of [`Spec::files`].
    pub fn file_timelines(&self) -> Vec<FileTimeline> {
        self.recorder().files.clone()
    }

    /// Returns once every article that a client needs has been sent, or the requests have paused.
    pub async fn idle(&self) {
        while !self.recorder().is_idle(self.now()) {
            let _ = timeout(WATCH_INTERVAL, self.sent_everything.notified()).await;
        }
    }

    /// Returns once the mock is no longer [idle](Self::idle).
    pub async fn busy(&self) {
        while self.recorder().is_idle(self.now()) {
            sleep(WATCH_INTERVAL).await;
        }
    }

    /// Returns once this share of the articles that a client needs has been sent.
    pub async fn delivered(&self, share: f64) {
        while self.recorder().share_delivered() < share {
            let _ = timeout(WATCH_INTERVAL, self.delivered.notified()).await;
        }
    }

    /// Connections from now on are those of a restarted client; see [`Timeline::resumed_s`].
    pub fn mark_restart(&self) {
        let mut recorder = self.recorder();
        recorder.restart = Some(recorder.timeline.connections_opened);
    }

    pub(crate) fn store_of(&self, file: &PostedFile) -> &Store {
        file.spooled().map_or(&self.pool.store, |spooled| &self.spools[&spooled.spool])
    }

    pub(crate) fn now(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64()
    }

    pub(crate) fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().expect("recording does not panic")
    }
}
