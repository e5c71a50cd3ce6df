//! An article's bytes: a first line derived from its id, a window of the pool, and a short tail.

use std::io::{self, Write};
use std::ops::Range;

use crate::noise;
use crate::pool::{Pool, Window};
use crate::post::{GROUP, POSTED_AT, POSTER, PostedFile};
use crate::yenc::{LINE_LENGTH, encode_line};

/// Bytes for the wire: `before`, a range of the pool's file, then `after`.
#[derive(Default)]
pub struct Frame {
    pub before: Vec<u8>,
    pub pooled: Range<u64>,
    pub after: Vec<u8>,
}

impl Frame {
    pub fn clear(&mut self) {
        self.before.clear();
        self.pooled = 0..0;
        self.after.clear();
    }

    pub fn size(&self) -> u64 {
        (self.before.len() + self.after.len()) as u64 + self.pooled.end - self.pooled.start
    }
}

pub fn write_headers(file: &PostedFile, part: u32, out: &mut Vec<u8>) -> io::Result<()> {
    write!(
        out,
        "Path: nntp-bench!not-for-mail\r\nFrom: {POSTER}\r\nNewsgroups: {GROUP}\r\n\
         Subject: {}\r\nDate: {POSTED_AT}\r\nMessage-ID: <{}>\r\n",
        file.subject(part),
        file.message_id(part),
    )
}

/// Adds the article's yEnc body to `frame`, without the line that ends a reply.
pub fn write_body(pool: &Pool, file: &PostedFile, part: u32, frame: &mut Frame) -> io::Result<()> {
    let bytes = file.bytes_of(part);
    write!(
        frame.before,
        "=ybegin part={part} total={} line={LINE_LENGTH} size={} name={}\r\n\
         =ypart begin={} end={}\r\n",
        file.parts(),
        file.size(),
        file.name(),
        bytes.start + 1,
        bytes.end,
    )?;
    let layout = Layout::new(pool, file, part, &mut frame.before);
    frame.pooled = layout.window.encoded();

    let mut crc = layout.window.extend_crc(crc32fast::hash(layout.stamp()));
    let tail = &mut [0; LINE_LENGTH][..layout.tail_size];
    Pool::read_decoded(layout.window.decoded().end, tail);
    crc.update(tail);
    let mut rest = &tail[..];
    while !rest.is_empty() {
        rest = &rest[encode_line(rest, &mut frame.after)..];
    }
    let (size, crc) = (bytes.end - bytes.start, crc.finalize());
    write!(frame.after, "=yend size={size} part={part} pcrc32={crc:08x}\r\n")
}

/// Writes what a correct client makes of the file's articles.
pub fn write_payload(pool: &Pool, file: &PostedFile, mut out: impl Write) -> io::Result<()> {
    let mut buffer = Vec::new();
    for part in 1..=file.parts() {
        let layout = Layout::new(pool, file, part, &mut Vec::new());
        let window = layout.window.decoded();
        buffer.resize((window.end - window.start) as usize + layout.tail_size, 0);
        Pool::read_decoded(window.start, &mut buffer);
        out.write_all(layout.stamp())?;
        out.write_all(&buffer)?;
    }
    Ok(())
}

struct Layout {
    /// Differs for every article, so that a misplaced one changes the file's hash.
    stamp: [u8; LINE_LENGTH],
    stamp_size: usize,
    window: Window,
    /// The bytes after the window that do not fill a line.
    tail_size: usize,
}

impl Layout {
    /// Encoding the first line, into `first_line`, is what tells how many bytes it holds.
    fn new(pool: &Pool, file: &PostedFile, part: u32, first_line: &mut Vec<u8>) -> Self {
        let bytes = file.bytes_of(part);
        let size = (bytes.end - bytes.start) as usize;
        let mut stamp = [0; LINE_LENGTH];
        noise::fill(file.key(), u64::from(part) * LINE_LENGTH as u64, &mut stamp);
        let stamp_size = encode_line(&stamp[..size.min(LINE_LENGTH)], first_line);

        let rest = size - stamp_size;
        let window = pool.window(file.key().wrapping_add(bytes.start), rest as u32);
        let tail_size = rest - (window.decoded().end - window.decoded().start) as usize;
        Self { stamp, stamp_size, window, tail_size }
    }

    fn stamp(&self) -> &[u8] {
        &self.stamp[..self.stamp_size]
    }
}
