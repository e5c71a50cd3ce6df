//! An engine, and a mock, on other machines.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use nntp_bench::artifact::{Status, Transport};
use testbed::engines::{ADDRESSES, Engines, HERE};
use testbed::stub::{Answer, Stub};
use testbed::tool;

use crate::bench::{Bench, PROGRAM, SMALL};

#[test]
#[ignore = "needs root, dockerd and sshd"]
fn other_machines() {
    let (bench, engines) = (Bench::docker(), Engines::start());
    each_way_to_an_engine_carries_a_whole_run(&bench, &engines);
    the_mock_is_far_and_the_client_can_reach_nothing_else(&bench, &engines);
}

fn each_way_to_an_engine_carries_a_whole_run(bench: &Bench, engines: &Engines) {
    let (keys, tcp) = (engines.path("").display().to_string(), format!("tcp://{}:2376", ADDRESSES[0]));
    let config = bench.path("docker").display().to_string();
    tool(&format!(
        "docker --config {config} context create far --docker host={tcp},ca={keys}/ca.pem,cert={keys}/cert.pem,key={keys}/key.pem"
    ));
    let path = format!("{keys}/bin:{}", std::env::var("PATH").unwrap());
    for variables in [
        &[("DOCKER_HOST", tcp.as_str()), ("DOCKER_TLS_VERIFY", "1"), ("DOCKER_CERT_PATH", &keys)][..],
        &[("DOCKER_CONTEXT", "far"), ("DOCKER_CONFIG", &config)],
        &[("DOCKER_HOST", &format!("ssh://root@{}", ADDRESSES[0])), ("PATH", &path)],
    ] {
        // These engines share our kernel. A real one's cgroups would be out of sight, as they are made here.
        let mut command = Command::new("unshare");
        command.args([
            "--mount",
            "sh",
            "-c",
            &format!("umount -R /sys/fs/cgroup && exec {PROGRAM} {SMALL} --clients reference --scenarios ./built.toml"),
        ]);
        bench
            .write("built.toml", "format_version = 1\npar2.redundancy = '5%'\nfiles = [{ name = 'a', size = '100%' }]");
        command
            .current_dir(bench.path(""))
            .env_remove("DOCKER_HOST")
            .env("XDG_CACHE_HOME", bench.path("cache"))
            .envs(variables.iter().copied());
        Bench::spawn(&mut command).finish().exits(0).says("Copying a fixture to the engine");

        let (leg, resources) = (bench.only_leg(), bench.only_leg().resources.unwrap());
        assert_eq!(
            (leg.api_transport, resources.cpu_s, leg.conditions.unwrap().foreign_cpu_s),
            (Some(Transport::Host), None, None)
        );
        assert!(resources.unknown["cpu_s"].contains("remote") && engines.leftovers(0).is_empty(), "{variables:?}");
    }
    let without_keys = Bench::spawn(bench.command(SMALL).env("DOCKER_HOST", format!("tcp://{}:1", ADDRESSES[0])));
    without_keys.finish().exits(1).says("cannot use the Docker engine at tcp://");
}

fn the_mock_is_far_and_the_client_can_reach_nothing_else(bench: &Bench, engines: &Engines) {
    let bystander = Stub::start_on(HERE, |_| Answer::Json(200, String::new()));
    let targets = [format!("{}:1119", ADDRESSES[1]), format!("{}:22", ADDRESSES[1]), bystander.address.clone()];
    let client = bench.misbehaving("explorer");
    bench.edit(
        "explorer/adapter.toml",
        "[program]\n",
        &format!("[program]\nenv.ADDRESSES = '{}'\n", targets.join(",")),
    );
    bench.write("slow.toml", "format_version = 1\nrate = '30%'\nfiles = [{ name = 'a', size = '100%' }]");
    let flags = format!(
        "{SMALL} {client} --scenarios ./slow.toml --mock-host {} --mock-address {}",
        engines.host(1),
        ADDRESSES[1]
    );
    let mut run = Bench::spawn(bench.command(&flags).env("DOCKER_HOST", engines.host(0)));

    run.await_line("submit");
    assert!(tool("ip netns exec nbtest-1 ss -Hltn sport 1119").contains(&targets[0]));
    let mut stranger = TcpStream::connect(&targets[0]).unwrap();
    stranger.write_all(b"AUTHINFO USER bench\r\nAUTHINFO PASS bench\r\nQUIT\r\n").unwrap();
    assert!(std::io::read_to_string(stranger).unwrap().contains("481 "));
    run.finish().exits(0);

    let (artifact, leg) = (bench.artifact(), bench.only_leg());
    let reached: Vec<_> = leg.client_log[..3].iter().map(|line| line.split(' ').nth(1).unwrap()).collect();
    assert_eq!(reached, ["open", "closed", "closed"]);
    let server = leg.server.unwrap();
    assert!(
        server.clock_offset_error_s > 0.0
            && server.timeline.last_byte_s.unwrap() < leg.elapsed_s.unwrap() + server.clock_offset_error_s
    );
    assert!(artifact.mock_host.is_some() && artifact.clients[0].configs[0].files["config.toml"].contains("<password>"));
    assert_eq!([engines.leftovers(0), engines.leftovers(1)], ["", ""]);
}

