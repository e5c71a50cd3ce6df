//! The sidecar's own end: answers the controller's requests.

use std::future::poll_fn;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use nntp_mock::system::{process_cpu, thread_cpu};
use nntp_mock::{Mock, Pool};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional, stdin, stdout};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};
use tokio_util::compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

use super::protocol::{FolderRequest, MockRequest, Request, Stream, receive, send};
use crate::artifact::Host;
use crate::probe;
use crate::profiler::cores;

struct Sidecar {
    epoch: Instant,
    /// The latest one.
    mock: Mutex<Option<Arc<Mock>>>,
}

/// Returns when the controller hangs up.
pub async fn serve() {
    let sidecar = Arc::new(Sidecar { epoch: Instant::now(), mock: Mutex::default() });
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
            Request::Cpu => json!(process_cpu().as_secs_f64()),
            Request::Host => json!(Host::current(None, None)?),
            Request::Fence(mock, ports) => json!(probe::fence(mock, ports).await?),
            Request::Cores => json!(cores::usable_cores()?),
            Request::Pin(cores) => json!(cores::pin_process(&cores)?),
            Request::Read(reader) => {
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                json!(spawn_blocking(move || runtime.block_on(reader.run(|| {}))).await??)
            }
            Request::Mock(request) => self.answer_for_mock(request).await?,
            Request::Folder(folder, request) => self.answer_for_folder(folder, request).await?,
            Request::Beacon(address, text) => json!(start_beacon(address, text).await?),
            Request::Tunnel(address) => {
                json!(tunnel.insert(TcpStream::connect(address).await?).set_nodelay(true)?)
            }
        })
    }

    async fn answer_for_mock(&self, request: MockRequest) -> Result<Value> {
        let latest = || self.mock.lock().expect("no holder panics");
        let mock = || latest().clone().context("it is not serving yet");
        Ok(match request {
            MockRequest::Serve(spec, main, backup) => {
                let listen = |address: SocketAddr| {
                    nntp_mock::listen(address).with_context(|| format!("cannot listen on {address}"))
                };
                let (main, backup) = (listen(main)?, backup.map(listen).transpose()?);
                let ports = (
                    main.local_addr()?.port(),
                    backup.as_ref().map(TcpListener::local_addr).transpose()?.map(|at| at.port()),
                );
                let mock = Mock::new(Pool::new()?, *spec, self.epoch.into_std())?;
                tokio::spawn(latest().insert(mock).clone().serve(main, backup));
                json!(ports)
            }
            MockRequest::BytesSent => json!(mock()?.bytes_sent()),
            MockRequest::Delivered(share) => json!(mock()?.delivered(share).await),
            MockRequest::MarkRestart => json!(mock()?.mark_restart()),
            MockRequest::Timeline => json!(mock()?.timeline()),
            MockRequest::FileTimelines => json!(mock()?.file_timelines()),
            MockRequest::Idle => json!(mock()?.idle().await),
            MockRequest::Busy => json!(mock()?.busy().await),
        })
    }

    /// File work leaves this thread, which also carries the API's tunnel.
    async fn answer_for_folder(&self, folder: PathBuf, request: FolderRequest) -> Result<Value> {
        Ok(match request {
            FolderRequest::AwaitSizes(sizes, age) => json!(self.await_sizes(folder, sizes, age).await?),
            FolderRequest::LastWrite(sizes) => {
                let age = spawn_blocking(move || probe::since_last_write(&folder, &sizes)).await?;
                json!(age.map(|age| self.now() - age.as_secs_f64()))
            }
            FolderRequest::Hash(sizes) => {
                json!(spawn_blocking(move || probe::hash_output(&folder, &sizes)).await?)
            }
            FolderRequest::Footprint => {
                let (bytes, took) = scan(move || probe::footprint(&folder)).await?;
                json!((bytes, probe::usual_rest(took)))
            }
            FolderRequest::Sync => {
                spawn_blocking(move || probe::sync(&folder)).await??;
                json!(self.now())
            }
            FolderRequest::Storage => json!(probe::describe_storage(&folder)?),
            FolderRequest::DiskRates => json!(spawn_blocking(move || probe::disk_rates(&folder)).await??),
            FolderRequest::Remove => json!(spawn_blocking(move || probe::remove_folder(&folder).map(drop)).await??),
        })
    }

    /// When the sizes were last seen to be missing, if ever, and when they were seen.
    async fn await_sizes(&self, folder: PathBuf, sizes: Vec<u64>, age: Duration) -> Result<(Option<f64>, f64)> {
        let mut pace = probe::Pace::new(sizes.len());
        let (wanted, mut missing_at, asked) = (Arc::new((folder, sizes)), None, Instant::now());
        loop {
            let (started_at, wanted) = (self.now(), wanted.clone());
            let (missing, took) = scan(move || probe::missing_sizes(&wanted.0, &wanted.1)).await?;
            if missing == 0 {
                return Ok((missing_at, self.now()));
            }
            missing_at = Some(started_at);
            sleep(pace.rest(age + asked.elapsed(), took, missing)).await;
        }
    }
}

/// Also returns the CPU that it took.
async fn scan<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<(T, Duration)> {
    let timed = move || {
        let before = thread_cpu();
        (work(), thread_cpu() - before)
    };
    Ok(spawn_blocking(timed).await?)
}

async fn start_beacon(address: IpAddr, text: String) -> Result<u16> {
    let listener = TcpListener::bind((address, 0)).await?;
    let port = listener.local_addr()?.port();
    tokio::spawn(async move { listener.accept().await?.0.write_all(text.as_bytes()).await });
    Ok(port)
}
