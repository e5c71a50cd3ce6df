//! Each kind of fault, as a client sees it.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::{Duration, Instant};

use nntp_mock::{PostedFile, TestServer};

use crate::client::{Client, decode, fields, file, start, start_seeded, wait_for};

fn post() -> PostedFile {
    file(100_000, 5000)
}

fn faulty(rules: &str) -> TestServer {
    start(&[post()], &format!("faults = [{rules}]"))
}

/// All that comes back, after logging in, for one request and a QUIT.
fn reply(address: std::net::SocketAddr, part: u32) -> Vec<u8> {
    let (mut client, mut bytes) = (Client::logged_in(address), Vec::new());
    client.send(&format!("BODY <{}>\r\nQUIT", post().message_id(part)));
    client.0.read_to_end(&mut bytes).unwrap();
    bytes
}

#[test]
fn the_same_seed_gives_the_same_faults_in_any_order_of_requests() {
    let rules = "faults = [{ pick = '20%', do = 'missing' }, { pick = '20%', attempt = '1-2', do = 'corrupt' }, \
                 { pick = 3, attempt = 2, do = 'drop', at = '30%' }]";
    let replies = |seed, order: Vec<u32>| {
        let (server, mut seen) = (start_seeded(&[post()], rules, seed), BTreeMap::<_, Vec<_>>::new());
        order.into_iter().for_each(|part| seen.entry(part).or_default().push(reply(server.address, part)));
        assert_eq!(server.timeline().faults.iter().map(|fault| fault.hits).collect::<Vec<_>>(), [12, 8, 3]);
        seen
    };
    let (in_passes, backwards) =
        (|| (1..=20).cycle().take(60).collect(), (1..=20).rev().flat_map(|part| [part; 3]).collect());
    assert!(replies(1, in_passes()) == replies(1, backwards));
    assert!(replies(1, in_passes()) != replies(2, in_passes()));
}

#[test]
fn wrong_bytes_and_wrong_framing() {
    const GOODBYE: &[u8] = b"205 Goodbye\r\n";
    let sound = reply(faulty("").address, 2);
    let article = sound.strip_suffix(GOODBYE).unwrap();
    let with = |rule: &str| reply(faulty(rule).address, 2);

    assert_eq!(with("{ do = 'drop', at = 100 }"), &article[..100]);
    assert_eq!(with("{ do = 'drop', at = '100%' }"), article);
    assert_eq!(with("{ do = 'skip' }"), GOODBYE);
    assert_eq!(with("{ do = 'bad-terminator' }"), [&article[..article.len() - 5], b"\n.\n", GOODBYE].concat());
    assert_eq!(with("{ do = 'garble', at = -2 }").len(), sound.len() + 64);
    let short = with("{ do = 'truncate' }");
    let kept = short.strip_suffix(b".\r\n205 Goodbye\r\n").unwrap();
    assert!(article.starts_with(kept) && kept.ends_with(b"\r\n") && kept.len().abs_diff(article.len() / 2) < 140);

    for (action, part, has_its_crc) in [("corrupt", "2", false), ("wrong-article", "3", true)] {
        let server = faulty(&format!("{{ do = '{action}' }}"));
        let lines = Client::logged_in(server.address).body(&post(), 2);
        let (data, end) = (decode(&lines[2..lines.len() - 1]), fields(&lines[lines.len() - 1]));
        assert_eq!((end["part"].as_str(), data.len()), (part, 5000));
        assert_eq!(end["pcrc32"] == format!("{:08x}", crc32fast::hash(&data)), has_its_crc);
        assert!(data != server.payload(&post()).unwrap()[5000..10_000]);
        wait_for("the spoiled reply", || server.timeline().spoiled_bytes > 5000);
    }
}

#[test]
fn slow_replies_are_whole_and_late() {
    let sound = reply(faulty("").address, 2);
    for rule in ["{ delay = '200ms' }", "{ speed = '25 kB/s' }", "{ do = 'stall', at = -2, pause = '200ms' }"] {
        let (server, asked) = (faulty(rule), Instant::now());
        assert!(reply(server.address, 2) == sound && asked.elapsed() >= Duration::from_millis(200), "{rule}");
        assert_eq!((server.timeline().articles_sent, server.timeline().wasted_bytes()), (1, 0));
    }
}

#[test]
fn a_stall_with_no_pause_lasts_until_the_client_leaves() {
    let server = faulty("{ do = 'stall', at = 4 }");
    let (mut client, mut bytes) = (Client::logged_in(server.address), Vec::new());
    client.send(&format!("BODY <{}>\r\nDATE", post().message_id(1)));
    client.0.get_ref().shutdown(std::net::Shutdown::Write).unwrap();
    client.0.read_to_end(&mut bytes).unwrap();
    assert_eq!(bytes, b"222 ");
}

