//! Puts a frame on a socket. In plain text, the stored part goes by `sendfile` and is never copied.

use std::io::{self, IoSlice};
use std::pin::Pin;

use rustix::net::SendFlags;
use tokio::io::{AsyncRead, AsyncWriteExt, Interest, Join};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::article::Frame;
use crate::store::Store;

pub type Socket = Join<Pin<Box<dyn AsyncRead + Send>>, OwnedWriteHalf>;
pub type Wire = Either<Socket, Box<TlsStream<Socket>>>;

/// What is under the TLS, if there is any.
pub fn bare(wire: &mut Wire) -> &mut Socket {
    match wire {
        Either::Left(socket) => socket,
        Either::Right(tls) => tls.get_mut().0,
    }
}

pub struct Transfer<'a> {
    frame: &'a Frame,
    store: &'a Store,
    sent: u64,
}

impl<'a> Transfer<'a> {
    pub fn new(frame: &'a Frame, store: &'a Store) -> Self {
        Self { frame, store, sent: 0 }
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn size(&self) -> u64 {
        self.frame.size()
    }

    /// Sends the frame as far as `goal`.
    pub async fn advance(&mut self, wire: &mut Wire, goal: u64) -> io::Result<()> {
        while self.sent < goal {
            let written = match wire {
                Either::Left(socket) => {
                    let socket = socket.writer().as_ref();
                    let send = || self.send_some(socket, (goal - self.sent) as usize).map_err(io::Error::from);
                    socket.async_io(Interest::WRITABLE, send).await?
                }
                Either::Right(tls) => tls.write_vectored(&self.slices(goal)).await?,
            };
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            self.sent += written as u64;
        }
        wire.flush().await
    }

    fn slices(&self, goal: u64) -> [IoSlice<'a>; 3] {
        let (Frame { before, stored, after }, mut start) = (self.frame, 0);
        [before, &self.store.bytes[stored.start as usize..stored.end as usize], after].map(|piece: &[u8]| {
            let [from, to] = [self.sent, goal].map(|place| (place as usize).saturating_sub(start).min(piece.len()));
            start += piece.len();
            IoSlice::new(&piece[from..to])
        })
    }

    fn send_some(&self, socket: &TcpStream, limit: usize) -> rustix::io::Result<usize> {
        let Frame { before, stored, after } = self.frame;
        let (sent, stored_size) = (self.sent as usize, (stored.end - stored.start) as usize);
        let text = match sent.checked_sub(before.len()) {
            None => &before[sent..],
            Some(done) if done < stored_size => {
                let mut offset = stored.start + done as u64;
                let size = limit.min(stored_size - done);
                return rustix::fs::sendfile(socket, &self.store.file, Some(&mut offset), size);
            }
            Some(done) => &after[done - stored_size..],
        };
        let mut flags = SendFlags::NOSIGNAL;
        flags.set(SendFlags::MORE, text.len() < limit);
        rustix::net::send(socket, &text[..text.len().min(limit)], flags)
    }
}
