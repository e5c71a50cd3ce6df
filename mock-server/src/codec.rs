//! Splits a client's bytes into commands.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::Decoder;

use crate::command::Command;

/// RFC 3977, section 3.1: the CRLF included.
const MAX_LINE: usize = 512;

#[derive(Default)]
pub struct CommandCodec {
    /// The start of the current line was thrown away for its length.
    overlong: bool,
}

impl Decoder for CommandCodec {
    type Item = Command;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Command>> {
        let Some(end) = buffer.iter().position(|&byte| byte == b'\n') else {
            if buffer.len() > MAX_LINE {
                self.overlong = true;
                buffer.clear();
            }
            return Ok(None);
        };
        let line = buffer.split_to(end + 1);
        if std::mem::take(&mut self.overlong) || line.len() > MAX_LINE {
            return Ok(Some(Command::Malformed));
        }
        Ok(Some(Command::parse(&String::from_utf8_lossy(&line))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::{Section, Selector};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn decode_in_chunks(bytes: &[u8], chunk: usize) -> Vec<Command> {
        let (mut codec, mut buffer, mut commands) = (CommandCodec::default(), BytesMut::new(), vec![]);
        for piece in bytes.chunks(chunk) {
            buffer.extend_from_slice(piece);
            commands.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
            assert!(buffer.len() <= MAX_LINE);
        }
        commands
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bytes_give_one_command_per_line_however_they_arrive(
            lines in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..1500), 1..5),
            chunk in 1..700usize,
        ) {
            let bytes: Vec<u8> = lines.iter().flat_map(|line| line.iter().chain(b"\r\n")).copied().collect();
            let commands = decode_in_chunks(&bytes, chunk);
            prop_assert_eq!(commands.len(), bytes.iter().filter(|&&byte| byte == b'\n').count());
            prop_assert_eq!(commands, decode_in_chunks(&bytes, bytes.len()));
        }

        #[test]
        fn case_and_spacing_do_not_matter(keyword in "[bB][oO][dD][yY][ \t]{1,3}", id in "[!-=?-~]{1,248}", end in " {0,2}\r?\n") {
            let commands = decode_in_chunks(format!("{keyword}<{id}>{end}").as_bytes(), 7);
            prop_assert_eq!(commands, [Command::Fetch(Section::Body, Selector::Id(id))]);
        }
    }
}
