//! Decides which faults strike. The choice of articles depends on the seed and their ids alone, so
//! every client meets the same faults in whatever order it asks. Time is an input.

use std::time::Duration;

use wildmatch::WildMatch;

use super::{Action, Event, Role, Rule};
use crate::catalog::Catalog;
use crate::noise;
use crate::timeline::FaultRecord;
use crate::values::{ShareOr, Span, Speed};

/// Enough to mark a chart.
const KEPT_TIMES: usize = 100;

#[derive(Clone, Copy)]
pub struct Occasion {
    pub event: Event,
    pub server: Role,
    /// These three count from 1.
    pub connection: u64,
    pub request: u64,
    pub attempt: u64,
    /// Its index in the catalog.
    pub article: Option<usize>,
}

/// Delays add up, the lowest speed holds, and the first rule with an action acts.
#[derive(Default)]
pub struct Effect {
    pub delay: Duration,
    pub speed: Option<Speed>,
    pub acting: Option<Box<Rule>>,
}

impl Effect {
    pub fn action(&self) -> Option<Action> {
        self.acting.as_ref()?.action
    }
}

pub struct Schedule(Vec<Armed>);

struct Armed {
    rule: Rule,
    key: u64,
    /// By index in the catalog. Nothing if it may strike any.
    articles: Option<Vec<bool>>,
    record: FaultRecord,
}

impl Schedule {
    pub fn new(rules: &[Rule], seed: u64, catalog: &Catalog) -> Self {
        let mut armed: Vec<Armed> = Vec::new();
        for (number, rule) in rules.iter().enumerate() {
            let key = noise::derive_seed(&format!("fault {number} of {seed}"));
            let is_selective = rule.is_about_articles()
                && (rule.pick.is_some() || rule.files.is_some() || rule.action == Some(Action::WrongArticle));
            // Rules pick different articles, or the first would hide the second.
            let rivals = armed.iter().filter(|other| other.rule.pick.is_some() && other.rule.server == rule.server);
            let taken: Vec<_> = rivals.flat_map(|other| other.articles.as_deref()).collect();
            let articles = is_selective.then(|| choose(rule, key, catalog, &taken));
            let record = FaultRecord { name: rule.title(), ..FaultRecord::default() };
            armed.push(Armed { rule: rule.clone(), key, articles, record });
        }
        Self(armed)
    }

    /// Opens the windows that are due. `done` is the share of the articles that has been delivered.
    pub fn advance(&mut self, now: f64, done: f64) {
        for Armed { rule, record, .. } in self.0.iter_mut().filter(|armed| armed.rule.has_window()) {
            let from_s = record.from_s.or(match rule.from {
                Some(ShareOr::Share(share)) => (done >= share.0).then_some(now),
                Some(ShareOr::Exactly(delay)) => Some(now + delay.0.as_secs_f64()),
                None => Some(now),
            });
            let lasting = rule.lasting.filter(|_| rule.every.is_none());
            record.until_s = from_s.zip(lasting).map(|(from_s, lasting)| from_s + lasting.0.as_secs_f64());
            record.from_s = from_s;
        }
    }

    /// Notes that a sound article, asked for at this time, went out.
    pub fn delivered(&mut self, server: Role, asked_s: f64) {
        for Armed { record, .. } in self.0.iter_mut().filter(|armed| armed.rule.server == server) {
            let since_s = record.until_s.map(|until_s| asked_s - until_s).filter(|&since_s| since_s >= 0.0);
            record.recovery_s = record.recovery_s.into_iter().chain(since_s).reduce(f64::min);
        }
    }

    pub fn decide(&mut self, occasion: Occasion, now: f64) -> Effect {
        let mut effect = Effect::default();
        for armed in &mut self.0 {
            if !armed.strikes(occasion, now) || (armed.rule.action.is_some() && effect.acting.is_some()) {
                continue;
            }
            let Armed { rule, record, .. } = armed;
            effect.delay += rule.delay.unwrap_or_default().0;
            effect.speed = effect.speed.into_iter().chain(rule.speed).min();
            if rule.action.is_some() {
                effect.acting = Some(Box::new(rule.clone()));
            }
            record.hits += 1;
            if record.hits_s.len() < KEPT_TIMES {
                record.hits_s.push(now);
            }
        }
        effect
    }

    /// How long this connection may be silent before a rule strikes it.
    pub fn patience(&self, occasion: Occasion, now: f64) -> Option<Duration> {
        self.0.iter().filter(|armed| armed.strikes(occasion, now)).filter_map(|armed| Some(armed.rule.delay?.0)).min()
    }

    /// Whether the main server would fail a client that asked it for this article now.
    pub fn main_lacks(&self, article: usize, now: f64) -> bool {
        let occasion = Occasion {
            event: Event::Article,
            server: Role::Main,
            connection: 0,
            request: 0,
            attempt: 0,
            article: Some(article),
        };
        let turns_all_away = |armed: &Armed| {
            armed.rule.pick.is_none()
                && [Event::Connect, Event::Greeting, Event::Login]
                    .iter()
                    .any(|&event| armed.strikes(Occasion { event, ..occasion }, now))
        };
        // A stall that ends still gives the article.
        let mut harmful = self.0.iter().filter(|armed| armed.rule.action.is_some() && armed.rule.pause.is_none());
        harmful.any(|armed| armed.strikes(occasion, now) || turns_all_away(armed))
    }

    pub fn records(&self) -> Vec<FaultRecord> {
        self.0.iter().map(|armed| armed.record.clone()).collect()
    }
}