#[test]
fn connections_and_log_ins_are_refused() {
    let server = faulty(
        "{ on = 'connect', connection = 1, do = 'drop' }, { on = 'greeting', connection = 1, do = 'reply', reply = '400 Busy' }, \
         { on = 'login', connection = 1, do = 'reply', reply = '481 Too many addresses' }",
    );
    if let Ok(mut socket) = std::net::TcpStream::connect(server.address) {
        assert!(matches!(socket.read(&mut [0]), Ok(0) | Err(_)));
    }
    let mut second = Client::connect(server.address);
    assert_eq!((second.status(), second.0.read(&mut [0]).unwrap()), ("400 Busy".into(), 0));
    Client::anonymous(server.address).expect(&[
        ("AUTHINFO USER bench", "381 "),
        ("AUTHINFO PASS bench", "481 Too"),
        ("STAT 1", "480 "),
    ]);
    Client::logged_in(server.address);
    assert_eq!(server.timeline().refused_connections, 3);
}

#[test]
fn a_log_in_is_demanded_again_and_an_idle_connection_is_closed() {
    let (server, id) = (faulty("{ request = 2, do = 'reply', reply = '480 Log in for <{id}>' }"), post().message_id(1));
    let mut client = Client::logged_in(server.address);
    client.body(&post(), 1);
    let body = format!("BODY <{id}>");
    client.expect(&[(&body, &format!("480 Log in for <{id}>")), (&body, "480 Log in first")]);
    client.expect(&[("AUTHINFO USER bench", "381 "), ("AUTHINFO PASS bench", "281 "), (&body, "222 ")]);

    let server = faulty("{ on = 'idle', delay = '50ms', do = 'reply', reply = '400 Idle' }");
    let mut client = Client::anonymous(server.address);
    assert_eq!((client.status(), client.0.read(&mut [0]).unwrap()), ("400 Idle".into(), 0));
}

#[test]
fn the_backup_has_what_the_main_server_lacks_and_needless_use_is_counted() {
    let server = faulty("{ pick = 5, do = 'missing' }");
    let mut client = Client::logged_in(server.address);
    let is_missing = |part: &u32| {
        client.send(&format!("STAT <{}>", post().message_id(*part)));
        client.status().starts_with("430 <")
    };
    let (missing, present): (Vec<_>, Vec<_>) = (1..=20).partition(is_missing);
    assert!(missing.len() == 5 && reply(server.address, missing[0]).starts_with(b"430 <"));

    missing.iter().for_each(|&part| assert!(reply(server.backup_address, part).starts_with(b"222 ")));
    assert_eq!(server.timeline().needless_backup_bytes, 0);
    let size = reply(server.backup_address, present[0]).len() as u64 - 13;
    reply(server.address, present[0]);
    let seen = server.timeline();
    assert_eq!((seen.needless_backup_bytes, seen.repeated_bytes, seen.repeated_requests), (size, size, 0));
    assert!(seen.backup_bytes > 6 * 5000 && seen.useful_connections == 1);
}

#[test]
fn an_outage_begins_at_its_share_and_ends_by_itself() {
    let server = faulty("{ from = '10%', lasting = '2s', do = 'drop' }");
    let began = Instant::now();
    assert!((1..=2).all(|part| !reply(server.address, part).is_empty()));
    wait_for("the end of the outage", || !reply(server.address, 3).is_empty());
    let fault = server.timeline().faults.remove(0);
    assert!(began.elapsed() >= Duration::from_secs(2) && fault.hits > 0 && fault.recovery_s.is_some());
}

#[test]
fn a_rule_that_makes_no_sense_is_refused_with_the_cause() {
    for (text, cause) in [
        ("round_trip = 120", "with its unit"),
        ("bandwidth = '100 Mb/s'", "write bits as"),
        ("jitter = '1ms'", "more than `round_trip`"),
        ("faults = [{ pick = '1%' }]", "fault 1: it does nothing"),
        ("faults = [{ do = 'corupt' }]", "did you mean `corrupt`"),
        ("faults = [{ on = 'login', do = 'corrupt' }]", "cannot happen on `login`"),
        ("faults = [{ on = 'logn', do = 'drop' }]", "did you mean `login`"),
        ("faults = [{ reply = '400 x', delay = '1s' }]", "go together"),
        ("faults = [{ do = 'reply', reply = \"400\\r\\n200\" }]", "one line"),
        ("faults = [{ on = 'connect', pick = 2, do = 'drop' }]", "use `connection`"),
        ("faults = [{ pick = 0.5, do = 'drop' }]", "or write a percentage"),
        ("faults = [{ attempt = 0, do = 'drop' }]", "count from 1"),
        ("faults = [{ every = '1s', do = 'drop' }]", "shorter `lasting`"),
        ("faults = [{ on = 'idle', do = 'drop' }]", "time without a command"),
    ] {
        let file = nntp_mock::input::NamedFile::new("p", &format!("format_version = 1\n{text}"));
        let error = format!("{:#}", nntp_mock::Profile::parse(file).unwrap_err());
        assert!(error.contains(cause), "{text}: {error}");
    }
}
