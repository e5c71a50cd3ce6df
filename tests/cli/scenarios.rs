//! The bundled scenarios on real clients, and users' own scenario files.

use std::fs;

use nntp_bench::artifact::Status;

use crate::bench::{Bench, CHECKOUT, PROGRAM, SMALL};

const FILES: &str = "files = [{ name = 'a.bin', size = '100%' }]";

#[test]
#[ignore = "needs Docker and rar"]
fn every_bundled_scenario_passes_on_sabnzbd_and_nzbget() {
    let bench = Bench::docker();
    let files = fs::read_dir(format!("{CHECKOUT}/scenarios")).unwrap().map(|file| file.unwrap().path());
    let names = files.map(|path| path.file_stem().unwrap().to_string_lossy().into_owned());
    let names: Vec<_> = names.filter(|name| name != "elasticsearch").collect();
    // With fewer articles, eight connections can have asked for them all before the outage begins.
    let flags = "--size 16MiB --jobs 1 --clients sabnzbd,nzbget";
    bench.call(&format!("{SMALL} {flags} --scenarios {}", names.join(","))).exits(0);

    bench.call(&format!("audit {}", bench.artifact_path().display())).exits(3).says("Consistent");

    let artifact = bench.artifact();
    assert_eq!(artifact.legs.len(), 2 * names.len());
    for leg in &artifact.legs {
        let is_beyond_it =
            leg.client_id() == "nzbget" && (leg.scenario.starts_with("archive-") || leg.scenario == "unpack-zip");
        assert_eq!(leg.status, if is_beyond_it { Status::Unsupported } else { Status::Passed }, "{}", leg.scenario);
        let Some(cost) = &leg.cost else { continue };
        assert!(cost.fetched.is_some() && cost.written.is_some() && cost.peak_disk.is_some(), "{}", leg.scenario);
        let posted =
            artifact.scenarios.iter().find(|scenario| scenario.name == leg.scenario).unwrap().posted.as_ref().unwrap();
        crate::providers::assert_coped(leg);
        assert_eq!(
            leg.server.as_ref().unwrap().timeline.refused_requests > 0,
            posted.lost_articles > 0 || leg.scenario == "backup-fill",
            "{}",
            leg.scenario
        );

        let client = artifact.clients.iter().find(|client| client.id() == leg.client_id()).unwrap();
        let settings = &client.configs[leg.config.unwrap()].read_back;
        let direct = settings.get("options.DirectUnpack").or(settings.get("misc.direct_unpack")).unwrap();
        assert_eq!(
            ["yes", "true", "1"].contains(&direct.as_str()),
            leg.scenario == "direct-unpack" || leg.client_id() == "sabnzbd"
        );
    }
}

#[test]
#[ignore = "needs Docker"]
fn with_repair_or_unpacking_switched_off_the_leg_fails() {
    let bench = Bench::docker();
    for flags in [
        "--scenarios par2-basic --clients nzbget --set nzbget.ParRepair=no",
        "--scenarios unpack-7z --clients nzbget --set nzbget.Unpack=no",
        "--scenarios archive-7z --clients sabnzbd --set sabnzbd.enable_recursive=0",
    ] {
        bench.call(&format!("{SMALL} {flags}")).exits(1);
        assert_eq!(bench.statuses(), [Status::Failed], "{flags}");
    }
}

#[test]
fn what_a_client_claims_and_cannot_do_is_failed() {
    let bench = Bench::native();
    bench.call("clients new mine").exits(0);
    bench.edit("mine/adapter.toml", "[\"queue\"]", "[\"repair\", \"zip\", \"rename\", \"7z\"]");
    bench.edit("mine/adapter.toml", "[program]\n", "[program]\nhelpers.7z = [\"7zz\"]\nhelper_for.7z = \"7z\"\n");
    let scenarios = "par2-basic,unpack-zip,obfuscated,archive-zip,unpack-7z";
    let ended =
        bench.call(&format!("{SMALL} --clients ./mine --binary mine={PROGRAM} --scenarios {scenarios}")).exits(1);
    ended
        .says("the nearest is 0-unpack-zip-1/unpack-zip-1.zip")
        .says("did not get back its name")
        .says("needs 7z for this");
    assert_eq!(bench.statuses(), [Status::Failed, Status::Failed, Status::Failed, Status::Unsupported, Status::Error]);
}

#[test]
fn a_users_file_runs_and_is_stored() {
    let bench = Bench::native();
    let text = "format_version = 1\njobs = 2\narticle_size = '100 kB'\npar2.redundancy = '10%'\n\
                [[files]]\nname = 'Ünï {n}.dat'\nsize = '1MiB'\ncount = 3\n[[files]]\nname = 'note.txt'\nsize = 10\n";
    bench.write("My Mix.toml", format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let mut command = bench.command(&format!("{SMALL} --clients reference --scenarios"));
    assert!(command.arg("./My Mix.toml").output().unwrap().status.success());
    let scenario = bench.artifact().scenarios.remove(0);
    assert_eq!((scenario.name.as_str(), scenario.source.as_str()), ("My-Mix", text));
    assert_eq!((scenario.posted.unwrap().data_articles, bench.only_leg().validation.unwrap().matched_files), (26, 8));
    bench.call("scenarios").exits(0).says("repair-unpack").says("repair, rar");
}

#[test]
fn a_scenario_that_makes_no_sense_is_refused_with_the_cause() {
    let bench = Bench::native();
    for (text, cause) in [
        (format!("los = '2%'\n{FILES}"), "s.toml:2: unknown field `los`"),
        (format!("loss = 0.02\n{FILES}"), "not a percentage"),
        (format!("loss = '2%'\n{FILES}"), "higher `redundancy`"),
        (format!("loss = '2%'\nexpect = 'failure'\npar2.redundancy = '5%'\n{FILES}"), "above its `redundancy`"),
        (format!("obfuscate = true\n{FILES}"), "add a [par2] table"),
        (format!("jobs = 'many'\n{FILES}"), "not a job count"),
        (format!("jobs = 20000\n{FILES}"), "past the limit"),
        (format!("article_size = '8MiB'\n{FILES}"), "article size"),
        (format!("layers = [{{ format = 'tar' }}]\n{FILES}"), "expected one of"),
        (format!("layers = [{{ format = 'zip', password = 'x' }}]\n{FILES}"), "only a rar layer"),
        ("files = [{ name = '../a', size = 1 }]".into(), "cannot be a file's name"),
        ("files = [{ name = 'a', size = 9, count = 2 }]".into(), "put {n} in the name"),
        (format!("restart_at = '100%'\n{FILES}"), "less than 100%"),
        (format!("faults = [{{ server = 'backup', do = 'drop' }}]\n{FILES}"), "add backup = true"),
        ("article_size = 1\nfiles = [{ name = '{n}', size = '100%', count = 200 }]".into(), "10000000 articles"),
        (format!("files = [{{ name = '{}', size = 1 }}]", "n".repeat(201)), "over 200 bytes"),
        (format!("a = {}{}", "[".repeat(5000), "]".repeat(5000)), "recursion"),
        ("#".repeat(1 << 20), "limit of 1 MiB"),
        ("files = []".into(), "has no files"),
    ] {
        bench.write("s.toml", format!("format_version = 1\n{text}"));
        bench.call("run --scenarios s.toml").exits(2).says(cause);
    }
}
