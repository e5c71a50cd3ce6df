//! How close delay and bandwidth come to their settings, by a reader that shares no code with the mock.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::sync::Barrier;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::bench::{Bench, Server, median, row};
use crate::mock;

const WARM_UP: Duration = Duration::from_secs(1);
const WINDOW: Duration = Duration::from_secs(5);
const PINGS: usize = 15;

type Wire = BufReader<TcpStream>;

fn exchange(wire: &mut Wire, line: &str) -> Result<Duration> {
    let asked = Instant::now();
    wire.get_mut().write_all(line.as_bytes())?;
    ensure!(wire.read_line(&mut String::new())? > 0, "the mock hung up");
    Ok(asked.elapsed())
}

/// Runs `work` on each connection at once, when all have logged in.
fn on_each<T: Send>(
    server: &Server,
    connections: usize,
    work: impl Fn(&mut Wire) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let all_in = Barrier::new(connections);
    let log_in = || {
        let mut wire = BufReader::with_capacity(256 << 10, TcpStream::connect(("127.0.0.1", server.port))?);
        wire.get_ref().set_nodelay(true)?;
        ["", "AUTHINFO USER bench\r\n", "AUTHINFO PASS bench\r\n"]
            .into_iter()
            .try_for_each(|line| exchange(&mut wire, line).map(drop))?;
        anyhow::Ok(wire)
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..connections).map(|_| scope.spawn(|| work(&mut (log_in(), all_in.wait()).0?))).collect();
        threads.into_iter().map(|thread| thread.join().expect("a reader does not panic")).collect()
    })
}

/// Bytes per second, with `depth` requests always outstanding. It counts between two arrivals, so
/// that bursts do not fall on one side of the window's edge by chance.
fn fetch(wire: &mut Wire, ids: &[String], depth: usize) -> Result<f64> {
    let (started, mut ids, mut counted) = (Instant::now(), ids.iter().cycle(), None);
    let mut ask =
        |wire: &mut Wire| wire.get_mut().write_all(format!("BODY <{}>\r\n", ids.next().expect("it cycles")).as_bytes());
    (0..depth).try_for_each(|_| ask(wire))?;
    let (mut line, mut bytes, mut articles) = (Vec::new(), 0, 0);
    loop {
        line.clear();
        bytes += wire.read_until(b'\n', &mut line)?;
        ensure!(!line.is_empty(), "the mock hung up");
        if line != b".\r\n" {
            continue;
        }
        ask(wire)?;
        articles += 1;
        match counted {
            _ if articles % depth > 0 => {}
            None if started.elapsed() > WARM_UP => counted = Some((Instant::now(), bytes)),
            Some((since, before)) if since.elapsed() > WINDOW => {
                return Ok((bytes - before) as f64 / since.elapsed().as_secs_f64());
            }
            _ => {}
        }
    }
}

pub fn measure(bench: &Bench) -> Result<()> {
    let start = |profile: &str, article_size: &str| {
        bench.write("shaped.toml", profile)?;
        bench.write(
            "job.toml",
            &format!("article_size = '{article_size}'\nfiles = [{{ name = 'a', size = '75MiB' }}]"),
        )?;
        let server = mock::start(bench, "--profile ./shaped.toml --scenarios ./job.toml")?;
        anyhow::Ok((server, mock::ids_in(&bench.path("nzbs/job-1.nzb"))?))
    };
    for (setting_ms, connections) in [(20.0, 1), (20.0, 100), (120.0, 1), (120.0, 100)] {
        let (server, _) = start(&format!("round_trip = '{setting_ms}ms'"), "750KiB")?;
        let trips = on_each(&server, connections, |wire| {
            (0..PINGS).map(|_| exchange(wire, "DATE\r\n")).collect::<Result<Vec<_>>>()
        })?;
        let error_ms = median(trips.concat().iter().map(|trip| trip.as_secs_f64() * 1e3)) - setting_ms;
        let is_met = error_ms.abs() <= f64::max(1.0, setting_ms / 50.0);
        row(
            &format!("Delay of {setting_ms} ms, {connections} connections"),
            format!("{error_ms:+.2} ms"),
            "1 ms or 2%",
            is_met,
        );
    }
    for (key, mbit, connections) in [
        ("bandwidth", 1000, 1),
        ("bandwidth", 1000, 100),
        ("connection_bandwidth", 100, 1),
        ("connection_bandwidth", 5, 100),
    ] {
        // Small articles, so that each of many connections finishes dozens.
        let (server, ids) =
            start(&format!("{key} = '{mbit} Mbit/s'"), if connections > 1 { "75KiB" } else { "750KiB" })?;
        let rates = on_each(&server, connections, |wire| fetch(wire, &ids, 2))?;
        let (total, setting) = (
            rates.iter().sum::<f64>(),
            f64::from(mbit) * 125e3 * if key == "bandwidth" { 1.0 } else { connections as f64 },
        );
        let (error, uneven) = (
            total / setting - 1.0,
            rates.iter().map(|rate| (rate * connections as f64 / total - 1.0).abs()).fold(0.0, f64::max),
        );
        let measured =
            format!("{:+.2}%, and no connection over {:.1}% from an even share", 100.0 * error, 100.0 * uneven);
        row(
            &format!("{key} of {mbit} Mbit/s, {connections} connections"),
            measured,
            "1%, and 5%",
            error.abs() <= 0.01 && uneven <= 0.05,
        );
    }
    let (server, ids) = start("round_trip = '120ms'\nbandwidth = '1 Gbit/s'", "750KiB")?;
    let [serial, deep] = [1, 4].map(|depth| on_each(&server, 1, |wire| fetch(wire, &ids, depth)));
    let gain = deep?[0] / serial?[0];
    row("Pipelining 4 deep at 120 ms", format!("{gain:.2} times the rate"), "close to 4", (3.8..4.2).contains(&gain));
    Ok(())
}
