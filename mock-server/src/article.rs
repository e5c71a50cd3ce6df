//! An article's bytes: a first line derived from its id, a window of the pool, and a short tail.

use std::io::{self, Write};
use std::ops::Range;

use crate::command::Section;
use crate::noise;
use crate::pool::{Pool, Window};
use crate::post::{GROUP, POSTED_AT, POSTER, PostedFile};
use crate::yenc::{LINE_LENGTH, encode_line, encode_lines};

/// Bytes for the wire: `before`, a range of the pool or of a spool, then `after`.
#[derive(Default)]
pub struct Frame {
    pub before: Vec<u8>,
    pub stored: Range<u64>,
    pub after: Vec<u8>,
}

impl Frame {
    pub fn line(text: &str) -> Self {
        Self { before: format!("{text}\r\n").into_bytes(), ..Self::default() }
    }

    pub fn clear(&mut self) {
        self.before.clear();
        self.stored = 0..0;
        self.after.clear();
    }

    pub fn size(&self) -> u64 {
        (self.before.len() + self.after.len()) as u64 + self.stored.end - self.stored.start
    }
}

/// The reply to a request for `part`. Its body is that of `content`, which only a fault makes another part.
pub fn write_reply(
    pool: &Pool,
    (section, number): (Section, u64),
    file: &PostedFile,
    (part, content): (u32, u32),
    frame: &mut Frame,
) -> io::Result<()> {
    let code = match section {
        Section::Whole => 220,
        Section::Head => 221,
        Section::Body => 222,
        Section::Nothing => 223,
    };
    write!(frame.before, "{code} {number} <{}>\r\n", file.message_id(part))?;
    match section {
        Section::Nothing => return Ok(()),
        Section::Head => write_headers(file, part, &mut frame.before)?,
        Section::Body => write_body(pool, file, content, frame)?,
        Section::Whole => {
            write_headers(file, part, &mut frame.before)?;
            frame.before.write_all(b"\r\n")?;
            write_body(pool, file, content, frame)?;
        }
    }
    frame.after.write_all(b".\r\n")
}

fn write_headers(file: &PostedFile, part: u32, out: &mut Vec<u8>) -> io::Result<()> {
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
    let crc = match file.spooled() {
        Some(spooled) => {
            let part = spooled.parts[part as usize - 1];
            frame.stored = part.start..part.end;
            part.crc
        }
        None => write_pooled_lines(pool, file, part, frame),
    };
    let size = bytes.end - bytes.start;
    write!(frame.after, "=yend size={size} part={part} pcrc32={crc:08x}\r\n")
}

/// Returns their CRC.
fn write_pooled_lines(pool: &Pool, file: &PostedFile, part: u32, frame: &mut Frame) -> u32 {
    let layout = Layout::new(pool, file, part, &mut frame.before);
    frame.stored = layout.window.encoded();
    let mut crc = layout.window.extend_crc(crc32fast::hash(layout.stamp()));
    let tail = &mut [0; LINE_LENGTH][..layout.tail_size];
    Pool::read_decoded(layout.window.decoded().end, tail);
    crc.update(tail);
    encode_lines(tail, &mut frame.after);
    crc.finalize()
}

/// Writes what a correct client makes of the articles of a file that is not spooled.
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
