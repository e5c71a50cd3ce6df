//! The controller's end of the channel to a sidecar.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

use super::protocol::{Request, Stream, receive, send};
use crate::artifact::Host;

const START_LIMIT: Duration = Duration::from_secs(60);
const CLOCK_PINGS: usize = 5;

/// A sidecar's standard output and input.
pub struct Pipes {
    pub output: Pin<Box<dyn AsyncRead + Send>>,
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
}

/// The sidecar ends when the last clone is dropped.
#[derive(Clone)]
pub struct Link {
    role: &'static str,
    opener: mpsc::UnboundedSender<oneshot::Sender<yamux::Stream>>,
    /// One moment on both clocks, and how far the two readings may be apart.
    here: Instant,
    there_s: f64,
    pub clock_error: Duration,
}

impl Link {
    pub async fn connect(role: &'static str, pipes: Pipes) -> Result<Self> {
        let (opener, requests) = mpsc::unbounded_channel();
        tokio::spawn(multiplex(pipes, requests));
        Self { role, opener, here: Instant::now(), there_s: 0.0, clock_error: Duration::MAX }.synchronised().await
    }

    /// The same link, with the clocks compared anew.
    async fn synchronised(&self) -> Result<Self> {
        let mut link = Self { clock_error: Duration::MAX, ..self.clone() };
        for _ in 0..CLOCK_PINGS {
            let asked = Instant::now();
            let now = timeout(START_LIMIT, link.call(Request::Now)).await;
            let there_s = now.with_context(|| format!("the {} does not answer", self.role))??;
            let error = asked.elapsed() / 2;
            if error < link.clock_error {
                (link.here, link.there_s, link.clock_error) = (asked + error, there_s, error);
            }
        }
        Ok(link)
    }

    /// The most by which [`Self::instant`] can have been off so far. Two machines' clocks drift apart.
    pub async fn error_so_far(&self) -> Result<Duration> {
        let now = self.synchronised().await?;
        let expected = self.instant(now.there_s);
        Ok(self.clock_error.max(now.clock_error + (expected - now.here).max(now.here - expected)))
    }

    pub async fn cpu_s(&self) -> Result<f64> {
        self.call(Request::Cpu).await
    }

    /// The machine that the sidecar is on.
    pub async fn host(&self) -> Result<Host> {
        self.call(Request::Host).await
    }

    pub async fn usable_cores(&self) -> Result<Vec<usize>> {
        self.call(Request::Cores).await
    }

    pub async fn pin(&self, cores: Vec<usize>) -> Result<()> {
        self.call(Request::Pin(cores)).await
    }

    /// A time on the sidecar's clock, on ours.
    pub fn instant(&self, there_s: f64) -> Instant {
        let apart = Duration::from_secs_f64((there_s - self.there_s).abs());
        if there_s < self.there_s { self.here - apart } else { self.here + apart }
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        Ok(self.open(request).await?.0)
    }

    pub async fn open<T: DeserializeOwned>(&self, request: Request) -> Result<(T, Stream)> {
        let exchange = async {
            let (deliver, delivered) = oneshot::channel();
            self.opener.send(deliver)?;
            let mut stream = delivered.await?.compat();
            send(&mut stream, &request).await?;
            anyhow::Ok((receive::<Result<T, String>>(&mut stream).await?, stream))
        };
        let role = self.role;
        let (reply, stream) = exchange.await.with_context(|| format!("lost the connection to the {role}"))?;
        Ok((reply.map_err(|error| anyhow!("the {role} failed: {error}"))?, stream))
    }
}

/// Drives the connection, and opens a stream for each caller, until either side is gone.
async fn multiplex(pipes: Pipes, mut requests: mpsc::UnboundedReceiver<oneshot::Sender<yamux::Stream>>) {
    let channel = tokio::io::join(pipes.output, pipes.input).compat();
    let mut connection = yamux::Connection::new(channel, yamux::Config::default(), yamux::Mode::Client);
    let mut waiting = None;
    poll_fn(|context| {
        loop {
            let caller =
                match waiting.take().map_or_else(|| requests.poll_recv(context), |caller| Poll::Ready(Some(caller))) {
                    Poll::Ready(Some(caller)) => caller,
                    Poll::Ready(None) => return Poll::Ready(()),
                    Poll::Pending => break,
                };
            match connection.poll_new_outbound(context) {
                Poll::Ready(Ok(stream)) => drop(caller.send(stream)),
                Poll::Ready(Err(_)) => return Poll::Ready(()),
                Poll::Pending => {
                    waiting = Some(caller);
                    break;
                }
            }
        }
        // A sidecar opens no streams, so this is ready only when the connection ends.
        connection.poll_next_inbound(context).map(drop)
    })
    .await;
}
