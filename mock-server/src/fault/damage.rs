//! Changes an article's bytes. This copies them, which only a faulty reply has to.

use super::{Action, Rule};
use crate::article::Frame;

const TERMINATOR: &[u8] = b"\r\n.\r\n";

pub fn damage(rule: &Rule, frame: &mut Frame, store: &[u8]) {
    let (lines_start, stored) = (frame.before.len(), &store[frame.stored.start as usize..frame.stored.end as usize]);
    let mut bytes = [&frame.before[..], stored, &frame.after[..]].concat();
    match rule.action {
        Some(Action::Corrupt) => {
            // A letter that stays a letter needs no escape. With none, the CRC's last digit changes.
            let letter = stored.iter().rposition(|byte| (b'A'..=b'Y').contains(byte));
            let digit = bytes.len() - TERMINATOR.len() - 1;
            match letter {
                Some(letter) => bytes[lines_start + letter] += 1,
                None => bytes[digit] = if bytes[digit] == b'0' { b'1' } else { b'0' },
            }
        }
        Some(Action::Truncate) => {
            let limit = (rule.offset(frame.size()) as usize).min(bytes.len() - TERMINATOR.len() - 1);
            let is_line_end = |byte: &u8| *byte == b'\r';
            bytes.truncate(
                bytes[..limit].iter().rposition(is_line_end).or(bytes.iter().position(is_line_end)).unwrap_or(0),
            );
            bytes.extend(TERMINATOR);
        }
        Some(Action::BadTerminator) => {
            bytes.truncate(bytes.len() - TERMINATOR.len());
            bytes.extend(b"\n.\n");
        }
        _ => return,
    }
    *frame = Frame { before: bytes, ..Frame::default() };
}
