//! One connection, from its first byte to its last.

mod sender;
mod visit;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use rustix::net::sockopt;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::either::Either;

use crate::article::{Frame, write_reply};
use crate::catalog::Place;
use crate::command::{Command, Section};
use crate::distance::Distance;
use crate::fault::{Action, Effect, Event, Role, damage};
use crate::server::Mock;
use crate::session::{GREETING, Reply, Session, no_such_article};
use crate::wire::{Socket, Transfer, Wire};
use sender::{Sender, hang_up};
use visit::Visit;

const TOO_MANY: &str = "502 Too many connections";
/// Each write to the socket has a fixed cost, and the default of 64 KiB makes many.
const TLS_BUFFER: usize = 256 << 10;

pub async fn attend(mock: Arc<Mock>, server: Role, socket: TcpStream) {
    let mut visit = Visit::begin(&mock, server);
    mock.recorder().timeline.congestion_control = sockopt::tcp_congestion(&socket).ok();
    let talk = async {
        // Boxed, as a handshake's state is large and an open connection should not carry it.
        let sender = Box::pin(open(&mock, &mut visit, socket)).await?;
        let session = Session::new(&mock.password);
        let mut conversation =
            Conversation { mock: &mock, visit: &mut visit, sender, session, frame: Frame::default() };
        let _: io::Result<()> = conversation.hold().await;
        conversation.sender.close().await
    };
    // Clients reset connections as a matter of course, so an error only ends this one.
    let _: io::Result<()> = talk.await;
    visit.end().await;
}

/// Takes as long as the TCP and TLS handshakes would from the provider's distance.
async fn open<'a>(mock: &'a Mock, visit: &mut Visit<'a>, socket: TcpStream) -> io::Result<Sender<'a>> {
    let (round_trip, jitter) = (mock.provider.round_trip.0, mock.provider.jitter.0);
    let distance = Distance { round_trip, jitter, key: mock.seed ^ visit.number.rotate_left(32) };
    let (connected, (reader, writer)) = (Instant::now() + distance.trip(0), socket.into_split());
    let socket: Socket = match round_trip.is_zero() {
        true => tokio::io::join(Box::pin(reader), writer),
        false => tokio::io::join(Box::pin(distance.hold(reader, connected, mock.timer.clone())), writer),
    };
    mock.timer.sleep_until(connected).await;

    let effect = visit.meet(Event::Connect, None);
    if effect.action() == Some(Action::Drop) {
        socket.writer().as_ref().set_zero_linger()?;
    }
    let mut sender = Sender::new(mock, Either::Left(socket));
    sender.deliver(&mut Transfer::new(&Frame::default(), &mock.pool.store), &effect).await?;

    let Some(acceptors) = &mock.tls else {
        mock.timer.sleep_until(connected + distance.trip(1)).await;
        // Or it would make up for the handshake's time with a burst.
        sender.restart_pace();
        return Ok(sender);
    };
    let acceptor = if effect.action() == Some(Action::WrongName) { &acceptors.misnamed } else { &acceptors.right };
    let Either::Left(socket) = sender.into_wire() else { unreachable!("it was made plain") };
    let tls = acceptor.accept_with(socket, |tls| tls.set_buffer_limit(Some(TLS_BUFFER))).await?;
    if let Some((version, suite)) = tls.get_ref().1.protocol_version().zip(tls.get_ref().1.negotiated_cipher_suite()) {
        let (agreed, seen) = (format!("{version:?} {:?}", suite.suite()), &mut mock.recorder().timeline.tls);
        if !seen.contains(&agreed) {
            seen.push(agreed);
        }
    }
    Ok(Sender::new(mock, Wire::Right(tls.into())))
}

struct Conversation<'a, 'v> {
    mock: &'a Mock,
    visit: &'v mut Visit<'a>,
    sender: Sender<'a>,
    session: Session<'a>,
    /// Kept for its buffers.
    frame: Frame,
}

