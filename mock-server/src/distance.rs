//! Makes a server seem far away. Whatever the client sends is held for a whole round trip from when
//! it arrived, so requests overlap as they would on a long wire, and replies still need no copy.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::net::tcp::OwnedReadHalf;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::io::StreamReader;
use tokio_util::task::AbortOnDropHandle;

use crate::noise;
use crate::timer::Timer;

/// Room for some hundreds of requests. Past that, the client has to wait.
const IN_FLIGHT: usize = 32 << 10;
const CHUNK: usize = 2048;
const CHUNK_OVERHEAD: usize = 64;

#[derive(Clone, Copy)]
pub struct Distance {
    pub round_trip: Duration,
    pub jitter: Duration,
    /// Chooses the jitter.
    pub key: u64,
}

/// An empty one stands for the end.
struct Chunk {
    due: Instant,
    bytes: io::Result<Bytes>,
    _room: OwnedSemaphorePermit,
}

impl Distance {
    pub fn trip(self, number: u64) -> Duration {
        self.round_trip - self.jitter + self.jitter.mul_f64(2.0 * noise::fraction(self.key, number))
    }

    /// A real client could have sent nothing before it was `connected`.
    pub fn hold(self, socket: OwnedReadHalf, connected: Instant, timer: Arc<Timer>) -> impl AsyncRead + Send {
        let (sender, chunks) = mpsc::unbounded_channel();
        let reader = AbortOnDropHandle::new(tokio::spawn(self.stamp(socket, connected, sender)));
        StreamReader::new(futures_util::stream::unfold((chunks, timer, reader), async |(mut chunks, timer, reader)| {
            let chunk: Chunk = chunks.recv().await?;
            timer.sleep_until(chunk.due).await;
            Some((chunk.bytes, (chunks, timer, reader)))
        }))
    }

    /// Reads on while replies are being sent, so that each request's time is its own.
    async fn stamp(self, mut socket: OwnedReadHalf, connected: Instant, chunks: mpsc::UnboundedSender<Chunk>) {
        let (room, mut buffer) = (Arc::new(Semaphore::new(IN_FLIGHT)), [0; CHUNK]);
        for number in 2.. {
            let bytes = socket.read(&mut buffer).await.map(|size| Bytes::copy_from_slice(&buffer[..size]));
            let (due, size) = (Instant::now().max(connected) + self.trip(number), bytes.as_ref().map_or(0, Bytes::len));
            let _room =
                room.clone().acquire_many_owned((size + CHUNK_OVERHEAD) as u32).await.expect("it is never closed");
            if chunks.send(Chunk { due, bytes, _room }).is_err() || size == 0 {
                return;
            }
        }
    }
}
