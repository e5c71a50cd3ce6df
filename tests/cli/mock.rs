//! `nntp-bench mock`, read by a decoder that is not ours.

use std::io::{BufRead, BufReader};

use nntp_mock::DEFAULT_ARTICLE_SIZE;
use rustix::process::Signal;
use testbed::tool;

use crate::bench::{Bench, CHECKOUT, Running, SMALL};

/// Also returns its address.
pub fn start_mock(bench: &Bench, flags: &str) -> (Running, String) {
    let mut mock = bench.start(&format!("mock --listen 127.0.0.1:0 {flags}"));
    let mut lines = BufReader::new(mock.child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let address = lines.find_map(|line| Some(line.strip_prefix("listening on ")?.split(' ').next()?.to_owned()));
    (mock, address.unwrap())
}

/// Fetches a scenario's first job with sabctools, and returns the folder that has its files.
pub fn download(bench: &Bench, scenario: &str, flags: &str) -> String {
    let (_mock, address) = start_mock(bench, &format!("--scenarios {scenario} {flags}"));
    decode(bench, &address, scenario)
}

pub fn decode(bench: &Bench, address: &str, scenario: &str) -> String {
    let [nzb, folder] =
        [format!("nzbs/{scenario}-1.nzb"), scenario.to_owned()].map(|name| bench.path(&name).display().to_string());
    tool(&format!("python3 {CHECKOUT}/tests/decode_with_sabctools.py {address} {nzb} {folder}"));
    folder
}

#[test]
fn it_writes_the_nzbs_and_serves_until_stopped() {
    let bench = Bench::native();
    let (mock, address) = start_mock(&bench, "--scenarios raw,queue --jobs 2 --size 1MiB --nzb-dir out");
    assert_eq!(std::fs::read_dir(bench.path("out")).unwrap().count(), 3);
    bench.call(&format!("mock --listen {address} --size 1")).exits(1).says("--listen");
    mock.signal(Signal::TERM);
    mock.finish().exits(130);
}

#[test]
#[ignore = "needs sabctools"]
fn sabctools_decodes_what_a_run_expects_at_awkward_sizes() {
    let article = u64::from(DEFAULT_ARTICLE_SIZE);
    for size in [1, 127, 128, 129, article - 1, article, article + 1, 100 * article + 3] {
        let bench = Bench::native();
        let folder = download(&bench, "raw", &format!("--size {size}"));
        bench.call(&format!("{SMALL} --clients reference --size {size}")).exits(0);
        let expected = bench.only_leg().validation.unwrap().files.remove(0);
        assert!(
            expected.size_bytes == size && tool(&format!("sha256sum {folder}/raw-1.bin")).starts_with(&expected.sha256)
        );
    }
}
