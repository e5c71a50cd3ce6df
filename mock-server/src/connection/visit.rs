//! One connection as the recorder, the faults and the connection limit know it.

use std::time::Duration;

use tokio::sync::OwnedSemaphorePermit;

use crate::catalog::Place;
use crate::fault::{Action, Effect, Event, Occasion, Role};
use crate::recorder::{Recorder, Request};
use crate::server::Mock;

pub struct Visit<'a> {
    mock: &'a Mock,
    server: Role,
    /// Among all connections, from 1.
    pub number: u64,
    /// Its number among those that have got as far as each event.
    arrivals: Vec<(Event, u64)>,
    /// For articles.
    pub requests: u64,
    slot: Option<OwnedSemaphorePermit>,
}

impl<'a> Visit<'a> {
    pub fn begin(mock: &'a Mock, server: Role) -> Self {
        let number = mock.recorder().connected(mock.now());
        Self { mock, server, number, arrivals: Vec::new(), requests: 0, slot: None }
    }

    pub async fn end(self) {
        self.mock.recorder().disconnected(self.server == Role::Main && self.requests > 0);
        let linger = self.mock.provider.connection_linger.0;
        if self.slot.is_some() && !linger.is_zero() {
            tokio::time::sleep(linger).await;
        }
    }

    /// Whether the connection limit has room for it.
    pub fn take_slot(&mut self) -> bool {
        let Some(slots) = &self.mock.slots else { return true };
        self.slot = self.slot.take().or_else(|| slots[self.server as usize].clone().try_acquire_owned().ok());
        self.mock.recorder().timeline.refused_connections += u64::from(self.slot.is_none());
        self.slot.is_some()
    }

    pub fn meet(&mut self, event: Event, place: Option<Place>) -> Effect {
        let mut recorder = self.mock.recorder();
        let occasion = self.occasion(&mut recorder, event, place);
        if event == Event::Stat {
            let done = recorder.share_delivered();
            recorder.schedule.advance(self.mock.now(), done);
        }
        let effect = recorder.schedule.decide(occasion, self.mock.now());
        let is_entering = matches!(event, Event::Connect | Event::Greeting | Event::Login);
        let is_turned_away = effect.acting.as_ref().is_some_and(|rule| match rule.action {
            Some(Action::Reply) => rule.reply.as_ref().is_some_and(|reply| !reply.starts_with('2')),
            _ => rule.pause.is_none(),
        });
        recorder.timeline.refused_connections += u64::from(is_entering && is_turned_away);
        effect
    }

    pub fn patience(&mut self) -> Option<Duration> {
        self.mock.provider.faults.iter().find(|rule| rule.on == [Event::Idle])?;
        let mut recorder = self.mock.recorder();
        let occasion = self.occasion(&mut recorder, Event::Idle, None);
        recorder.schedule.patience(occasion, self.mock.now())
    }

    /// [`Self::answered`] must follow.
    pub fn ask(&mut self, place: Place, waiting: u64) -> (Request, Effect) {
        let (mock, mut recorder) = (self.mock, self.mock.recorder());
        self.requests += 1;
        let request = Request { server: self.server, place, asked_s: mock.now() };
        let occasion = self.occasion(&mut recorder, Event::Article, Some(place));
        recorder.asked(&mock.catalog, request, self.number, waiting);
        (request, recorder.schedule.decide(occasion, request.asked_s))
    }

    pub fn refused(&self, lost: Option<Place>) {
        let (mock, mut recorder) = (self.mock, self.mock.recorder());
        recorder.refused(mock.now());
        if let Some(place) = lost {
            recorder.count_attempt(self.server, mock.catalog.index(place));
        }
    }

    pub fn answered(&self, request: Request, bytes: u64, sound: bool) {
        let (mock, mut recorder) = (self.mock, self.mock.recorder());
        recorder.answered(&mock.catalog, request, mock.now(), bytes, sound);
        mock.delivered.notify_waiters();
        if recorder.has_sent_everything() {
            mock.sent_everything.notify_waiters();
        }
    }

    fn occasion(&mut self, recorder: &mut Recorder, event: Event, place: Option<Place>) -> Occasion {
        let Self { server, requests: request, .. } = *self;
        let known = self.arrivals.iter().find(|(other, _)| *other == event).map(|(_, number)| *number);
        let connection = known.unwrap_or_else(|| self.arrivals.push_mut((event, recorder.arrived(server, event))).1);
        let article = place.map(|place| self.mock.catalog.index(place));
        let attempt = article.map_or(0, |article| recorder.next_attempt(server, article));
        Occasion { event, server, connection, request, attempt, article }
    }
}
