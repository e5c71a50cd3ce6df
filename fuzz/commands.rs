//! Any bytes give one command for each line, however they arrive, in a buffer that stays small.
#![no_main]

#[path = "../mock-server/src/codec.rs"]
mod codec;
#[path = "../mock-server/src/command.rs"]
mod command;

use command::{Command, Selector};
use tokio_util::codec::Decoder;

fn decode(bytes: &[u8], piece: usize) -> Vec<Command> {
    let (mut codec, mut buffer, mut commands) = (codec::CommandCodec::default(), bytes::BytesMut::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        buffer.extend_from_slice(piece);
        commands.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
        assert!(buffer.len() <= 512);
    }
    commands
}

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (piece, bytes) = input;
    let commands = decode(bytes, 1 + usize::from(piece));
    assert_eq!(commands.len(), bytes.iter().filter(|&&byte| byte == b'\n').count());
    assert_eq!(commands, decode(bytes, usize::MAX));
    for command in commands {
        // A reply repeats the id.
        if let Command::Fetch(_, Selector::Id(id)) = command {
            assert!(id.len() <= 248 && id.bytes().all(|byte| byte.is_ascii_graphic()));
        }
    }
});
