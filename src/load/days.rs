//! The `days` parameter: from the start of one UTC day to the end of another.

use std::ops::Range;

use anyhow::{Context, Result};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

pub const DAY_MS: i64 = 86_400_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Days {
    /// Since 1970.
    pub first: i64,
    pub last: i64,
}

impl Days {
    pub fn parse(text: &str) -> Result<Self> {
        Self::parse_on(text, Timestamp::now().to_zoned_datetime(TimeZone::UTC).date()).with_context(|| {
            format!("days is {text:?}; write one date, two dates (\"2015-04-20,2015-04-26\") or two offsets from today (\"-7,3\"), earlier first")
        })
    }

    fn parse_on(text: &str, today: Date) -> Option<Self> {
        let day = |text: &str| {
            let date = match text.trim().parse::<i32>() {
                Ok(offset) => today.checked_add(Span::new().try_days(offset).ok()?).ok()?,
                Err(_) => Date::strptime("%Y-%m-%d", text.trim()).ok()?,
            };
            let since_1970 = date.duration_since(Date::constant(1970, 1, 1));
            (1971..9999).contains(&date.year()).then(|| since_1970.as_hours() / 24)
        };
        let (first, last) = text.split_once(',').unwrap_or((text, text));
        Some(Self { first: day(first)?, last: day(last)? }).filter(|days| days.first <= days.last)
    }

    pub fn milliseconds(self) -> Range<i64> {
        self.first * DAY_MS..(self.last + 1) * DAY_MS
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const TODAY: Date = Date::constant(2016, 2, 29);

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn dates_and_offsets_name_the_same_whole_utc_days(first in -5000..5000_i32, length in 0..400_i32) {
            let [from, to] = [first, first + length].map(|offset| TODAY + Span::new().days(offset));
            let days = Days::parse_on(&format!("{from}, {to}"), TODAY).unwrap();
            prop_assert_eq!(Some(days), Days::parse_on(&format!("{first},{}", first + length), TODAY));
            let text = |ms| Timestamp::from_millisecond(ms).unwrap().to_string();
            prop_assert_eq!(text(days.milliseconds().start), format!("{from}T00:00:00Z"));
            prop_assert_eq!(text(days.milliseconds().end - 1), format!("{to}T23:59:59.999Z"));
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "3,-7", "2015-02-30", "20150420", "01/02/2015", "1,2,3", "-7..3", "15-04-20"] {
            assert_eq!(Days::parse_on(text, TODAY), None, "{text}");
        }
    }
}
