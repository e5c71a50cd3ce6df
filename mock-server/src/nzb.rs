//! The NZB that lists a post's articles.

use std::io::{self, Write};

use quick_xml::escape::escape;

use crate::article::{Frame, write_body};
use crate::pool::Pool;
use crate::post::{GROUP, POSTED_AT_UNIX, POSTER, Post};

const PROLOGUE: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE nzb PUBLIC "-//newzBin//DTD NZB 1.1//EN" "http://www.newzbin.com/DTD/nzb/nzb-1.1.dtd">
<nzb xmlns="http://www.newzbin.com/DTD/2003/nzb">"#;

/// Returns the sum of the segments' sizes, which is what clients take for the job's size.
pub fn render_nzb(pool: &Pool, post: &Post, mut out: impl Write) -> io::Result<u64> {
    let (mut frame, mut total) = (Frame::default(), 0);
    writeln!(out, "{PROLOGUE}")?;
    if let Some(password) = &post.password {
        writeln!(out, r#"<head><meta type="password">{}</meta></head>"#, escape(password))?;
    }
    for file in &post.files {
        let (poster, subject) = (escape(POSTER), escape(file.subject(1)));
        writeln!(out, r#"<file poster="{poster}" date="{POSTED_AT_UNIX}" subject="{subject}">"#)?;
        writeln!(out, "<groups><group>{GROUP}</group></groups>\n<segments>")?;
        for part in 1..=file.parts() {
            frame.clear();
            write_body(pool, file, part, &mut frame)?;
            let (bytes, id) = (frame.size(), file.message_id(part));
            total += bytes;
            writeln!(out, r#"<segment bytes="{bytes}" number="{part}">{id}</segment>"#)?;
        }
        writeln!(out, "</segments>\n</file>")?;
    }
    writeln!(out, "</nzb>")?;
    out.flush()?;
    Ok(total)
}
