//! Real clients in real containers.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use nntp_bench::artifact::{Origin, Status, Transport};
use testbed::tool;

use crate::bench::{Bench, PROGRAM, SMALL};

#[test]
#[ignore = "needs Docker"]
fn the_first_command_passes_on_sabnzbd_and_nzbget() {
    let bench = Bench::docker();
    bench.call("run --size 32MiB --rounds 1 --clients sabnzbd,nzbget").exits(0);
    let artifact = bench.artifact();
    assert_eq!(bench.statuses(), [Status::Passed; 4]);
    for client in &artifact.clients {
        assert!(client.version.is_some() && client.source.image.as_ref().unwrap().id.starts_with("sha256:"));
        assert!(client.configs[0].read_back.values().any(|value| value == "8"));
    }
    for leg in artifact.legs {
        let resources = leg.resources.unwrap();
        assert!(resources.cpu_s.unwrap() > 0.0 && resources.peak_memory_bytes.unwrap() > 1 << 20, "{resources:?}");
        assert!(!leg.client_log.is_empty() && !leg.samples.is_empty());
    }
    assert_eq!(bench.leftovers(), [""; 0]);
}

#[test]
#[ignore = "needs Docker"]
fn every_client_that_can_be_had_passes_its_check() {
    let mut bench = Bench::docker();
    let mut clients = vec!["sabnzbd", "nzbget"];
    for (client, variable) in [("rustnzb", "RUSTNZB_IMAGE"), ("nzbfast", "NZBFAST_IMAGE")] {
        if let Some(image) = std::env::var(variable).ok().filter(|image| !image.is_empty()) {
            bench.set(variable, &image);
            clients.push(client);
        }
    }
    for client in clients {
        bench.call(&format!("clients check {client}")).exits(0).says("scenario queue passes");
    }
}

#[test]
#[ignore = "needs Docker"]
fn a_setting_that_a_real_client_drops_is_an_error() {
    let bench = Bench::docker();
    bench
        .call(&format!("{SMALL} --clients sabnzbd --set sabnzbd.cache_limt=1M"))
        .exits(1)
        .says("did you mean `cache_limit`");
    assert_eq!(bench.statuses(), [Status::Error]);
}

#[test]
#[ignore = "needs Docker"]
fn both_transports_work_and_the_api_is_on_its_loopback_port() {
    let bench = Bench::docker();
    for (flag, transport) in [("host", Transport::Host), ("network", Transport::Network)] {
        let mut run = bench.start(&format!("{SMALL} --clients nzbget --api-transport {flag}"));
        run.await_line("configure_server");
        let (mut api, mut reply) = (TcpStream::connect("127.0.0.1:16789").unwrap(), [0; 12]);
        api.write_all(b"GET /jsonrpc/version HTTP/1.0\r\n\r\n").and_then(|()| api.read_exact(&mut reply)).unwrap();
        assert!(reply.ends_with(b"401"));
        run.finish().exits(0);
        assert_eq!(bench.only_leg().api_transport, Some(transport));
    }
    let _taken = TcpListener::bind("127.0.0.1:16789").unwrap();
    assert!(!bench.call(&format!("{SMALL} --clients nzbget --api-transport host")).exits(0).text.contains(":16789"));
    bench.call("doctor").exits(0).says("port 16789 is taken").says("counters can be read");
}

#[test]
#[ignore = "needs Docker"]
fn a_leg_is_closed_off_and_limited_as_asked() {
    let bench = Bench::docker();
    let mut run = bench.start(&format!("{SMALL} {} --timeout 5s --memory-limit 100MiB", bench.misbehaving("hang")));
    run.await_line("submit");
    let inspect = |list: &str, format: &str| {
        tool(&format!("docker inspect -f '{format}' $(docker {list} -q -f label=nntp-bench.run)"))
    };
    assert_eq!(inspect("network ls", "{{.Internal}}"), "true");
    assert_eq!(
        inspect(
            "ps -f name=client",
            "{{with .HostConfig}}{{.Memory}} {{.MemorySwap}} {{.PidsLimit}} {{.CapDrop}} {{.SecurityOpt}}{{end}}"
        ),
        "104857600 104857600 8192 [ALL] [no-new-privileges]"
    );
    assert_eq!(inspect("ps -f name=mock", "{{.HostConfig.Memory}}"), "0");
    run.finish().exits(1);
}

#[test]
#[ignore = "needs Docker"]
fn a_changed_binary_gets_a_new_image_and_a_foreign_one_is_refused() {
    let bench = Bench::docker();
    let build = bench.path("build").display().to_string();
    let run = format!("{SMALL} --clients reference --binary reference={build}");
    let source_after = |change: &str| {
        tool(change);
        bench.call(&run).exits(0);
        let source = bench.artifact().clients.remove(0).source;
        assert_eq!(source.origin, Some(Origin::Binary));
        assert!(tool(&format!("sha256sum {build}")).starts_with(&source.program.unwrap().sha256));
        source.image.unwrap().id
    };
    let first = source_after(&format!("cp {PROGRAM} {build}"));
    assert_eq!(first, source_after(&format!("touch {build}")));
    assert_ne!(first, source_after(&format!("echo >>{build}")));

    // Byte 18 of an ELF file names its processor.
    tool(&format!("printf '\\002' | dd of={build} bs=1 seek=18 conv=notrunc"));
    bench.call(&run).exits(1).says("another processor").says("--image");
    assert_eq!(bench.statuses(), [Status::Unavailable]);
}
