//! Keeps the timeline, and what has become of each article.

use std::collections::HashMap;

use crate::catalog::{Catalog, Place};
use crate::fault::{Event, Role, Schedule};
use crate::timeline::{FileTimeline, Timeline};

/// Some clients skip articles, so a pause this long also counts as idle.
const QUIET_S: f64 = 0.25;

pub struct Recorder {
    pub timeline: Timeline,
    pub files: Vec<FileTimeline>,
    pub schedule: Schedule,
    /// How many connections had been opened when the client was restarted.
    pub restart: Option<u64>,
    articles: Vec<Article>,
    /// Articles that no client can do without, and how many of them have been delivered, and answered at all.
    required: u64,
    delivered: u64,
    tried: u64,
    arrivals: HashMap<(Role, Event), u64>,
    open: u64,
    useful: u64,
    answering: u64,
    last_reply_s: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Article {
    /// By role.
    requests: [u8; 2],
    delivered: bool,
    failed: bool,
}

/// An article request that is being answered.
#[derive(Clone, Copy)]
pub struct Request {
    pub server: Role,
    pub place: Place,
    pub asked_s: f64,
}

impl Recorder {
    pub fn new(catalog: &Catalog, schedule: Schedule) -> Self {
        let required = catalog.files().iter().filter(|file| !file.optional);
        Self {
            timeline: Timeline::default(),
            files: vec![FileTimeline::default(); catalog.files().len()],
            schedule,
            restart: None,
            articles: vec![Article::default(); catalog.articles() as usize],
            required: required.map(|file| u64::from(file.parts()) - file.missing().len() as u64).sum(),
            delivered: 0,
            tried: 0,
            arrivals: HashMap::new(),
            open: 0,
            useful: 0,
            answering: 0,
            last_reply_s: None,
        }
    }

    /// Returns the connection's number, from 1.
    pub fn connected(&mut self, now: f64) -> u64 {
        self.open += 1;
        self.timeline.first_connect_s.get_or_insert(now);
        self.timeline.connections_opened += 1;
        self.timeline.peak_connections = self.timeline.peak_connections.max(self.open);
        self.timeline.connections_opened
    }

    pub fn disconnected(&mut self, was_useful: bool) {
        self.open -= 1;
        self.useful -= u64::from(was_useful);
    }

    /// Returns how many connections, with this one, have got as far as `event`.
    pub fn arrived(&mut self, server: Role, event: Event) -> u64 {
        if (server, event) == (Role::Main, Event::Article) {
            self.useful += 1;
            self.timeline.useful_connections = self.timeline.useful_connections.max(self.useful);
        }
        let count = self.arrivals.entry((server, event)).or_default();
        *count += 1;
        *count
    }

    pub fn refused(&mut self, now: f64) {
        self.timeline.first_request_s.get_or_insert(now);
        self.timeline.refused_requests += 1;
        self.last_reply_s = Some(now);
    }

    /// The number that the next request for this article will have.
    pub fn next_attempt(&self, server: Role, article: usize) -> u64 {
        u64::from(self.articles[article].requests[server as usize]) + 1
    }

    pub fn count_attempt(&mut self, server: Role, article: usize) {
        let requests = &mut self.articles[article].requests[server as usize];
        self.timeline.repeated_requests += u64::from(*requests > 0);
        *requests = requests.saturating_add(1);
    }

    pub fn asked(&mut self, catalog: &Catalog, request: Request, connection: u64, waiting: u64) {
        let Request { server, place, asked_s } = request;
        self.count_attempt(server, catalog.index(place));
        self.answering += 1;
        self.files[place.file].first_request_s.get_or_insert(asked_s);
        self.timeline.first_request_s.get_or_insert(asked_s);
        self.timeline.pipelining_depth = self.timeline.pipelining_depth.max(waiting + 1);
        if self.restart.is_some_and(|before| connection > before) {
            self.timeline.resumed_s.get_or_insert(asked_s);
        }
        self.schedule.advance(asked_s, self.share_delivered());
    }

    /// `sound` is false unless the whole article went out as it was posted.
    pub fn answered(&mut self, catalog: &Catalog, request: Request, now: f64, bytes: u64, sound: bool) {
        let (Request { server, place, asked_s }, timeline) = (request, &mut self.timeline);
        let (index, is_required) = (catalog.index(place), !catalog.files()[place.file].optional);
        let article = &mut self.articles[index];
        self.answering -= 1;
        self.tried += u64::from(is_required && !article.delivered && !article.failed);
        self.last_reply_s = Some(now);
        timeline.bytes_sent += bytes;
        if server == Role::Backup {
            let was_needed = !article.delivered && (article.failed || self.schedule.main_lacks(index, asked_s));
            timeline.backup_bytes += bytes;
            timeline.needless_backup_bytes += if was_needed { 0 } else { bytes };
        }
        if !sound {
            article.failed = true;
            return timeline.spoiled_bytes += bytes;
        }
        timeline.articles_sent += 1;
        match std::mem::replace(&mut article.delivered, true) {
            true => timeline.repeated_bytes += bytes,
            false => {
                self.delivered += u64::from(is_required);
                (timeline.last_byte_s, self.files[place.file].last_byte_s) = (Some(now), Some(now));
            }
        }
        self.schedule.delivered(server, asked_s);
        self.schedule.advance(now, self.share_delivered());
    }

    pub fn share_delivered(&self) -> f64 {
        self.delivered as f64 / self.required.max(1) as f64
    }

    /// What may still come is recovery data, and second tries.
    pub fn has_sent_everything(&self) -> bool {
        self.tried == self.required
    }

    pub fn is_idle(&self, now: f64) -> bool {
        let quiet = self.last_reply_s.is_some_and(|last| now - last > QUIET_S);
        self.has_sent_everything() || (self.answering == 0 && quiet)
    }
}
