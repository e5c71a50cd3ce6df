//! Clients that ask for too much. What they cost in memory is for the benchmark to say.

use std::io::Write;

use crate::client::{Client, file, start};

#[test]
fn thousands_of_idle_slow_and_endless_clients_do_not_keep_out_a_good_one() {
    let file = file(3 << 20, 768_000);
    let server = start(std::slice::from_ref(&file), "");
    let mut crowd: Vec<_> = (0..5000).map(|_| Client::logged_in(server.address)).collect();
    let (request, filler) = (format!("BODY <{}>\r\n", file.message_id(1)), [b'x'; 4096]);
    for (client, bytes) in crowd[..40].iter_mut().zip([request.as_bytes(), &filler].iter().cycle()) {
        // Until the server stops taking them, or has taken far more than any line may hold.
        let socket = client.0.get_mut();
        socket.set_nonblocking(true).unwrap();
        let _ = socket.write_all(&bytes.repeat((8 << 20) / bytes.len()));
        socket.set_nonblocking(false).unwrap();
    }

    assert_eq!(Client::logged_in(server.address).download(&file).len(), 3 << 20);
    crowd[1].expect(&[("", "501 "), ("DATE", "111 ")]);
    assert_eq!(crowd[4999].download(&file).len(), 3 << 20);
    assert_eq!(server.timeline().peak_connections, 5001);
}

#[test]
fn asking_again_for_a_lost_article_is_a_retry() {
    let mut file = file(10, 5);
    file.lose([2]);
    let server = start(std::slice::from_ref(&file), "");
    let [body, stat] = ["BODY", "STAT"].map(|command| format!("{command} <{}>", file.message_id(2)));
    let asked = [&stat, &body, &body, &body, "BODY <a@b>", "BODY <a@b>"];
    Client::logged_in(server.address).expect(&asked.map(|request| (request, "430 ")));
    assert_eq!((server.timeline().refused_requests, server.timeline().repeated_requests), (6, 2));
}
