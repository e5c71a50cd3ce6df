//! Profiles and faults in whole runs.

use std::io::{BufRead, BufReader};

use nntp_bench::artifact::{FlagCode, Leg, Status};
use rustix::process::Signal;
use testbed::tool;

use crate::bench::{Bench, SMALL};
use crate::mock::start_mock;

/// What the scenarios with faults must have recorded, for a leg that passed.
pub fn assert_coped(leg: &Leg) {
    let (coping, seen) = (leg.coping.as_ref().unwrap(), &leg.server.as_ref().unwrap().timeline);
    let holds = match leg.scenario.as_str() {
        "flaky-provider" => seen.faults[..3].iter().all(|fault| fault.hits == 1) && coping.retries >= Some(1.0),
        "corrupt-articles" => seen.faults.iter().map(|fault| fault.hits).eq([4, 2]) && coping.wasted_bytes > Some(0.0),
        "outage" => coping.recovery_s.is_some() && leg.elapsed_s > Some(5.0),
        "backup-fill" => seen.backup_bytes > 0 && coping.needless_backup_bytes.is_some(),
        "restart-resume" => leg.restart.is_some_and(|restart| restart.killed_s > 3.0) && coping.recovery_s > Some(0.0),
        _ => seen.faults.is_empty() && leg.restart.is_none(),
    };
    assert!(holds, "{} in {}: {coping:?} {seen:?}", leg.client_id(), leg.scenario);
}

#[test]
#[ignore = "needs Docker"]
fn every_bundled_profile_passes_on_sabnzbd_and_nzbget() {
    let bench = Bench::docker();
    let listing = bench.call("profiles").exits(0).text;
    let names: Vec<_> = listing.lines().skip(1).filter_map(|line| line.split(' ').next()).collect();
    bench.call(&format!("{SMALL} --clients sabnzbd,nzbget --profile {}", names.join(","))).exits(0);

    let artifact = bench.artifact();
    assert_eq!((artifact.legs.len(), artifact.profiles.len()), (10, 5));
    for leg in &artifact.legs {
        let (seen, share) = (&leg.server.as_ref().unwrap().timeline, leg.coping.as_ref().unwrap().line_share);
        assert_eq!(seen.tls.is_empty(), leg.profile == "local");
        assert_eq!(
            share.is_some_and(|share| share > 0.0 && share <= 1.0),
            !["local", "tls"].contains(&leg.profile.as_str())
        );
        assert!(leg.profile != "limited" || seen.useful_connections <= 6);
    }
    assert!(artifact.calibration.unwrap().mock_tls_rate.is_some());
    assert!(!std::fs::read_to_string(bench.artifact_path()).unwrap().contains("PRIVATE"));
}

#[test]
#[ignore = "needs Docker"]
fn the_check_notices_a_client_that_takes_any_certificate() {
    let bench = Bench::docker();
    bench.copy_adapter("nzbget", "nzbget");
    bench.edit("nzbget/adapter.toml", "capabilities = [", "capabilities = [\"tls\"] # ");
    bench
        .call("clients check ./nzbget --set nzbget.CertCheck=no")
        .exits(1)
        .says("ok      a job succeeds over TLS")
        .says("FAILED  it refuses a certificate");
}

#[test]
#[ignore = "needs nzbget"]
fn a_native_client_is_restarted_on_what_it_left_and_its_totals_go_on() {
    let mut bench = Bench::native();
    bench.set("PATH", &std::env::var("PATH").unwrap());
    bench.write(
        "again.toml",
        "format_version = 1\nrate = '50%'\nrestart_at = '50%'\nfiles = [{ name = 'a.bin', size = '100%' }]",
    );
    bench.call(&format!("{SMALL} --clients nzbget --scenarios ./again.toml --profile tls")).exits(0);
    let leg = bench.only_leg();
    let cpu: Vec<_> = leg.samples.iter().filter_map(|sample| sample.cpu_s).collect();
    assert!(leg.restart.is_some() && leg.failed_polls == 0 && cpu.is_sorted() && cpu.len() > 4, "{cpu:?}");
}

#[test]
fn a_users_profile_is_an_axis_and_is_stored_and_tls_needs_the_capability() {
    let bench = Bench::native();
    let text = "format_version = 1\ndescription = 'Zürich'\nround_trip = '50 ms'\nbandwidth = '100 Mbit/s'\n";
    bench.write("My Line.toml", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    bench
        .call_with(&format!("{SMALL} --clients reference --profile"), &["local, ./My Line.toml,TLS"])
        .exits(0)
        .says("of line rate");

    let artifact = bench.artifact();
    assert_eq!(bench.statuses(), [Status::Passed, Status::Passed, Status::Unsupported]);
    assert_eq!((artifact.profiles[1].name.as_str(), artifact.profiles[1].source.as_str()), ("My-Line", text));
    let shaped = &artifact.legs[1];
    assert!(shaped.elapsed_s > Some(0.69 + 0.25) && shaped.coping.as_ref().unwrap().line_share <= Some(1.0));
    bench.call("run --profile near").exits(2).says("did you mean `nearby`");
}

#[test]
fn a_fault_that_never_fires_is_a_doubt_and_one_that_does_is_marked() {
    let bench = Bench::native();
    let faults = "[{ name = 'late', pick = 2, delay = '50ms' }, { name = 'unmet', on = 'stat', do = 'drop' }]";
    bench.write("s.toml", format!("format_version = 1\nfiles = [{{ name = 'a', size = '100%' }}]\nfaults = {faults}"));
    bench
        .call(&format!("{SMALL} --clients reference --scenarios ./s.toml"))
        .exits(0)
        .says("never met these faults: unmet;");
    assert!(bench.only_leg().flags.iter().any(|flag| flag.code == FlagCode::FaultNeverFired));
    let page = std::fs::read_to_string(bench.artifact_path().with_extension("html")).unwrap();
    assert!(page.contains("class=\"marks\"") && page.contains("late: 2 hits"));
}

#[test]
#[ignore = "needs openssl"]
fn the_mock_by_hand_takes_a_profile_and_gives_its_timeline() {
    let bench = Bench::native();
    let (mut mock, address) = start_mock(&bench, "--size 1MiB --profile nearby");
    let ca = bench.path("nzbs/ca.pem").display().to_string();
    let said = tool(&format!(
        "echo QUIT | openssl s_client -ign_eof -crlf -verify_return_error -CAfile {ca} -connect {address} 2>&1"
    ));
    assert!(said.contains("Verification: OK") && said.contains("205 Goodbye"), "{said}");

    mock.signal(Signal::USR1);
    let line = BufReader::new(mock.child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let timeline: nntp_mock::Timeline = serde_json::from_str(&line).unwrap();
    assert_eq!((timeline.connections_opened, timeline.tls.len()), (1, 1));
    mock.signal(Signal::TERM);
    mock.finish().exits(130).says("\"connections_opened\":1");
}