impl Armed {
    fn strikes(&self, occasion: Occasion, now: f64) -> bool {
        let Self { rule, .. } = self;
        let within = |span: &Option<Span>, number| span.as_ref().is_none_or(|span| span.0.contains(&number));
        // What BODY can never find, STAT cannot either.
        let implied = occasion.event == Event::Stat && rule.action == Some(Action::Missing) && rule.attempt.is_none();
        (implied || rule.on.contains(&occasion.event))
            && rule.server == occasion.server
            && within(&rule.attempt, occasion.attempt)
            && within(&rule.connection, occasion.connection)
            && within(&rule.request, occasion.request)
            && self.is_open(now)
            && match (&self.articles, rule.pick) {
                (Some(articles), _) => occasion.article.is_some_and(|article| articles[article]),
                (None, Some(ShareOr::Share(share))) => noise::fraction(self.key, occasion.connection) < share.0,
                (None, _) => true,
            }
    }

    fn is_open(&self, now: f64) -> bool {
        let seconds = |time: Option<crate::values::Delay>| time.map_or(f64::INFINITY, |time| time.0.as_secs_f64());
        let is_inside =
            |from_s: f64| now >= from_s && (now - from_s) % seconds(self.rule.every) < seconds(self.rule.lasting);
        !self.rule.has_window() || self.record.from_s.is_some_and(is_inside)
    }
}

/// A share is rounded up, so that a fault fires even in a small job.
fn choose(rule: &Rule, key: u64, catalog: &Catalog, taken: &[&[bool]]) -> Vec<bool> {
    let pattern = WildMatch::new(rule.files.as_deref().unwrap_or("*"));
    let mut candidates: Vec<(f64, usize)> = (catalog.places())
        .filter(|place| pattern.matches(catalog.files()[place.file].name()))
        // A file of one article has no other to send.
        .filter(|place| rule.action != Some(Action::WrongArticle) || catalog.files()[place.file].parts() > 1)
        .map(|place| {
            (noise::fraction(key ^ catalog.files()[place.file].key(), place.part.into()), catalog.index(place))
        })
        .collect();
    if let Some(pick) = rule.pick {
        let count = match pick {
            ShareOr::Share(share) => (candidates.len() as f64 * share.0 - 1e-9).ceil() as usize,
            ShareOr::Exactly(count) => count.get() as usize,
        };
        let is_taken = |index: usize| taken.iter().any(|articles| articles[index]);
        candidates.sort_unstable_by(|a, b| is_taken(a.1).cmp(&is_taken(b.1)).then(a.0.total_cmp(&b.0)));
        candidates.truncate(count);
    }
    let mut chosen = vec![false; catalog.articles() as usize];
    candidates.into_iter().for_each(|(_, index)| chosen[index] = true);
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PostedFile;

    fn schedule(seed: u64, rules: &[&str]) -> Schedule {
        let files = ["a.bin", "a.par2"].map(|name| PostedFile::new(1, name, 100, 1).unwrap());
        let rules: Vec<Rule> = rules.iter().map(|rule| toml::from_str(rule).unwrap()).collect();
        Rule::check_all(&rules).unwrap();
        Schedule::new(&rules, seed, &Catalog::new(files.into()))
    }

    fn request(article: usize, attempt: u64) -> Occasion {
        Occasion {
            event: Event::Article,
            server: Role::Main,
            connection: 1,
            request: 1,
            attempt,
            article: Some(article),
        }
    }

    fn struck(schedule: &mut Schedule, attempt: u64, action: Action) -> Vec<usize> {
        (0..200).filter(|&article| schedule.decide(request(article, attempt), 0.0).action() == Some(action)).collect()
    }

    #[test]
    fn picks_are_exact_apart_and_set_by_the_seed() {
        let rules = ["pick = '7%'\nfiles = '*.bin'\nattempt = 1\ndo = 'corrupt'", "pick = 190\ndo = 'missing'"];
        let mut first = schedule(1, &rules);
        let corrupt = struck(&mut first, 1, Action::Corrupt);
        assert!(corrupt.len() == 7 && corrupt.iter().all(|&article| article < 100));
        assert_eq!(
            (struck(&mut first, 1, Action::Missing).len(), struck(&mut first, 2, Action::Corrupt).len()),
            (190, 0)
        );
        assert_ne!(corrupt, struck(&mut schedule(2, &rules), 1, Action::Corrupt));
        assert!(!first.main_lacks(corrupt[0], 0.0) && (0..200).filter(|&a| first.main_lacks(a, 0.0)).count() == 190);
    }

    #[test]
    fn a_window_opens_at_its_share_and_recovery_counts_from_its_end() {
        let mut outage = schedule(1, &["from = '50%'\nlasting = '10s'\ndo = 'drop'"]);
        outage.advance(1.0, 0.49);
        assert!(outage.decide(request(0, 1), 1.5).acting.is_none());
        outage.advance(2.0, 0.5);
        outage.advance(3.0, 0.6);
        assert_eq!(
            [2.0, 11.9, 12.0].map(|now| outage.decide(request(0, 1), now).acting.is_some()),
            [true, true, false]
        );
        [1.9, 15.0, 14.5, 16.0].into_iter().for_each(|asked_s| outage.delivered(Role::Main, asked_s));
        let record = &outage.records()[0];
        assert_eq!(
            (record.hits, record.from_s, record.until_s, record.recovery_s),
            (2, Some(2.0), Some(12.0), Some(2.5))
        );
    }

    #[test]
    fn a_periodic_window_repeats_and_delays_add_up() {
        let mut freezes = schedule(1, &["from = '1s'\nlasting = '1s'\nevery = '5s'\ndelay = '2s'", "delay = '1s'"]);
        freezes.advance(10.0, 0.0);
        let delays = [10.5, 11.5, 12.5, 16.5, 17.0].map(|now| freezes.decide(request(0, 1), now).delay.as_secs());
        assert_eq!(delays, [1, 3, 1, 3, 1]);
    }
}
