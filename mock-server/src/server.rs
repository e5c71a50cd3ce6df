//! Accepts connections, answers them, and keeps the timeline.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::StreamExt;
use rustix::net::sockopt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::codec::FramedRead;

use crate::article::{Frame, write_body, write_headers};
use crate::catalog::{Catalog, Place};
use crate::codec::CommandCodec;
use crate::command::Section;
use crate::pool::Pool;
use crate::post::PostedFile;
use crate::rate::RateCap;
use crate::session::{GREETING, Reply, Session};
use crate::spool;
use crate::timeline::{FileTimeline, Recorder, Timeline};
use crate::wire::Transfer;

const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// What a mock serves.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub files: Vec<PostedFile>,
    /// Those that the files name.
    pub spools: Vec<PathBuf>,
    /// Bytes per second on the wire, over all connections.
    pub rate: Option<NonZeroU64>,
}

pub struct Mock {
    pool: Pool,
    spools: HashMap<String, File>,
    catalog: Catalog,
    rate: Option<Mutex<RateCap>>,
    epoch: Instant,
    recorder: Mutex<Recorder>,
    sent_everything: Notify,
}

/// Binds a listener whose connections are set up for serving articles.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    // The usual soft limit of 1,024 files would cap the connections.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;

    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    // Reno is in every kernel and does not pace, so the host's default cannot move a result.
    sockopt::set_tcp_congestion(&socket, "reno")?;
    socket.bind(address)?;
    socket.listen(4096)
}

impl Mock {
    /// The timeline counts from `epoch`.
    pub fn new(pool: Pool, spec: Spec, epoch: Instant) -> io::Result<Arc<Self>> {
        let mut spools = HashMap::new();
        for path in &spec.spools {
            spools.insert(path.file_name().unwrap_or_default().to_string_lossy().into_owned(), spool::open_warm(path)?);
        }
        if let Some(lacking) =
            spec.files.iter().flat_map(PostedFile::spooled).find(|file| !spools.contains_key(&file.spool))
        {
            return Err(io::Error::other(format!("the spool {} was not given", lacking.spool)));
        }
        let catalog = Catalog::new(spec.files);
        Ok(Arc::new(Self {
            pool,
            spools,
            rate: spec.rate.map(RateCap::new).map(Mutex::new),
            epoch,
            recorder: Mutex::new(Recorder::new(&catalog)),
            catalog,
            sent_everything: Notify::new(),
        }))
    }

    /// Serves until it is dropped, which closes every connection.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> Infallible {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((socket, _)) => drop(connections.spawn(self.clone().attend(socket))),
                Err(_) => sleep(WATCH_INTERVAL).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }

    pub fn timeline(&self) -> Timeline {
        let cpu = clock_gettime(ClockId::ProcessCPUTime);
        let cpu_s = cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9;
        Timeline { cpu_s, ..self.recorder().timeline.clone() }
    }

    /// In the order of [`Spec::files`].
    pub fn file_timelines(&self) -> Vec<FileTimeline> {
        self.recorder().files.clone()
    }

    /// Returns once every article has been sent, or the requests have paused.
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

    fn now(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64()
    }

    fn recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock().expect("recording does not panic")
    }

    async fn attend(self: Arc<Self>, socket: TcpStream) {
        self.recorder().connected(self.now());
        self.recorder().timeline.congestion_control = sockopt::tcp_congestion(&socket).ok();
        let mut useful = false;
        // Clients reset connections as a matter of course, so an error only ends this one.
        let _ = self.converse(socket, &mut useful).await;
        self.recorder().disconnected(useful);
    }

    async fn converse(&self, socket: TcpStream, useful: &mut bool) -> io::Result<()> {
        let mut commands = FramedRead::with_capacity(socket, CommandCodec::default(), 2048);
        let (mut session, mut frame) = (Session::default(), Frame::default());
        self.say(commands.get_ref(), GREETING).await?;

        while let Some(command) = commands.next().await {
            let socket = commands.get_ref();
            match session.respond(&self.catalog, command?) {
                Reply::Text(text) => self.say(socket, &text).await?,
                Reply::Farewell(text) => return self.say(socket, text).await,
                Reply::Refusal(text) => {
                    self.recorder().refused(self.now());
                    self.say(socket, &text).await?;
                }
                Reply::Article { section, number, place } => {
                    self.compose(section, number, place, &mut frame)?;
                    let spooled = self.catalog.files()[place.file].spooled();
                    let mut transfer =
                        Transfer::new(&frame, spooled.map_or(self.pool.file(), |file| &self.spools[&file.spool]));
                    if matches!(section, Section::Head | Section::Nothing) {
                        self.send(socket, &mut transfer).await?;
                        continue;
                    }
                    let waiting = commands.read_buffer().iter().filter(|&&b| b == b'>').count();
                    let newly_useful = !std::mem::replace(useful, true);
                    self.recorder().sending(self.now(), place, waiting as u64, newly_useful);
                    let outcome = self.send(socket, &mut transfer).await;
                    self.record_sent(place, &transfer);
                    outcome?;
                }
            }
        }
        Ok(())
    }

    fn record_sent(&self, place: Place, transfer: &Transfer) {
        let mut recorder = self.recorder();
        recorder.sent(self.now(), place, transfer.sent(), transfer.remaining() == 0);
        if recorder.has_sent_everything() {
            self.sent_everything.notify_waiters();
        }
    }

    fn compose(&self, section: Section, number: u64, place: Place, frame: &mut Frame) -> io::Result<()> {
        let (file, part) = (&self.catalog.files()[place.file], place.part);
        let code = match section {
            Section::Whole => 220,
            Section::Head => 221,
            Section::Body => 222,
            Section::Nothing => 223,
        };
        frame.clear();
        write!(frame.before, "{code} {number} <{}>\r\n", file.message_id(part))?;
        match section {
            Section::Nothing => return Ok(()),
            Section::Head => write_headers(file, part, &mut frame.before)?,
            Section::Body => write_body(&self.pool, file, part, frame)?,
            Section::Whole => {
                write_headers(file, part, &mut frame.before)?;
                frame.before.write_all(b"\r\n")?;
                write_body(&self.pool, file, part, frame)?;
            }
        }
        frame.after.write_all(b".\r\n")
    }

    async fn say(&self, socket: &TcpStream, text: &str) -> io::Result<()> {
        let frame = Frame { before: format!("{text}\r\n").into_bytes(), ..Frame::default() };
        Transfer::new(&frame, self.pool.file()).advance(socket, frame.size()).await
    }

    async fn send(&self, socket: &TcpStream, transfer: &mut Transfer<'_>) -> io::Result<()> {
        let Some(rate) = &self.rate else {
            return transfer.advance(socket, transfer.remaining()).await;
        };
        while transfer.remaining() > 0 {
            let (bytes, due) = {
                let mut rate = rate.lock().expect("booking does not panic");
                let bytes = rate.slice().min(transfer.remaining());
                (bytes, rate.book(self.epoch.elapsed(), bytes))
            };
            sleep_until(self.epoch + due).await;
            transfer.advance(socket, bytes).await?;
        }
        Ok(())
    }
}
