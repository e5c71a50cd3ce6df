//! A connection's two directions: commands in, and replies out, at the pace and with the breaks
//! that the provider and its faults call for.

use std::io;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, TryStreamExt};
use tokio::io::{AsyncWriteExt, Interest};
use tokio::time::timeout;
use tokio_util::codec::FramedRead;

use crate::codec::CommandCodec;
use crate::command::Command;
use crate::fault::{Action, Effect};
use crate::rate::Pace;
use crate::server::Mock;
use crate::values::Speed;
use crate::wire::{Transfer, Wire, bare};

/// Neither a TLS record, nor a status line, nor valid yEnc.
const GARBAGE: &[u8] = &[0; 64];
const LIFE_CHECK: Duration = Duration::from_millis(100);
const CLOSING_TIME: Duration = Duration::from_secs(2);

pub struct Sender<'a> {
    mock: &'a Mock,
    commands: FramedRead<Wire, CommandCodec>,
    pace: Pace,
}

/// Ends the connection with no goodbye.
pub fn hang_up() -> io::Result<()> {
    Err(io::ErrorKind::ConnectionAborted.into())
}

impl<'a> Sender<'a> {
    pub fn new(mock: &'a Mock, wire: Wire) -> Self {
        let commands = FramedRead::with_capacity(wire, CommandCodec::default(), 2048);
        Self { mock, commands, pace: Pace::new(Instant::now()) }
    }

    pub fn restart_pace(&mut self) {
        self.pace = Pace::new(Instant::now());
    }

    pub fn wire(&mut self) -> &mut Wire {
        self.commands.get_mut()
    }

    pub fn into_wire(self) -> Wire {
        self.commands.into_inner()
    }

    pub async fn next_command(&mut self) -> io::Result<Option<Command>> {
        let since = Instant::now();
        let command = self.commands.try_next().await;
        self.pace.rested(since.elapsed());
        command
    }

    /// How many more article requests have been read.
    pub fn waiting(&self) -> u64 {
        self.commands.read_buffer().iter().filter(|&&byte| byte == b'>').count() as u64
    }

    pub async fn deliver(&mut self, transfer: &mut Transfer<'_>, effect: &Effect) -> io::Result<()> {
        self.rest(effect.delay).await?;
        let (size, own) =
            (transfer.size(), self.mock.provider.connection_bandwidth.into_iter().chain(effect.speed).min());
        match effect.acting.as_deref().and_then(|rule| Some((rule.action?, rule))) {
            Some((Action::Skip, _)) => return Ok(()),
            Some((action @ (Action::Drop | Action::Stall | Action::Garble), rule)) => {
                self.send(transfer, rule.offset(size), own).await?;
                match (action, rule.pause) {
                    (Action::Garble, _) => bare(self.wire()).write_all(GARBAGE).await?,
                    (Action::Stall, Some(pause)) => self.rest(pause.0).await?,
                    (Action::Stall, None) => {
                        tokio::io::copy(bare(self.wire()), &mut tokio::io::sink()).await?;
                        return hang_up();
                    }
                    _ => return hang_up(),
                }
            }
            _ => {}
        }
        self.send(transfer, size, own).await
    }

    /// Closing with requests unread would be a reset, which also takes back earlier replies that are
    /// still on their way. The client would be blamed for fetching those twice.
    pub async fn close(&mut self) -> io::Result<()> {
        let socket = bare(self.wire());
        socket.shutdown().await?;
        timeout(CLOSING_TIME, tokio::io::copy(socket, &mut tokio::io::sink())).await?.map(drop)
    }

    /// A client that gives up during a long rest must not go on counting as connected.
    async fn rest(&mut self, time: Duration) -> io::Result<()> {
        if time.is_zero() {
            return Ok(());
        }
        let until = Instant::now() + time;
        while until.saturating_duration_since(Instant::now()) > LIFE_CHECK {
            self.mock.timer.sleep_until(Instant::now() + LIFE_CHECK).await;
            let state = bare(self.wire()).writer().as_ref().ready(Interest::READABLE).now_or_never();
            if state.transpose()?.is_some_and(|state| state.is_read_closed()) {
                return hang_up();
            }
        }
        self.mock.timer.sleep_until(until).await;
        self.pace.rested(time);
        Ok(())
    }

    async fn send(&mut self, transfer: &mut Transfer<'_>, goal: u64, own: Option<Speed>) -> io::Result<()> {
        let Mock { provider, line, timer, .. } = self.mock;
        let Some(slice) = Pace::slice(provider.bandwidth, own) else {
            return transfer.advance(self.wire(), goal).await;
        };
        while transfer.sent() < goal {
            let bytes = slice.min(goal - transfer.sent());
            let start = self.pace.start(Instant::now(), bytes, provider.bandwidth, own);
            timer.sleep_until(start).await;
            if let Some(line) = line {
                let through = line.lock().expect("booking does not panic").book(start, bytes);
                self.pace.booked(through);
                timer.sleep_until(through).await;
            }
            transfer.advance(self.wire(), transfer.sent() + bytes).await?;
        }
        Ok(())
    }
}
