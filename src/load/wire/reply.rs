//! Finds the end of an HTTP/1.x reply, in whatever pieces it comes. It does no I/O.

use std::mem::MaybeUninit;

use httparse::{ParserConfig, Response, Status};

const MAX_HEADERS: usize = 256;

#[derive(Debug, PartialEq)]
pub struct Malformed(pub &'static str);

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Head,
    Sized(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    UntilClose,
    Done,
}

pub struct Reply {
    state: State,
    answers_head: bool,
    pub status: u16,
    pub keep_alive: bool,
}

impl Reply {
    pub fn new(answers_head: bool) -> Self {
        Self { state: State::Head, answers_head, status: 0, keep_alive: false }
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    pub fn ends_at_close(&self) -> bool {
        self.state == State::UntilClose
    }

    /// Returns how much of `input` it used. The rest must be given again, with more after it.
    pub fn feed(&mut self, input: &[u8], mut body: impl FnMut(&[u8])) -> Result<usize, Malformed> {
        let mut used = 0;
        while used < input.len() {
            let rest = &input[used..];
            let step = match self.state {
                State::Done => None,
                State::Head => self.read_head(rest)?,
                State::UntilClose => {
                    body(rest);
                    Some((rest.len(), State::UntilClose))
                }
                State::Sized(left) | State::Chunk(left) => {
                    let size = left.min(rest.len() as u64);
                    body(&rest[..size as usize]);
                    let next = match (self.state, left - size) {
                        (State::Sized(_), 0) => State::Done,
                        (State::Sized(_), left) => State::Sized(left),
                        (_, 0) => State::ChunkEnd,
                        (_, left) => State::Chunk(left),
                    };
                    Some((size as usize, next))
                }
                State::ChunkSize => {
                    match httparse::parse_chunk_size(rest).map_err(|_| Malformed("a chunk has no size"))? {
                        Status::Complete((size, 0)) => Some((size, State::Trailers)),
                        Status::Complete((size, chunk)) => Some((size, State::Chunk(chunk))),
                        Status::Partial => None,
                    }
                }
                State::ChunkEnd => match rest {
                    [b'\r', b'\n', ..] => Some((2, State::ChunkSize)),
                    [b'\r'] => None,
                    _ => return Err(Malformed("a chunk is longer than its size")),
                },
                State::Trailers => {
                    let end = memchr::memchr(b'\n', rest);
                    end.map(|end| {
                        (end + 1, if rest[..end].trim_ascii().is_empty() { State::Done } else { State::Trailers })
                    })
                }
            };
            let Some((size, next)) = step else { break };
            (used, self.state) = (used + size, next);
        }
        Ok(used)
    }

    fn read_head(&mut self, input: &[u8]) -> Result<Option<(usize, State)>, Malformed> {
        let (mut headers, mut head) = ([const { MaybeUninit::uninit() }; MAX_HEADERS], Response::new(&mut []));
        let parsed = ParserConfig::default().parse_response_with_uninit_headers(&mut head, input, &mut headers);
        let Status::Complete(size) = parsed.map_err(|_| Malformed("it is not HTTP/1"))? else { return Ok(None) };
        (self.status, self.keep_alive) = (head.code.unwrap_or(0), head.version == Some(1));

        let (mut length, mut chunked) = (None, None);
        for header in head.headers.iter() {
            let is = |name: &str| header.name.eq_ignore_ascii_case(name);
            let mut words = header.value.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
            if is("content-length") {
                let value = str::from_utf8(header.value).ok().and_then(|text| text.trim().parse::<u64>().ok());
                let value = value.filter(|&value| length.is_none_or(|earlier| earlier == value));
                length = Some(value.ok_or(Malformed("its Content-Length is not one number"))?);
            } else if is("transfer-encoding") {
                chunked = Some(words.next_back().is_some_and(|last| last.eq_ignore_ascii_case(b"chunked")));
            } else if is("connection") {
                let has = |wanted: &[u8]| words.clone().any(|word| word.eq_ignore_ascii_case(wanted));
                self.keep_alive = !has(b"close") && (self.keep_alive || has(b"keep-alive"));
            }
        }
        let next = match (self.status, chunked, length) {
            (101, ..) => return Err(Malformed("it switches to another protocol")),
            (100..=199, ..) => State::Head,
            (204 | 304, ..) | (_, None, Some(0)) => State::Done,
            _ if self.answers_head => State::Done,
            (_, Some(true), _) => State::ChunkSize,
            (_, None, Some(length)) => State::Sized(length),
            _ => State::UntilClose,
        };
        Ok(Some((size, next)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Returns the reply, its body, and what was left over.
    fn read(wire: &[u8], piece: usize, answers_head: bool) -> Result<(Reply, Vec<u8>, Vec<u8>), Malformed> {
        let (mut reply, mut body, mut pending) = (Reply::new(answers_head), Vec::new(), Vec::new());
        for piece in wire.chunks(piece) {
            pending.extend_from_slice(piece);
            let used = reply.feed(&pending, |bytes| body.extend_from_slice(bytes))?;
            pending.drain(..used);
        }
        Ok((reply, body, pending))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_reply_ends_where_it_should_however_it_is_cut(
            chunks in prop::collection::vec(prop::collection::vec(any::<u8>(), 1..40), 0..5),
            chunked: bool,
            interim: bool,
            piece in 1..200_usize,
        ) {
            let content = chunks.concat();
            let mut wire = if interim { b"HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n".to_vec() } else { Vec::new() };
            if chunked {
                wire.extend(b"HTTP/1.1 201 Created\r\nContent-Length: 999\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n");
                chunks.iter().for_each(|chunk| wire.extend([format!("{:X};a=b\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat()));
                wire.extend(b"0\r\nTrailer: x\r\n\r\n");
            } else {
                wire.extend([format!("HTTP/1.1 201 Created\r\ncontent-length: {}\r\n\r\n", content.len()).as_bytes(), &content].concat());
            }
            prop_assert!(!read(&wire[..wire.len() - 1], piece, false).unwrap().0.is_done());
            let (reply, body, rest) = read(&[&wire[..], b"next"].concat(), piece, false).unwrap();
            prop_assert_eq!((reply.is_done(), reply.status, reply.keep_alive, body, rest), (true, 201, true, content, b"next".to_vec()));
        }

        #[test]
        fn no_bytes_make_it_panic(chunked: bool, noise in prop::collection::vec(prop::sample::select(&b"0f9\r\n;: x"[..]), 0..60), piece in 1..9_usize) {
            let start: &[u8] = if chunked { b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" } else { b"HTTP/1.1 200 OK\r\nContent-Length:" };
            if let Ok((_, body, _)) = read(&[start, &noise].concat(), piece, false) {
                prop_assert!(body.len() <= noise.len());
            }
        }
    }

    #[test]
    fn some_replies_have_no_body_and_some_end_the_connection() {
        let shape = |head: &str, answers_head| {
            let reply = read(format!("{head}\r\n\r\n").as_bytes(), 99, answers_head).unwrap().0;
            (reply.is_done(), reply.ends_at_close(), reply.keep_alive)
        };
        assert_eq!(shape("HTTP/1.1 200 OK\r\nContent-Length: 5", true), (true, false, true));
        assert_eq!(shape("HTTP/1.1 304 Not Modified\r\nContent-Length: 5", false), (true, false, true));
        assert_eq!(shape("HTTP/1.1 204 No Content\r\nConnection: TE, Close", false), (true, false, false));
        assert_eq!(shape("HTTP/1.0 200 OK", false), (false, true, false));
        assert_eq!(shape("HTTP/1.0 200 OK\r\nContent-Length: 0\r\nConnection: keep-alive", false), (true, false, true));
        assert!(read(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", 99, false).is_err());
    }
}
