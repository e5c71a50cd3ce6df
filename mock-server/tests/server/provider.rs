//! TLS, distance and limits. Times are checked from below only, which no busy machine can upset;
//! the benchmarks measure how close they come.

use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nntp_mock::{Profile, TestServer};

use crate::client::{Client, file, start, wait_for};

/// Nothing if the handshake failed.
fn openssl(server: &TestServer, trust: &[&str], input: &str) -> Option<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in server.certificates.trust_files() {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let mut child = Command::new("openssl")
        .args(["s_client", "-quiet", "-verify_return_error", "-x509_strict", "-verify_hostname", "mock", "-connect"])
        .arg(server.address.to_string())
        .args(trust)
        .current_dir(folder.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    drop(child.stdin.take().unwrap().write_all(input.as_bytes()));
    let output = child.wait_with_output().unwrap();
    (!output.stdout.is_empty()).then_some(output.stdout)
}

#[test]
#[ignore = "needs openssl"]
fn openssl_verifies_the_chain_and_gets_the_same_bytes() {
    let files = [file(2_000_000, 768_000)];
    let script =
        format!("AUTHINFO USER bench\r\nAUTHINFO PASS bench\r\nARTICLE <{}>\r\nQUIT\r\n", files[0].message_id(2));
    let (plain, mut expected) = (start(&files, ""), Vec::new());
    let mut client = Client::connect(plain.address);
    client.send(script.trim_end());
    client.0.read_to_end(&mut expected).unwrap();

    let server = start(&files, "tls = true\nround_trip = '5ms'\nbandwidth = '1 Gbit/s'");
    for trust in [&["-CAfile", "ca.pem"][..], &["-CApath", "."], &["-CAfile", "ca.pem", "-tls1_2"]] {
        assert!(openssl(&server, trust, &script).unwrap() == expected, "{trust:?}");
    }
    let seen = server.timeline().tls;
    assert!(seen[0].starts_with("TLSv1_3 TLS13_") && seen[1].starts_with("TLSv1_2 TLS_ECDHE"), "{seen:?}");
    assert_eq!(openssl(&server, &[], &script), None);

    let faulty =
        |rule: &str| openssl(&start(&files, &format!("tls = true\nfaults = [{rule}]")), &["-CApath", "."], &script);
    assert_eq!(
        [faulty("{ on = 'connect', do = 'wrong-name' }"), faulty("{ on = 'connect', do = 'garble' }")],
        [None, None]
    );
    let cut = faulty("{ do = 'garble', at = '50%' }").unwrap();
    assert!(cut.len() < expected.len() * 6 / 10 && expected.starts_with(&cut));
}

#[test]
fn the_handshake_and_each_command_pay_the_distance_and_pipelined_ones_overlap() {
    const TRIP: Duration = Duration::from_millis(100);
    let (server, started) = (start(&[file(1, 1)], "round_trip = '100ms'"), Instant::now());
    let mut client = Client::logged_in(server.address);
    assert!(started.elapsed() >= 4 * TRIP);

    // One after the other, these would outlast the client's time-out of a minute.
    let asked = Instant::now();
    (0..1000).for_each(|_| client.send("DATE"));
    assert!(client.status().starts_with("111") && asked.elapsed() >= TRIP);
    (1..1000).for_each(|_| assert!(client.status().starts_with("111") && asked.elapsed() < 600 * TRIP));
}

#[test]
fn the_line_is_shared_and_each_connection_has_its_own_cap() {
    let file = file(500_000, 100_000);
    for profile in ["bandwidth = '16 Mbit/s'", "bandwidth = '1 GB/s'\nconnection_bandwidth = '1 MB/s'"] {
        let server = start(std::slice::from_ref(&file), profile);
        let (expected, started) = (server.payload(&file).unwrap(), Instant::now());
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| assert!(Client::logged_in(server.address).download(&file) == expected));
            }
        });
        assert!(started.elapsed() >= Duration::from_millis(500), "{profile}");
    }
}

#[test]
fn the_connection_limit_holds_until_a_slot_is_free() {
    let is_let_in = |server: &TestServer| {
        let mut client = Client::anonymous(server.address);
        client.expect(&[("AUTHINFO USER bench", "381 ")]);
        client.send("AUTHINFO PASS bench");
        client.status().starts_with("281 ")
    };
    let server = start(&[file(1, 1)], "connection_limit = 2");
    let (first, _second) = (Client::logged_in(server.address), Client::logged_in(server.address));
    assert!(!is_let_in(&server) && server.timeline().refused_connections == 1);
    Client::logged_in(server.backup_address);
    drop(first);
    wait_for("a free slot", || is_let_in(&server));

    let server = start(&[file(1, 1)], "connection_limit = 1\nconnection_linger = '1h'");
    Client::logged_in(server.address).expect(&[("QUIT", "205 ")]);
    assert!((0..20).all(|_| !is_let_in(&server)));
}

#[test]
fn the_bundled_profiles_load() {
    let far = Profile::bundled().unwrap().into_iter().find(|profile| profile.name == "far").unwrap().provider;
    assert_eq!((far.tls, far.round_trip.0.as_millis(), far.line_rate(8, 1)), (true, 120, Some(125_000_000)));
    assert_eq!(Profile::find("limited").unwrap().provider.line_rate(8, 1), Some(75_000_000));
}