/// Stands between the program and this machine's engine.
pub struct Proxy {
    pub host: String,
    /// Nothing once it has been cut.
    open: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl Proxy {
    pub fn start(one_way: Duration) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            host: format!("tcp://{}", listener.local_addr().unwrap()),
            open: Arc::new(Mutex::new(Some(Vec::new()))),
        };
        let (open, socket) =
            (proxy.open.clone(), tool("docker context inspect -f '{{.Endpoints.docker.Host}}'").replace("unix://", ""));
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(open) = &mut *open.lock().unwrap() else { return };
                let (far, copy) = (UnixStream::connect(&socket).unwrap(), || near.try_clone().unwrap());
                near.set_nodelay(true).unwrap();
                open.push(copy());
                carry(copy(), far.try_clone().unwrap(), one_way, |far| drop(far.shutdown(Shutdown::Both)));
                carry(far, copy(), one_way, |near| drop(near.shutdown(Shutdown::Both)));
            }
        });
        proxy
    }

    pub fn cut(&self) {
        self.open.lock().unwrap().take().into_iter().flatten().for_each(|near| drop(near.shutdown(Shutdown::Both)));
    }
}

fn carry<W: Write + Send + 'static>(mut from: impl Read + Send + 'static, mut to: W, delay: Duration, close: fn(W)) {
    let (sender, pieces) = mpsc::channel();
    std::thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(size @ 1..) = from.read(&mut buffer) {
            drop(sender.send((Instant::now() + delay, buffer[..size].to_vec())));
        }
    });
    std::thread::spawn(move || {
        let _ = pieces.into_iter().try_for_each(|(due, piece)| {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&piece)
        });
        close(to);
    });
}

#[test]
#[ignore = "needs Docker"]
fn a_slow_link_shows_in_the_uncertainty() {
    let (mut bench, proxy) = (Bench::docker(), Proxy::start(Duration::from_millis(40)));
    bench
        .set("DOCKER_HOST", &proxy.host)
        .call(&format!("{SMALL} --clients reference --size 1MiB"))
        .exits(0)
        .says("may be up to");
    let leg = bench.only_leg();
    // The link alone accounts for a round trip for the submit, and half of one for the last answer.
    assert!(leg.status == Status::Passed && leg.clock_uncertainty_s > Some(0.12), "{:?}", leg.clock_uncertainty_s);
}

#[test]
#[ignore = "needs Docker"]
fn a_cut_link_loses_no_leg_blames_no_client_and_the_next_run_clears_up() {
    let (bench, proxy) = (Bench::docker(), Proxy::start(Duration::ZERO));
    bench.write("slow.toml", "format_version = 1\nrate = '40%'\nfiles = [{ name = 'a', size = '100%' }]");
    let flags = "run --size 8MiB --rounds 2 --clients reference --scenarios ./slow.toml";
    let mut run = Bench::spawn(bench.command(flags).env("DOCKER_HOST", &proxy.host));
    run.await_line("round 2");
    run.await_line("submit");
    proxy.cut();
    run.finish().exits(1);
    assert_eq!(bench.statuses(), [Status::Passed, Status::Error]);
    bench.call("clean").exits(0);
}
