//! What clients that never read, never end a line or never stop asking cost the mock in memory.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use procfs::process::Process;

use crate::bench::{Bench, row};
use crate::mock::{ids_in, start};

const CONNECTIONS: usize = 5000;
const TURN: Duration = Duration::from_secs(3);
const KIB_PER_CONNECTION: f64 = 64.0;

pub fn measure(bench: &Bench) -> Result<()> {
    nntp_mock::system::allow_many_files()?;
    bench.write("distant.toml", "round_trip = '20ms'")?;
    for profile in ["local", "./distant.toml"] {
        let server = start(bench, &format!("--size 1GiB --profile {profile}"))?;
        let process = Process::new(server.child.id() as i32)?;
        let peak_kib = || process.status()?.vmhwm.context("it has no peak");
        let (idle_kib, id) = (peak_kib()?, ids_in(&bench.path("nzbs/raw-1.nzb"))?.remove(0));

        let floods = [format!("BODY <{id}>\r\n"), "DATE\r\n".to_owned(), "x".to_owned()]
            .map(|text| text.repeat(4096 / text.len()));
        let log_in = |_| {
            let mut socket = TcpStream::connect(("127.0.0.1", server.port))?;
            // Or the kernel's buffers for so many would take the machine's whole allowance.
            rustix::net::sockopt::set_socket_recv_buffer_size(&socket, 4096)?;
            rustix::net::sockopt::set_socket_send_buffer_size(&socket, 4096)?;
            socket.write_all(b"AUTHINFO USER bench\r\nAUTHINFO PASS bench\r\n")?;
            socket.set_nonblocking(true).map(|()| socket)
        };
        let mut crowd = (0..CONNECTIONS).map(log_in).collect::<std::io::Result<Vec<_>>>()?;
        let mut flood_for = |time: Duration| {
            let started = Instant::now();
            while started.elapsed() < time {
                crowd
                    .iter_mut()
                    .zip(floods.iter().cycle())
                    .for_each(|(socket, flood)| drop(socket.write(flood.as_bytes())));
            }
            peak_kib().map(|kib| (kib - idle_kib) as f64 / CONNECTIONS as f64)
        };
        let (first, later) = (flood_for(TURN)?, flood_for(3 * TURN)?);
        row(
            &format!("Mock's memory for each of {CONNECTIONS} flooding connections, {profile}"),
            format!("{first:.1} KiB after {TURN:?}, and {later:.1} after {:?}", 4 * TURN),
            "under 64 KiB",
            later < KIB_PER_CONNECTION,
        );
    }
    Ok(())
}
