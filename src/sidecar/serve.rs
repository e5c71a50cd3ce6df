//! The sidecar's own end: answers the controller's requests.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use nntp_mock::{Mock, Pool};
use rustix::time::{ClockId, clock_gettime};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional, stdin, stdout};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tokio_util::compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

use super::protocol::{FolderRequest, MockRequest, Request, Stream, receive, send};
use crate::probe;

const SCAN_INTERVAL: Duration = Duration::from_millis(4);
/// Scanning rests this many times as long as it works, however many files there are.
const SCAN_REST: u32 = 50;

struct Sidecar {
    epoch: Instant,
    mock: OnceLock<Arc<Mock>>,
}

/// Returns when the controller hangs up.
pub async fn serve() {
    let sidecar = Arc::new(Sidecar { epoch: Instant::now(), mock: OnceLock::new() });
    let channel = tokio::io::join(stdin(), stdout()).compat();
    let mut connection = yamux::Connection::new(channel, yamux::Config::default(), yamux::Mode::Server);
    while let Some(Ok(stream)) = poll_fn(|context| connection.poll_next_inbound(context)).await {
        tokio::spawn(sidecar.clone().attend(stream.compat()));
    }
}

impl Sidecar {
    async fn attend(self: Arc<Self>, mut stream: Stream) -> Result<()> {
        let mut tunnel = None;
        let request = receive(&mut stream).await?;
        let reply = tokio::select! {
            reply = self.answer(request, &mut tunnel) => reply,
            _cancelled = stream.read_u8() => return Ok(()),
        };
        send(&mut stream, &reply.map_err(|error| format!("{error:#}"))).await?;
        if let Some(mut socket) = tunnel {
            copy_bidirectional(&mut stream, &mut socket).await?;
        }
        Ok(stream.shutdown().await?)
    }

    fn now(&self) -> f64 {
        self.epoch.elapsed().as_secs_f64()
    }

    async fn answer(&self, request: Request, tunnel: &mut Option<TcpStream>) -> Result<Value> {
        Ok(match request {
            Request::Now => json!(self.now()),
            Request::Mock(request) => self.answer_for_mock(request).await?,
            Request::Folder(folder, request) => self.answer_for_folder(folder, request).await?,
            Request::Beacon(text) => json!(start_beacon(text).await?),
            Request::Tunnel(address) => {
                json!(tunnel.insert(TcpStream::connect(address).await?).set_nodelay(true)?)
            }
        })
    }

    async fn answer_for_mock(&self, request: MockRequest) -> Result<Value> {
        let mock = || self.mock.get().context("it is not serving yet");
        Ok(match request {
            MockRequest::Serve(spec, address) => {
                let (pool, listener) = (Pool::new()?, nntp_mock::listen(address)?);
                let port = listener.local_addr()?.port();
                let made = Mock::new(pool, spec, self.epoch)?;
                let mock = self.mock.get_or_init(|| made);
                tokio::spawn(mock.clone().serve(listener));
                json!(port)
            }
            MockRequest::Timeline => json!(mock()?.timeline()),
            MockRequest::FileTimelines => json!(mock()?.file_timelines()),
            MockRequest::Idle => json!(mock()?.idle().await),
            MockRequest::Busy => json!(mock()?.busy().await),
        })
    }

    /// File work leaves this thread, which also carries the API's tunnel.
    async fn answer_for_folder(&self, folder: PathBuf, request: FolderRequest) -> Result<Value> {
        Ok(match request {
            FolderRequest::AwaitSizes(sizes) => json!(self.await_sizes(folder, sizes).await?),
            FolderRequest::LastWrite(sizes) => {
                let age = spawn_blocking(move || probe::since_last_write(&folder, &sizes)).await?;
                json!(age.map(|age| self.now() - age.as_secs_f64()))
            }
            FolderRequest::Hash(sizes) => {
                json!(spawn_blocking(move || probe::hash_output(&folder, &sizes)).await?)
            }
            FolderRequest::Footprint => json!(scan(move || probe::footprint(&folder)).await?),
            FolderRequest::Sync => {
                spawn_blocking(move || probe::sync(&folder)).await??;
                json!(self.now())
            }
            FolderRequest::Storage => json!(probe::describe_storage(&folder)?),
            FolderRequest::Remove => match tokio::fs::remove_dir_all(folder).await {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => Value::Null,
            },
        })
    }

    /// When the sizes were last seen to be missing, if ever, and when they were seen.
    async fn await_sizes(&self, folder: PathBuf, sizes: Vec<u64>) -> Result<(Option<f64>, f64)> {
        let (wanted, mut missing_at) = (Arc::new((folder, sizes)), None);
        loop {
            let (started_at, wanted) = (self.now(), wanted.clone());
            let (found, rest) = scan(move || probe::has_sizes(&wanted.0, &wanted.1)).await?;
            if found {
                return Ok((missing_at, self.now()));
            }
            missing_at = Some(started_at);
            sleep(SCAN_INTERVAL.max(rest)).await;
        }
    }
}

/// Also returns how long to rest before the next scan.
async fn scan<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<(T, Duration)> {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let timed = move || {
        let before = cpu();
        (work(), (cpu() - before) * SCAN_REST)
    };
    Ok(spawn_blocking(timed).await?)
}

async fn start_beacon(text: String) -> Result<u16> {
    let listener = TcpListener::bind("0.0.0.0:0").await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move { listener.accept().await?.0.write_all(text.as_bytes()).await });
    Ok(port)
}
