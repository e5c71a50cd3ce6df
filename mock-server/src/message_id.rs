//! The name of an article: its file's key, and its number in that file.

use std::fmt;

const ID_SUFFIX: &str = "@nntp-bench.invalid";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MessageId {
    pub key: u64,
    pub part: u32,
}

impl MessageId {
    /// Ids are compared octet by octet, so only our own spelling of one is accepted.
    pub fn parse(text: &str) -> Option<Self> {
        let (key, part) = text.strip_suffix(ID_SUFFIX)?.split_once('.')?;
        let id = Self { key: u64::from_str_radix(key, 16).ok()?, part: part.parse().ok()? };
        (id.to_string() == text).then_some(id)
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}.{}{ID_SUFFIX}", self.key, self.part)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_id_has_exactly_one_spelling(key: u64, part: u32) {
            let id = MessageId { key, part };
            prop_assert_eq!(MessageId::parse(&id.to_string()), Some(id));
            prop_assert_eq!(MessageId::parse(&id.to_string().replacen('.', ".0", 1)), None);
            prop_assert_eq!(MessageId::parse(&format!("+{id}")), None);
        }
    }
}