impl Conversation<'_, '_> {
    async fn hold(&mut self) -> io::Result<()> {
        self.say(Some(Event::Greeting), GREETING).await?;
        while let Some(command) = self.next_command().await? {
            match self.session.respond(&self.mock.catalog, command) {
                Reply::Text(text) => self.say(None, &text).await?,
                Reply::LoggedIn(text) if self.visit.take_slot() => self.say(Some(Event::Login), text).await?,
                Reply::LoggedIn(_) => return self.part_with(None, TOO_MANY).await,
                Reply::Farewell(text) => return self.part_with(Some(Event::Quit), text).await,
                Reply::Refusal(text, lost) => {
                    self.visit.refused(lost);
                    self.say(Some(Event::Refusal), &text).await?;
                }
                Reply::Article { section, number, place } => self.fetch((section, number), place).await?,
            }
        }
        Ok(())
    }

    async fn next_command(&mut self) -> io::Result<Option<Command>> {
        while let Some(patience) = self.visit.patience() {
            if let Ok(command) = timeout(patience, self.sender.next_command()).await {
                return command;
            }
            let effect = Effect { delay: Default::default(), ..self.visit.meet(Event::Idle, None) };
            self.answer(Frame::default(), &effect, "").await?;
        }
        self.sender.next_command().await
    }

    async fn say(&mut self, event: Option<Event>, text: &str) -> io::Result<()> {
        let effect = event.map(|event| self.visit.meet(event, None)).unwrap_or_default();
        if event == Some(Event::Login) && effect.action() == Some(Action::Reply) {
            self.session.log_out();
        }
        self.answer(Frame::line(text), &effect, "").await
    }

    async fn part_with(&mut self, event: Option<Event>, text: &str) -> io::Result<()> {
        self.say(event, text).await?;
        self.sender.wire().shutdown().await
    }

    /// Sends a short reply, or the one that a fault puts in its place.
    async fn answer(&mut self, usual: Frame, effect: &Effect, id: &str) -> io::Result<()> {
        let other = effect.acting.as_ref().and_then(|rule| rule.reply.as_ref()).map(|text| text.replace("{id}", id));
        let frame = other.as_deref().map_or(usual, Frame::line);
        self.sender.deliver(&mut Transfer::new(&frame, &self.mock.pool.store), effect).await?;
        match other.as_ref().and_then(|text| text.get(..3)) {
            Some("400" | "502") => self.sender.wire().shutdown().await.and(hang_up()),
            Some("480") => {
                self.session.log_out();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    async fn fetch(&mut self, (section, number): (Section, u64), place: Place) -> io::Result<()> {
        if matches!(section, Section::Head | Section::Nothing) {
            let effect = self.visit.meet(Event::Stat, Some(place));
            return self.reply((section, number), place, &effect, &mut 0).await;
        }
        let ((request, effect), mut bytes) = (self.visit.ask(place, self.sender.waiting()), 0);
        if self.visit.requests == 1 {
            // Or timers that were late during the log-in would be made up for, above the line's rate.
            self.sender.restart_pace();
        }
        let outcome = self.reply((section, number), place, &effect, &mut bytes).await;
        let is_whole = bytes > 0 && bytes == self.frame.size();
        let is_sound = is_whole && matches!(effect.action(), None | Some(Action::Stall | Action::Drop));
        self.visit.answered(request, bytes, is_sound);
        outcome
    }

    /// `bytes` gets how much of the article went out, even if that ends in an error.
    async fn reply(&mut self, form: (Section, u64), place: Place, effect: &Effect, bytes: &mut u64) -> io::Result<()> {
        let (mock, part) = (self.mock, place.part);
        let file = &mock.catalog.files()[place.file];
        if let Some(action @ (Action::Missing | Action::Reply)) = effect.action() {
            if action == Action::Missing {
                mock.recorder().refused(mock.now());
            }
            let id = file.message_id(part);
            return self.answer(Frame::line(&no_such_article(&id)), effect, &id.to_string()).await;
        }
        let content = if effect.action() == Some(Action::WrongArticle) { part % file.parts() + 1 } else { part };
        let store = mock.store_of(file);
        self.frame.clear();
        write_reply(&mock.pool, form, file, (part, content), &mut self.frame)?;
        if let Some(rule) = &effect.acting {
            damage(rule, &mut self.frame, &store.bytes);
        }
        let mut transfer = Transfer::new(&self.frame, store);
        let outcome = self.sender.deliver(&mut transfer, effect).await;
        *bytes = transfer.sent();
        outcome
    }
}
