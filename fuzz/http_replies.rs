//! A reply ends at the same byte, with the same body, however it arrives.
#![no_main]

#[path = "../src/load/wire/reply.rs"]
mod reply;

const STARTS: [&[u8]; 3] = [b"", b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"];

/// Its status, whether the connection lives on, its body, and how much came after it.
fn read(wire: &[u8], piece: usize, answers_head: bool) -> Option<(u16, bool, Vec<u8>, usize)> {
    let (mut reply, mut body, mut pending) = (reply::Reply::new(answers_head), Vec::new(), Vec::new());
    for piece in wire.chunks(piece) {
        pending.extend_from_slice(piece);
        let used = reply.feed(&pending, |bytes| body.extend_from_slice(bytes)).ok()?;
        pending.drain(..used);
    }
    (reply.is_done() || reply.ends_at_close()).then_some((reply.status, reply.keep_alive, body, pending.len()))
}

libfuzzer_sys::fuzz_target!(|input: (u8, u8, bool, &[u8])| {
    let (start, piece, answers_head, rest) = input;
    let wire = [STARTS[usize::from(start) % STARTS.len()], rest].concat();
    assert_eq!(read(&wire, 1 + usize::from(piece), answers_head), read(&wire, usize::MAX, answers_head));
});
