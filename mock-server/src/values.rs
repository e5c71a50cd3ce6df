//! The kinds of value in a profile. Each is written as people say it, and stored the same way.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use toml::Value;

const LONGEST_DELAY: Duration = Duration::from_secs(24 * 3600);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default().trim()
}

/// A percentage, held as a fraction.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Share(pub f64);

impl TryFrom<Value> for Share {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        (text(&value).strip_suffix('%').and_then(|number| number.trim().parse().ok()))
            .filter(|percent| (0.0..=100.0).contains(percent))
            .map(|percent: f64| Self(percent / 100.0))
            .ok_or_else(|| format!("{value} is not a percentage: write one from \"0%\" to \"100%\""))
    }
}

impl From<Share> for String {
    fn from(Share(share): Share) -> Self {
        format!("{}%", (share * 1e12).round() / 1e10)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Delay(pub Duration);

impl TryFrom<Value> for Delay {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        (humantime::parse_duration(text(&value)).ok().filter(|time| *time <= LONGEST_DELAY).map(Self)).ok_or_else(
            || format!("{value} is not a time: write up to a day, with its unit, as in \"120ms\" or \"5s\""),
        )
    }
}

impl From<Delay> for String {
    fn from(Delay(time): Delay) -> Self {
        humantime::format_duration(time).to_string()
    }
}

/// In bytes per second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Speed(pub NonZeroU64);

impl TryFrom<Value> for Speed {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        // `Mb/s` and `mb/s` are written for bits and for bytes alike, so neither is taken.
        let units = [("bit/s", 8), ("Bit/s", 8), ("bps", 8), ("B/s", 1)];
        let speed = units.into_iter().find_map(|(unit, per_byte)| {
            let amount = crate::size::parse(&format!("{}B", text(&value).strip_suffix(unit)?)).ok()?;
            NonZeroU64::new(amount.get() / per_byte)
        });
        speed
            .map(Self)
            .ok_or_else(|| format!("{value} is not a speed: write bits as \"100 Mbit/s\", or bytes as \"12 MB/s\""))
    }
}

impl From<Speed> for String {
    fn from(Speed(bytes): Speed) -> Self {
        format!("{bytes} B/s")
    }
}

/// Ordinal numbers: `1`, `"2-4"`, or `"9-"` for the ninth and all after it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Span(pub RangeInclusive<u64>);

impl TryFrom<Value> for Span {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let written = value.as_integer().map_or_else(|| text(&value).to_owned(), |number| number.to_string());
        let (first, last) = written.split_once(['-', '–']).unwrap_or((&written, &written));
        let last = if last.is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
        match (first.trim().parse(), last) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self(first..=last)),
            _ => Err(format!("{value} is not a range: count from 1, and write 1, \"2-4\" or \"9-\"")),
        }
    }
}

impl From<Span> for String {
    fn from(Span(range): Span) -> Self {
        match range.into_inner() {
            (first, u64::MAX) => format!("{first}-"),
            (first, last) if first == last => first.to_string(),
            (first, last) => format!("{first}-{last}"),
        }
    }
}

/// A percentage of something, or else a value of its own.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
pub enum ShareOr<T> {
    Share(Share),
    Exactly(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ShareOr<T> {
    fn deserialize<D: serde::Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(source)?;
        let parsed = match text(&value).contains('%') {
            true => value.try_into().map(Self::Share),
            false => value.try_into().map(Self::Exactly),
        };
        parsed
            .map_err(|error| serde::de::Error::custom(format!("{}, or write a percentage", error.message().trim_end())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn again<T: Into<String> + TryFrom<Value, Error = String>>(value: T) -> T {
        T::try_from(Value::String(value.into())).unwrap()
    }

    #[test]
    fn bits_and_bytes_are_told_apart() {
        let speed = |text: &str| Speed::try_from(Value::from(text)).ok().map(|speed| speed.0.get());
        assert_eq!(["1 Gbit/s", "1000Mbps", " 125 MB/s", "1 GBit/s"].map(speed), [Some(125_000_000); 4]);
        assert_eq!(["100 Mb/s", "100 mb/s", "100 MB", "100", "1 bit/s", "-1 MB/s"].map(speed), [None; 6]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn what_is_stored_reads_back(bytes in 1..1u64 << 50, nanos in 0..1u64 << 46, first in 1..99u64, more in 0..3u64, permille in 0..=1000) {
            prop_assert_eq!(again(Speed(bytes.try_into().unwrap())).0.get(), bytes);
            prop_assert_eq!(again(Delay(Duration::from_nanos(nanos))).0.as_nanos(), nanos.into());
            for range in [first..=first + more, first..=u64::MAX] {
                prop_assert_eq!(again(Span(range.clone())).0, range);
            }
            prop_assert!((again(Share(f64::from(permille) / 1e3)).0 * 1e3 - f64::from(permille)).abs() < 1e-9);
        }

        #[test]
        fn no_text_makes_a_parser_panic(text in "[ 0-9.%–eE+-]{0,24}(|ms|s|GB/s|Ebit/s|é)") {
            let value = || Value::from(text.as_str());
            drop((Speed::try_from(value()), Delay::try_from(value()), Span::try_from(value()), Share::try_from(value())));
        }
    }
}
