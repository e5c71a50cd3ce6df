//! What the mock costs for each byte, beside the limits and beside other mocks.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nntp_bench::probe::reader::Reader;
use procfs::process::Process;

use crate::bench::{Bench, Server, median, output, remark, row};

const TURN: Duration = Duration::from_secs(1);
const MOST_IDS: usize = 20_000;
const MIB: f64 = (1 << 20) as f64;

#[derive(Clone)]
pub struct Peer {
    name: String,
    port: u16,
    pid: i32,
    nzb: Option<PathBuf>,
}

impl Peer {
    pub fn parse(text: &str) -> Result<Self> {
        let (name, rest) = text.split_once('=').context("it has no =")?;
        let mut fields = rest.splitn(3, ',');
        let (port, pid) = fields.next().zip(fields.next()).context("it needs a port and a process id")?;
        Ok(Self {
            name: name.to_owned(),
            port: port.parse()?,
            pid: pid.parse()?,
            nzb: fields.next().map(PathBuf::from),
        })
    }
}

struct Side {
    host: String,
    port: u16,
    pid: i32,
    ids: Vec<String>,
    ca_pem: Option<String>,
}

pub fn ids_in(nzb: &Path) -> Result<Vec<String>> {
    let pieces = BufReader::new(File::open(nzb)?).split(b'<').map_while(Result::ok).flat_map(String::from_utf8);
    Ok(pieces
        .filter_map(|piece| Some(piece.strip_prefix("segment ")?.split_once('>')?.1.trim().to_owned()))
        .take(MOST_IDS)
        .collect())
}

fn cpu_s(pid: i32) -> Result<f64> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: each call writes only to the value that it is given.
    let failed =
        unsafe { libc::clock_getcpuclockid(pid, &mut clock) != 0 || libc::clock_gettime(clock, &mut time) != 0 };
    ensure!(!failed, "there is no process {pid}");
    Ok(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
}

impl Side {
    fn new(port: u16, pid: i32, nzb: Option<&Path>) -> Result<Self> {
        let ids = nzb.map_or(Ok(vec!["any@example.invalid".to_owned()]), ids_in)?;
        Ok(Self { host: "127.0.0.1".to_owned(), port, pid, ids, ca_pem: None })
    }

    fn of(server: &Server, nzb: Option<&Path>) -> Result<Self> {
        Self::new(server.port, server.child.id() as i32, nzb)
    }

    /// GB per CPU-second of the server, and GB per second.
    fn pull(&self, connections: usize) -> Result<(f64, f64)> {
        let Self { host, port, pid, ids, ca_pem } = self;
        // Many connections take longer to fill their windows.
        let (password, time) = (nntp_mock::PASSWORD.to_owned(), TURN * (1 + connections as u32 / 500));
        let reader = Reader {
            host: host.clone(),
            port: *port,
            password,
            ca_pem: ca_pem.clone(),
            connections,
            ids: ids.clone(),
            time,
        };
        let (runtime, start) = (tokio::runtime::Builder::new_current_thread().enable_all().build()?, Cell::new(None));
        let rate = runtime.block_on(reader.run(|| start.set(cpu_s(*pid).ok())))?;
        let used_s = cpu_s(*pid)? - start.get().context("the server is gone")?;
        Ok((rate * time.as_secs_f64() / used_s / 1e9, rate / 1e9))
    }
}

/// For each side: the medians of its two figures, and of the first side's ratio to it in the same round.
fn take_turns(bench: &Bench, sides: &[&Side], connections: usize) -> Result<Vec<[f64; 3]>> {
    nntp_mock::system::allow_many_files()?;
    let round = |_| sides.iter().map(|side| side.pull(connections)).collect::<Result<Vec<_>>>();
    let rounds = (0..bench.rounds).map(round).collect::<Result<Vec<_>>>()?;
    let figures = |side: usize| {
        [|_, own: (f64, f64)| own.0, |_, own: (f64, f64)| own.1, |first: f64, own: (f64, f64)| first / own.0]
            .map(|figure| median(rounds.iter().map(|round| figure(round[0].0, round[side]))))
    };
    Ok((0..sides.len()).map(figures).collect())
}

fn compare(what: &str, ours: [f64; 3], [theirs, _, ratio]: [f64; 3], least: f64) {
    let measured =
        format!("{ratio:.2} times; {:.1} against {theirs:.1} GB per CPU-second, at {:.1} GB/s", ours[0], ours[1]);
    row(what, measured, &format!("{least} times"), ratio >= least);
}

pub fn start(bench: &Bench, flags: &str) -> Result<Server> {
    Server::start(&mut bench.command(&format!("mock --listen 127.0.0.1:0 {flags}")))
}

fn start_limit(bench: &Bench, kind: &str) -> Result<Server> {
    Server::start(
        Command::new(std::env::current_exe()?).args(["limit", kind, "127.0.0.1:0"]).current_dir(bench.path("")),
    )
}

