//! Articles, commands and the timeline, with no profile.

use std::collections::HashSet;
use std::io::{Read, Write};

use nntp_mock::{Pool, Post, PostedFile, render_nzb, write_payload};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use sha2::{Digest, Sha256};

use crate::client::{Client, decode, fields, file, start, wait_for};

fn payload(pool: &Pool, file: &PostedFile) -> Vec<u8> {
    let mut bytes = Vec::new();
    write_payload(pool, file, &mut bytes).unwrap();
    bytes
}

#[test]
fn files_of_any_shape_decode_to_their_payload() {
    let mut runner = TestRunner::deterministic();
    let shapes = (1..3000u32).prop_flat_map(|article| (1..=u64::from(article) * 5, Just(article)));
    let random = (0..300).map(|_| shapes.new_tree(&mut runner).unwrap().current());
    let awkward = [1, 127, 128, 129, 767_999, 768_000, 768_001].map(|size| (size, 768_000));
    let files: Vec<_> =
        random.chain(awkward).chain([(70 << 20, 4 << 20)]).map(|(size, article)| file(size, article)).collect();

    let (pool, server) = (Pool::new().unwrap(), start(&files, ""));
    let mut client = Client::logged_in(server.address);
    for file in &files {
        let downloaded = client.download(file);
        assert_eq!(downloaded.len() as u64, file.size());
        assert!(downloaded == payload(&pool, file), "{file:?}");
    }
}

#[test]
fn payloads_are_fixed_by_the_seed_and_do_not_compress() {
    let pool = Pool::new().unwrap();
    let bytes = payload(&pool, &file(3 << 20, 768_000));
    let digest: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(digest, "99a3aece1156e73ca4031ee80f7649c754be15a094749d3816ba1472ccd992f6");
    assert!(bytes != payload(&pool, &PostedFile::new(2, "a b.bin", 3 << 20, 768_000).unwrap()));

    let mut compressor = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::best());
    compressor.write_all(&bytes).unwrap();
    assert!(compressor.finish().unwrap().len() >= bytes.len());
}

#[test]
fn no_two_articles_are_alike_even_where_the_pool_wraps() {
    let bytes = payload(&Pool::new().unwrap(), &file(130 << 20, 1 << 16));
    let starts: HashSet<_> = bytes.chunks(1 << 16).map(|article| &article[..16]).collect();
    assert_eq!(starts.len(), 130 << 4);
}

#[test]
fn the_last_article_of_a_terabyte_is_served() {
    let huge = file(1 << 40, 768_000);
    let server = start(std::slice::from_ref(&huge), "");
    let lines = Client::logged_in(server.address).body(&huge, huge.parts());
    assert_eq!(fields(&lines[1])["end"], (1u64 << 40).to_string());
    assert_eq!(decode(&lines[2..lines.len() - 1]).len() as u64, (1 << 40) % 768_000);
}

#[test]
fn logging_in_follows_rfc_4643() {
    let file = file(10, 10);
    let body = format!("BODY <{}>", file.message_id(1));
    let server = start(&[file], "");
    let mut client = Client::anonymous(server.address);
    client.expect(&[("CAPABILITIES", "101 ")]);
    assert_eq!(client.block(), [&b"VERSION 2"[..], b"READER", b"AUTHINFO USER"]);
    client.expect(&[
        (&body, "480 "),
        ("GROUP alt.binaries.nntp-bench", "480 "),
        ("AUTHINFO PASS bench", "482 "),
        ("AUTHINFO USER bench", "381 "),
        ("AUTHINFO PASS wrong", "481 "),
        ("AUTHINFO USER other", "381 "),
        ("AUTHINFO PASS bench", "481 "),
        (&body, "480 "),
        ("AUTHINFO USER", "501 "),
        ("AUTHINFO USER bench", "381 "),
        ("AUTHINFO PASS bench", "281 "),
        ("AUTHINFO USER bench", "502 "),
        ("capabilities", "101 "),
    ]);
    assert_eq!(client.block(), [&b"VERSION 2"[..], b"READER"]);
}

