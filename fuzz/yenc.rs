//! What the mock encodes, the built-in client decodes, and no other bytes make it panic.
#![no_main]

#[path = "../src/reference/yenc.rs"]
mod decoder;
#[path = "../mock-server/src/yenc.rs"]
mod encoder;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut part, mut wire) = (decoder::Part::default(), Vec::new());
    let _ = part.read(&mut &bytes[..]);

    encoder::encode_lines(bytes, &mut wire);
    assert!(wire.split(|&byte| byte == b'\n').all(|line| line.len() <= encoder::LINE_LENGTH + 3 && !line.contains(&0)));
    wire.extend(format!("=yend size={} crc32={:08x}\r\n.\r\n", bytes.len(), crc32fast::hash(bytes)).bytes());
    part.read(&mut &wire[..]).unwrap();
    assert_eq!(part.data, bytes);
});
