//! Servers that do nothing but send, to stand for what the machine allows: `sendfile` from memory,
//! and rustls from one buffer. Each answers any line with an article's worth of bytes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use anyhow::Result;
use nntp_mock::DEFAULT_ARTICLE_SIZE;
use nntp_mock::tls::{CA_FILE, Certificates};
use rustix::fs::{MemfdFlags, memfd_create, sendfile};
use rustix::net::{SendFlags, send, sockopt};
use tokio_rustls::rustls::{ServerConnection, StreamOwned};

const ARTICLE: usize = DEFAULT_ARTICLE_SIZE as usize;
const POOL: usize = 64 << 20;
const HEAD: &[u8] = b"222 0 <x>\r\n";
const TAIL: &[u8] = b"\r\n.\r\n";

pub fn serve(with_tls: bool, address: &str) -> Result<()> {
    nntp_mock::system::allow_many_files()?;
    let (listener, certificates) = (TcpListener::bind(address)?, Certificates::new(&[])?);
    rustix::net::listen(&listener, 4096)?;
    sockopt::set_tcp_congestion(&listener, "reno")?;
    let (config, article) =
        (Arc::new(certificates.server_config(false)?), &[HEAD, &vec![b'x'; ARTICLE], TAIL].concat());
    let mut pool = File::from(memfd_create("pool", MemfdFlags::empty())?);
    pool.write_all(&vec![b'x'; POOL])?;
    if with_tls {
        std::fs::write(CA_FILE, &certificates.ca_pem)?;
    }
    println!("listening on {}", listener.local_addr()?);
    std::thread::scope(|scope| {
        for (number, socket) in listener.incoming().enumerate() {
            let (socket, config, pool) = (socket?, config.clone(), &pool);
            socket.set_nodelay(true)?;
            scope.spawn(move || match with_tls {
                true => converse(
                    StreamOwned::new(ServerConnection::new(config).map_err(io::Error::other)?, socket),
                    |tls, _| tls.write_all(article),
                ),
                false => converse(socket, |socket, count| {
                    send_from(pool, socket, (7 * number + count) * ARTICLE % (POOL - ARTICLE))
                }),
            });
        }
        Ok(())
    })
}

fn converse<S: Read + Write>(mut wire: S, mut article: impl FnMut(&mut S, usize) -> io::Result<()>) -> io::Result<()> {
    let mut line = [0; 512];
    wire.write_all(b"200 ready\r\n")?;
    for count in 0.. {
        match (wire.read(&mut line)?, line[0]) {
            (0, _) => break,
            (_, b'A') => wire.write_all(b"281 ok\r\n")?,
            _ => article(&mut wire, count)?,
        }
    }
    Ok(())
}

fn send_from(pool: &File, socket: &mut TcpStream, start: usize) -> io::Result<()> {
    let (mut offset, end) = (start as u64, (start + ARTICLE) as u64);
    send(&socket, HEAD, SendFlags::MORE | SendFlags::NOSIGNAL)?;
    while offset < end {
        let left = (end - offset) as usize;
        sendfile(&socket, pool, Some(&mut offset), left)?;
    }
    socket.write_all(TAIL)
}
