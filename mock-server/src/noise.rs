//! Incompressible bytes that can be read from any offset.

use std::io::{self, Read};

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use sha2::{Digest, Sha256};

/// SplitMix64's state grows by this for each word, which is what allows seeking.
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// A seed of its own for each purpose that `text` names.
pub fn derive_seed(text: &str) -> u64 {
    u64::from_le_bytes(*Sha256::digest(text).first_chunk().expect("a digest has 32 bytes"))
}

/// Fills `out` with the stream that `key` names, starting at `offset`.
pub fn fill(key: u64, offset: u64, out: &mut [u8]) {
    let state = key.wrapping_add((offset / 8).wrapping_mul(STEP));
    let mut generator = SplitMix64::from_seed(state.to_le_bytes());
    let mut next_word = || generator.next_u64().to_le_bytes();

    let skip = (offset % 8) as usize;
    let (first, rest) = out.split_at_mut((8 - skip).min(out.len()));
    first.copy_from_slice(&next_word()[skip..skip + first.len()]);
    let (words, last) = rest.as_chunks_mut::<8>();
    words.fill_with(&mut next_word);
    last.copy_from_slice(&next_word()[..last.len()]);
}

/// The number, from 0 to under 1, at this place in the stream that `key` names.
pub fn fraction(key: u64, place: u64) -> f64 {
    let mut word = [0; 8];
    fill(key, place * 8, &mut word);
    (u64::from_le_bytes(word) >> 11) as f64 / (1u64 << 53) as f64
}

/// Bytes that never repeat, unlike the pool's, so PAR2 cannot find a lost block elsewhere in them.
pub struct Noise {
    key: u64,
    offset: u64,
}

impl Noise {
    /// It has no end.
    pub fn new(key: u64) -> Self {
        Self { key, offset: 0 }
    }
}

impl Read for Noise {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        fill(self.key, self.offset, out);
        self.offset += out.len() as u64;
        Ok(out.len())
    }
}
