//! Built fixtures: the standard tools accept them, and the cache can be trusted.

use std::fs;
use std::path::PathBuf;

use nntp_bench::artifact::{Posted, Status};
use serde_json::Value;
use testbed::{eventually, tool};

use crate::bench::{Bench, SMALL};
use crate::mock::{download, start_mock};

fn with_tools() -> Bench {
    let mut bench = Bench::native();
    bench.set("PATH", &std::env::var("PATH").unwrap());
    bench
}

fn entries(bench: &Bench) -> Vec<PathBuf> {
    let entries = fs::read_dir(bench.path("cache/nntp-bench/fixtures")).into_iter().flatten();
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

/// What the only fixture in the cache says of itself, and the hash of its first payload file.
fn claims(bench: &Bench) -> (Posted, String) {
    let [entry] = entries(bench).try_into().unwrap();
    let manifest: Value = serde_json::from_slice(&fs::read(entry.join("manifest.json")).unwrap()).unwrap();
    let posting = &manifest["posting"];
    (
        serde_json::from_value(posting["record"].clone()).unwrap(),
        posting["contents"][0]["sha256"].as_str().unwrap().to_owned(),
    )
}

fn builds(bench: &Bench, flags: &str) -> bool {
    let (mock, _) = start_mock(bench, flags);
    mock.signal(rustix::process::Signal::TERM);
    mock.finish().text.contains("Building")
}

#[test]
#[ignore = "needs sabctools, rar, unrar, 7zz, unzip and par2"]
fn the_standard_tools_unpack_every_archive_down_to_the_payload() {
    for (scenario, unpack) in [
        ("unpack-zip", "unzip -q *.zip"),
        ("unpack-7z", "7zz x *.7z"),
        ("unpack-rar", "test $(ls *.rar | wc -l) -ge 10 && unrar x *.part01.rar"),
        ("archive-zip", "unzip -q *.zip && unzip -q *inner1.zip"),
        ("archive-7z", "7zz x *.7z && 7zz x *inner1.7z"),
        ("archive-rar", "unrar x *.part01.rar && unrar x *inner1.rar"),
        ("encrypted-rar", "! unrar l -pwrong *.part01.rar && unrar x '-popen sesame & <co>' *.part01.rar"),
        ("repair-unpack", "! unrar t *.part01.rar && par2 repair repair-unpack-1.par2 && unrar x *.part01.rar"),
        ("obfuscated", "! ls *.bin && par2 repair $(ls *.par2 | grep -v vol) *"),
    ] {
        let bench = with_tools();
        let folder = download(&bench, scenario, "--size 8MiB");
        assert!(tool(&format!("cd {folder} && {unpack} && sha256sum *.bin")).contains(&claims(&bench).1), "{scenario}");
    }
}

/// The id is a hash of the block size and of the files' ids in their order.
#[test]
#[ignore = "needs sabctools and par2"]
fn a_par2_set_of_many_files_has_the_id_that_par2cmdline_gives_it() {
    let bench = with_tools();
    bench.write(
        "set.toml",
        "format_version = 1\npar2.redundancy = '5%'\nfiles = [{ name = '{n}.bin', size = '100%', count = 9 }]",
    );
    let (_mock, address) = crate::mock::start_mock(&bench, "--scenarios ./set.toml --size 1MiB");
    let folder = crate::mock::decode(&bench, &address, "set");
    let said = tool(&format!("cd {folder} && par2 verify set-1.par2"));
    let block_size = said.split("The block size used was ").nth(1).unwrap().split(' ').next().unwrap();
    tool(&format!("cd {folder} && par2 create -s{block_size} -c1 theirs.par2 *.bin"));
    let id = |name: &str| std::fs::read(format!("{folder}/{name}.par2")).unwrap()[32..48].to_vec();
    assert_eq!(id("set-1"), id("theirs"));
}

/// `PAR2_SIZES` may name larger ones, which take par2cmdline minutes.
#[test]
#[ignore = "needs sabctools and par2"]
fn par2cmdline_repairs_with_the_predicted_number_of_blocks() {
    for size in std::env::var("PAR2_SIZES").unwrap_or("1,5000,8MiB,100MiB".into()).split(',') {
        for scenario in ["par2-basic", "par2-high-loss"] {
            let bench = with_tools();
            let folder = download(&bench, scenario, &format!("--size {size}"));
            let (posted, sha256) = claims(&bench);
            let (par2, said) = (
                posted.par2.unwrap(),
                tool(&format!(
                    "cd {folder} && par2 repair {scenario}-1.par2 | tr '\\r' '\\n' | grep -v %; sha256sum *.bin"
                )),
            );
            for line in [
                format!("You have {} out of {} data blocks", par2.data_blocks - par2.lost_blocks, par2.data_blocks),
                format!("You have {} recovery blocks", par2.recovery_blocks),
                format!("\n{} recovery blocks will be used", par2.lost_blocks),
                sha256,
            ] {
                assert!(said.contains(&line), "{scenario} at {size}: no {line:?} in {said}");
            }
        }
    }
}

#[test]
#[ignore = "needs sabctools and rar"]
fn the_same_seed_gives_the_same_bytes_and_another_seed_others() {
    for scenario in ["repair-unpack", "archive-zip", "archive-7z", "obfuscated"] {
        let hashes = |flags: &str| {
            let bench = with_tools();
            tool(&format!("cd {} && sha256sum * ../nzbs/*", download(&bench, scenario, flags)))
        };
        let first = hashes("--size 2MiB");
        assert_eq!(first, hashes("--size 2MiB"));
        assert!(hashes("--size 2MiB --seed 2").lines().all(|line| !first.contains(&line[..64])), "{scenario}");
    }
}

#[test]
fn a_fixture_is_built_once_and_again_only_if_it_is_damaged_or_another() {
    let (bench, flags) = (Bench::native(), "--scenarios par2-basic --size 1MiB");
    assert!(builds(&bench, flags) && !builds(&bench, flags));
    tool(&format!("truncate -s -1 {}/articles-*", entries(&bench)[0].display()));
    assert!(builds(&bench, flags) && builds(&bench, &format!("{flags} --seed 2")) && !builds(&bench, flags));
}

#[test]
fn two_runs_at_once_share_one_build() {
    let bench = Bench::native();
    let built = std::thread::scope(|scope| {
        [(); 3]
            .map(|()| scope.spawn(|| builds(&bench, "--scenarios unpack-zip --size 64MiB")))
            .map(|run| run.join().unwrap())
    });
    assert_eq!(built.iter().filter(|&&built| built).count(), 1);
}

#[test]
fn a_build_that_was_killed_is_never_used() {
    let (bench, flags) = (Bench::native(), "--scenarios archive-zip");
    let killed = bench.start(&format!("mock --listen 127.0.0.1:0 {flags} --size 1GiB"));
    eventually("the build starts", || entries(&bench).iter().any(|entry| entry.join("scratch").exists()));
    drop(killed);
    assert!(!entries(&bench)[0].join("manifest.json").exists());
    assert!(builds(&bench, &format!("{flags} --size 1MiB")));
    assert_eq!(claims(&bench).0.data_articles, 2);
}

#[test]
fn the_cache_keeps_to_its_cap_and_spares_what_is_in_use() {
    let mut bench = Bench::native();
    bench.set("FIXTURE_CACHE_SIZE", "10MiB");
    let flags = |seed: u32| format!("--scenarios unpack-zip --size 4MiB --seed {seed}");
    let _in_use = start_mock(&bench, &flags(1));
    assert!((2..5).all(|seed| builds(&bench, &flags(seed))));
    assert!(entries(&bench).len() == 2 && !builds(&bench, &flags(1)) && !builds(&bench, &flags(4)));
}

#[test]
fn without_a_real_rar_writer_the_leg_is_an_error_and_the_run_goes_on() {
    let mut bench = Bench::native();
    let client = bench.misbehaving("none");
    bench.edit("none/adapter.toml", "[\"queue\"]", "[\"rar\"]");
    let run = format!("{SMALL} {client} --scenarios unpack-rar,raw");
    bench.call(&run).exits(1).says("warning: the legs of unpack-rar will be errors").says("FIXTURE_RAR_CMD");
    assert_eq!(bench.statuses(), [Status::Error, Status::Passed]);

    bench.write("impostor", "for word; do case $word in *.rar) echo PK-not-rar >$word;; esac; done");
    bench.set("FIXTURE_RAR_CMD", &format!("/bin/sh '{}'", bench.path("impostor").display()));
    bench.call(&run).exits(1).says("wrote no RAR archive");
    assert!(entries(&bench).is_empty());
}
