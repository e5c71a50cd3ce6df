//! An id has exactly one spelling.
#![no_main]

#[path = "../mock-server/src/message_id.rs"]
mod message_id;

use message_id::MessageId;

libfuzzer_sys::fuzz_target!(|input: (u64, u32, u8, u8, &str)| {
    let (key, part, at, cut, inserted) = input;
    let (id, mut text) = (MessageId { key, part }, MessageId { key, part }.to_string());
    assert_eq!(MessageId::parse(&text), Some(id));

    let at = usize::from(at) % text.len();
    text.replace_range(at..text.len().min(at + usize::from(cut)), inserted);
    assert_eq!(MessageId::parse(&text) == Some(id), text == id.to_string());
});
