//! What is going on, on standard error: live lines on a terminal, and plain ones anywhere else.

use std::borrow::Cow;
use std::io::Write;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use nntp_mock::size;

/// Drawing takes CPU from the client, so it is done sparingly.
const REDRAWS_PER_SECOND: u8 = 4;
const PLAIN_INTERVAL: Duration = Duration::from_secs(5);
/// After this long without a byte, as in a repair, the earlier rate says nothing about the time left.
const STANDSTILL: Duration = Duration::from_secs(2);

static SCREEN: LazyLock<MultiProgress> =
    LazyLock::new(|| MultiProgress::with_draw_target(ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND)));

/// A closed pipe must not end a run, which has containers to remove.
pub fn say(line: impl AsRef<str>) {
    SCREEN.suspend(|| drop(writeln!(std::io::stderr(), "{}", line.as_ref())));
}

fn live_line(template: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are fixed").progress_chars("=> ");
    SCREEN.add(ProgressBar::new(length).with_style(style).with_finish(indicatif::ProgressFinish::AndClear))
}

/// Slow work of unknown length.
pub struct Task {
    title: String,
    line: ProgressBar,
}

impl Task {
    pub fn start(title: String) -> Self {
        say(&title);
        let line = live_line("{spinner} {elapsed} {prefix}: {wide_msg}", 0).with_prefix(title.clone());
        line.enable_steady_tick(Duration::from_millis(250));
        Self { title, line }
    }

    pub fn step(&self, step: impl Into<Cow<'static, str>>) {
        self.line.set_message(step);
        if SCREEN.is_hidden() {
            say(format!("{}: {}", self.title, self.line.message()));
        }
    }

    /// Too small a step for a line of its own.
    pub fn detail(&self, detail: String) {
        self.line.set_message(detail);
    }
}

/// The bytes that the mock has served in a leg.
pub struct Transfer {
    line: ProgressBar,
    moved_at: Instant,
    next_plain_line: Instant,
}

impl Transfer {
    pub fn start(total_bytes: u64) -> Self {
        let (line, now) = (live_line("    [{bar:30}] {percent:>3}% {wide_msg}", total_bytes), Instant::now());
        Self { line, moved_at: now, next_plain_line: now + PLAIN_INTERVAL }
    }

    pub fn update(&mut self, served_bytes: u64, state: Option<String>) {
        let line = &self.line;
        if served_bytes != line.position() {
            self.moved_at = Instant::now();
        }
        line.set_position(served_bytes);
        let pace = (self.moved_at.elapsed() < STANDSTILL)
            .then(|| format!("{}/s, {:#} left ", size::display(line.per_sec() as u64), HumanDuration(line.eta())));
        line.set_message(pace.unwrap_or_default() + &state.unwrap_or_default());
        if SCREEN.is_hidden() && Instant::now() >= self.next_plain_line {
            self.next_plain_line += PLAIN_INTERVAL;
            let percent = (100 * served_bytes / line.length().unwrap_or(0).max(1)).min(100);
            say(format!("    {percent}% {}", line.message()).trim_end());
        }
    }
}

/// A client's text, made safe for a terminal and bounded.
pub fn printable(text: &str) -> String {
    let plain = console::strip_ansi_codes(text);
    plain.trim_end().chars().take(2000).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_that_stands_still_has_no_time_left() {
        let mut transfer = Transfer::start(1000);
        transfer.update(830, None);
        assert!(transfer.line.message().contains(" left"));
        transfer.moved_at -= STANDSTILL;
        transfer.update(830, Some("Repairing".to_owned()));
        assert_eq!(transfer.line.message(), "Repairing");
    }
}