pub fn on_loopback(bench: &Bench, peers: &[Peer]) -> Result<()> {
    let (server, limit) = (start(bench, "--scenarios raw,unpack-zip --size 1GiB")?, start_limit(bench, "sendfile")?);
    let others =
        peers.iter().map(|peer| Ok((peer.name.as_str(), Side::new(peer.port, peer.pid, peer.nzb.as_deref())?)));
    let others: Vec<_> = [Side::of(&limit, None).map(|side| ("sendfile alone", side))]
        .into_iter()
        .chain(others)
        .collect::<Result<_>>()?;
    for (kind, nzb, connections) in
        [("plain", "raw", 8), ("built", "unpack-zip", 8), ("plain", "raw", 100), ("plain", "raw", 1000)]
    {
        let ours = Side::of(&server, Some(&bench.path(format!("nzbs/{nzb}-1.nzb"))))?;
        let sides: Vec<_> = [&ours].into_iter().chain(others.iter().map(|(_, side)| side)).collect();
        let (figures, what) =
            (take_turns(bench, &sides, connections)?, format!("Mock, {kind}, {connections} connections"));
        compare(
            &format!("{what}, against sendfile alone"),
            figures[0],
            figures[1],
            if (kind, connections) == ("plain", 8) { 0.9 } else { 0.8 },
        );
        for ((name, _), [theirs, _, ratio]) in others.iter().zip(&figures[1..]).skip(1) {
            remark(&format!("{what}, against {name}"), format!("{ratio:.2} times its {theirs:.1}"));
        }
    }
    Ok(())
}

pub fn over_tls(bench: &Bench) -> Result<()> {
    let (server, limit) = (start(bench, "--size 1GiB --profile tls")?, start_limit(bench, "rustls")?);
    let trusting =
        |side: Side, ca: &str| anyhow::Ok(Side { ca_pem: Some(fs::read_to_string(bench.path(ca))?), ..side });
    let ours = trusting(Side::of(&server, Some(&bench.path("nzbs/raw-1.nzb")))?, "nzbs/ca.pem")?;
    let figures = take_turns(bench, &[&ours, &trusting(Side::of(&limit, None)?, "ca.pem")?], 8)?;
    compare("Mock over TLS, against rustls alone", figures[0], figures[1], 0.8);
    Ok(())
}

/// Removes what it names when it is dropped.
struct Made(&'static [&'static str], String);

impl Drop for Made {
    fn drop(&mut self) {
        drop(output(Command::new("docker").args(self.0).arg(&self.1)));
    }
}

pub fn across_the_bridge(bench: &Bench) -> Result<()> {
    let docker = |words: &str| output(Command::new("docker").args(words.split_whitespace()));
    let artifact = bench.run("--runtime docker --clients reference --scenarios raw --size 1MiB --rounds 1", &[])?;
    let image = &artifact.clients[0].source.image.as_ref().context("it ran from no image")?.id;
    let network =
        Made(&["network", "rm"], docker(&format!("network create --internal harness-bench-{}", std::process::id()))?);
    drop(start(bench, "--size 1GiB")?);

    let own = format!(
        "--volume {}:/bench:ro --entrypoint /bench {image} limit sendfile 0.0.0.0:1119",
        std::env::current_exe()?.display()
    );
    let launch = |words: &str, nzb: Option<&Path>| {
        let container = Made(&["rm", "--force"], docker(&format!("run --detach --network {} {words}", network.1))?);
        let inspect = |format: &str| output(Command::new("docker").args(["inspect", "--format", format, &container.1]));
        std::thread::sleep(Duration::from_secs(1));
        let side = Side::new(1119, inspect("{{.State.Pid}}")?.parse()?, nzb)?;
        anyhow::Ok((
            Side { host: inspect("{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}")?, ..side },
            container,
        ))
    };
    let ours = launch(
        &format!("{image} mock --listen 0.0.0.0:1119 --size 1GiB --nzb-dir /tmp"),
        Some(&bench.path("nzbs/raw-1.nzb")),
    )?;
    let limit = launch(&own, None)?;
    let figures = take_turns(bench, &[&ours.0, &limit.0], 8)?;
    compare("Mock across the container bridge, against sendfile alone", figures[0], figures[1], 0.9);
    Ok(())
}

pub fn memory(bench: &Bench) -> Result<()> {
    nntp_mock::system::allow_many_files()?;
    let server = start(bench, "--size 1TiB")?;
    Side::of(&server, Some(&bench.path("nzbs/raw-1.nzb")))?.pull(1000)?;
    let (pid, status) = (server.child.id(), Process::new(server.child.id() as i32)?.status()?);
    // The pool is a file in memory, which no figure of the process counts unless it is read.
    let is_pool = |path: &PathBuf| fs::read_link(path).is_ok_and(|name| name.to_string_lossy().contains("yenc-pool"));
    let pool = fs::read_dir(format!("/proc/{pid}/fd"))?
        .flatten()
        .map(|entry| entry.path())
        .find(is_pool)
        .context("it has no pool")?;
    let (pool_mib, own_mib) =
        (fs::metadata(pool)?.len() as f64 / MIB, status.vmhwm.context("it has no peak")? as f64 / 1024.0);
    let mib = pool_mib + own_mib;
    row(
        "Mock's memory, 1 TiB job, 1,000 connections",
        format!("{mib:.0} MiB, of which {pool_mib:.0} are its pool"),
        "under 128 MiB",
        mib < 128.0,
    );
    Ok(())
}
