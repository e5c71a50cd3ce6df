//! Decodes one article's body as it comes off the wire.

use std::io::BufRead;

use anyhow::{Context, Result, bail, ensure};

#[derive(Default)]
pub struct Part {
    pub name: String,
    pub offset: u64,
    pub data: Vec<u8>,
}

impl Part {
    /// Reads through the line that ends the reply, and checks the size and the CRC.
    pub fn read(&mut self, wire: &mut impl BufRead) -> Result<()> {
        let (mut buffer, mut trailer) = (Vec::new(), None);
        self.data.clear();
        self.offset = 0;
        loop {
            buffer.clear();
            wire.read_until(b'\n', &mut buffer)?;
            let line = buffer.strip_suffix(b"\r\n").context("the connection closed within an article")?;
            match line {
                b"." => break,
                [b'=', b'y', ..] => {
                    let text = String::from_utf8_lossy(line);
                    match text.split(' ').next() {
                        Some("=ybegin") => self.name = text.split_once(" name=").context("no file name")?.1.to_owned(),
                        Some("=ypart") => self.offset = number(&text, "begin=", 10)?.saturating_sub(1),
                        Some("=yend") => trailer = Some(text.into_owned()),
                        _ => bail!("unknown yEnc line {text}"),
                    }
                }
                _ => decode_line(line.strip_prefix(b".").unwrap_or(line), &mut self.data),
            }
        }
        // One pass over the whole article vectorises, which a pass over each line would not.
        self.data.iter_mut().for_each(|byte| *byte = byte.wrapping_sub(42));

        let trailer = trailer.context("an article has no =yend line")?;
        ensure!(number(&trailer, "size=", 10)? == self.data.len() as u64, "an article has the wrong size");
        let crc = number(&trailer, "pcrc32=", 16).or_else(|_| number(&trailer, "crc32=", 16))?;
        ensure!(crc == u64::from(crc32fast::hash(&self.data)), "an article has the wrong CRC");
        Ok(())
    }
}

/// Undoes the escapes only.
fn decode_line(mut line: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'=', line) {
        out.extend_from_slice(&line[..at]);
        out.extend(line.get(at + 1).map(|byte| byte.wrapping_sub(64)));
        line = line.get(at + 2..).unwrap_or_default();
    }
    out.extend_from_slice(line);
}

fn number(line: &str, key: &str, radix: u32) -> Result<u64> {
    let digits = line.split(' ').find_map(|word| word.strip_prefix(key));
    Ok(u64::from_str_radix(digits.with_context(|| format!("no {key} in {line}"))?, radix)?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn article(data: &[u8], crc: u32) -> Vec<u8> {
        let mut wire = b"=ybegin part=2 line=16 size=9999 name=a b.bin\r\n=ypart begin=11 end=99\r\n".to_vec();
        for line in data.chunks(16) {
            if line[0].wrapping_add(42) == b'.' {
                wire.push(b'.');
            }
            for byte in line.iter().map(|byte| byte.wrapping_add(42)) {
                if b"\0\r\n=".contains(&byte) { wire.extend([b'=', byte + 64]) } else { wire.push(byte) }
            }
            wire.extend(b"\r\n");
        }
        wire.extend(format!("=yend size={} pcrc32={crc:08x}\r\n.\r\n", data.len()).bytes());
        wire
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn whole_articles_decode_and_broken_ones_do_not(data: Vec<u8>, cut: prop::sample::Index) {
            let (crc, mut part) = (crc32fast::hash(&data), Part::default());
            let wire = article(&data, crc);
            part.read(&mut &wire[..]).unwrap();
            prop_assert_eq!((part.name.as_str(), part.offset, &part.data), ("a b.bin", 10, &data));
            prop_assert!(part.read(&mut &wire[..cut.index(wire.len())]).is_err());
            prop_assert!(part.read(&mut &article(&data, !crc)[..]).is_err());
        }
    }
}