#[test]
fn each_command_gets_its_code() {
    let files = [file(25, 10), file(5, 10)];
    let (first, last, past) = (files[0].message_id(1), files[1].message_id(1), files[0].message_id(4));
    let server = start(&files, "");
    let mut client = Client::logged_in(server.address);
    client.expect(&[
        ("mode reader", "201 "),
        ("MODE STREAM", "501 "),
        ("date", "111 20"),
        ("DATE now", "501 "),
        ("POST", "500 "),
        ("", "500 "),
        (&"x".repeat(100_000), "501 "),
        ("BODY no-brackets", "501 "),
        ("BODY <a b>", "501 "),
        ("BODY <other@example.invalid>", "430 <other@example.invalid>"),
        (&format!("ARTICLE <{past}>"), &format!("430 <{past}>")),
        (&format!("stat <{first}>"), &format!("223 0 <{first}>")),
        ("STAT 1", "412 "),
        ("GROUP", "501 "),
        ("GROUP misc.test", "411 "),
        ("GROUP alt.binaries.nntp-bench", "211 4 1 4 alt.binaries.nntp-bench"),
        ("STAT", &format!("223 1 <{first}>")),
        ("STAT 4", &format!("223 4 <{last}>")),
        ("STAT 5", "423 "),
        ("STAT 0", "423 "),
        ("STAT", &format!("223 4 <{last}>")),
        ("help", "100 "),
    ]);
    assert!(!client.block().is_empty());

    client.expect(&[("HEAD 1", &format!("221 1 <{first}>"))]);
    let head = client.block();
    assert!(head.contains(&format!("Message-ID: <{first}>").into_bytes()));
    client.expect(&[("ARTICLE 1", &format!("220 1 <{first}>"))]);
    let article = client.block();
    assert_eq!(article, [head, vec![vec![]], client.body(&files[0], 1)].concat());

    client.expect(&[("quit", "205 ")]);
    assert_eq!(client.0.read(&mut [0]).unwrap(), 0);
}

#[test]
fn pipelined_requests_are_answered_in_order_and_recorded() {
    let file = file(3 * 768_000, 768_000);
    let server = start(std::slice::from_ref(&file), "");
    let (mock, address) = (&server.mock, server.address);
    let _idle = Client::logged_in(address);
    let mut client = Client::logged_in(address);
    let parts = [3, 1, 9, 1];
    client.send(&parts.map(|part| format!("BODY <{}>", file.message_id(part))).join("\r\n"));
    for part in parts {
        let status = client.status();
        assert!(status.contains(&format!("<{}>", file.message_id(part))));
        if status.starts_with("222") {
            assert_eq!(fields(&client.block()[0])["part"], part.to_string());
        }
    }
    wait_for("three articles", || mock.timeline().articles_sent == 3);

    let seen = mock.timeline();
    assert_eq!((seen.connections_opened, seen.peak_connections, seen.useful_connections), (2, 2, 1));
    assert_eq!((seen.pipelining_depth, seen.repeated_requests, seen.refused_requests), (4, 1, 1));
    assert!((3 * 768_000..3 * 800_000).contains(&seen.bytes_sent));
    assert!(seen.first_connect_s.unwrap() < seen.first_request_s.unwrap());
    assert!(seen.first_request_s < seen.last_byte_s);
    assert_eq!(seen.congestion_control.as_deref(), Some("reno"));
    assert_eq!(mock.file_timelines()[0].last_byte_s, seen.last_byte_s);
}

#[test]
fn a_client_that_hangs_up_in_a_reply_disturbs_nobody() {
    let file = file(40 << 20, 4 << 20);
    let server = start(std::slice::from_ref(&file), "");
    let (mock, address) = (&server.mock, server.address);
    let mut rude = Client::logged_in(address);
    (1..=10).for_each(|part| rude.send(&format!("BODY <{}>", file.message_id(part))));
    rude.status();
    drop(rude);
    wait_for("the broken reply", || mock.timeline().bytes_sent > 0);
    assert!(Client::logged_in(address).body(&file, 10).len() > 30_000);
    assert!(mock.timeline().articles_sent < 11);
}

#[test]
fn an_nzb_escapes_names_and_gives_true_sizes() {
    let file = PostedFile::new(1, "<a&b>.bin", 1500, 1000).unwrap();
    let mut nzb = Vec::new();
    render_nzb(
        &Pool::new().unwrap(),
        &Post { name: "job".into(), files: vec![file.clone()], password: None },
        &mut nzb,
    )
    .unwrap();
    let nzb = String::from_utf8(nzb).unwrap();
    assert!(nzb.contains("subject=\"&quot;&lt;a&amp;b&gt;.bin&quot; yEnc (1/2) 1500\""));

    let server = start(std::slice::from_ref(&file), "");
    let mut client = Client::logged_in(server.address);
    let lines = client.body(&file, 2);
    let bytes: usize = lines.iter().map(|line| line.len() + 2 + usize::from(line[0] == b'.')).sum();
    assert!(nzb.contains(&format!(r#"<segment bytes="{bytes}" number="2">{}<"#, file.message_id(2))));
}
