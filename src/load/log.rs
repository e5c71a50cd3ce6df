//! A load command's log: lines on standard output, and events for Sentry if there is one.

use std::io::Write;

use super::Sentry;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Off,
    Error,
    #[value(alias = "warn")]
    Warning,
    Info,
    Debug,
}

pub struct Log {
    pub level: Level,
    pub sentry: Option<Sentry>,
}

impl Log {
    pub const SILENT: Self = Self { level: Level::Off, sentry: None };

    pub fn say(&self, level: Level, message: &str) {
        if level <= self.level {
            // A reader that has gone must not end the run.
            let name = level.to_string().to_uppercase();
            drop(writeln!(std::io::stdout(), "{:.3} {name} {message}", jiff::Timestamp::now()));
            self.sentry.iter().for_each(|sentry| sentry.send(level, message));
        }
    }

    /// Waits for Sentry to take what is left.
    pub async fn close(mut self) {
        if let Some(sentry) = self.sentry.take()
            && let Err(error) = sentry.close().await
        {
            self.say(Level::Warning, &format!("not every event reached Sentry: {error:#}"));
        }
    }
}
