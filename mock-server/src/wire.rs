//! Puts a frame on a socket. The stored part goes by `sendfile`, so it is never copied.

use std::fs::File;
use std::io;

use rustix::net::SendFlags;
use tokio::io::Interest;
use tokio::net::TcpStream;

use crate::article::Frame;

pub struct Transfer<'a> {
    frame: &'a Frame,
    store: &'a File,
    sent: u64,
}

impl<'a> Transfer<'a> {
    pub fn new(frame: &'a Frame, store: &'a File) -> Self {
        Self { frame, store, sent: 0 }
    }

    pub fn sent(&self) -> u64 {
        self.sent
    }

    pub fn remaining(&self) -> u64 {
        self.frame.size() - self.sent
    }

    /// Sends the next `bytes` of the frame.
    pub async fn advance(&mut self, socket: &TcpStream, bytes: u64) -> io::Result<()> {
        let goal = self.sent + bytes;
        while self.sent < goal {
            let limit = (goal - self.sent) as usize;
            let send = || self.send_some(socket, limit).map_err(io::Error::from);
            self.sent += socket.async_io(Interest::WRITABLE, send).await? as u64;
        }
        Ok(())
    }

    fn send_some(&self, socket: &TcpStream, limit: usize) -> rustix::io::Result<usize> {
        let Frame { before, stored, after } = self.frame;
        let (sent, stored_size) = (self.sent as usize, (stored.end - stored.start) as usize);
        let text = match sent.checked_sub(before.len()) {
            None => &before[sent..],
            Some(done) if done < stored_size => {
                let mut offset = stored.start + done as u64;
                let size = limit.min(stored_size - done);
                return rustix::fs::sendfile(socket, self.store, Some(&mut offset), size);
            }
            Some(done) => &after[done - stored_size..],
        };
        let mut flags = SendFlags::NOSIGNAL;
        flags.set(SendFlags::MORE, text.len() < limit);
        rustix::net::send(socket, &text[..text.len().min(limit)], flags)
    }
}
