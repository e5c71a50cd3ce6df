//! The report is a pure function of the artifact, and a client's text stays text in it.

use std::fs;

use crate::bench::{Bench, SMALL, tool};

fn run_with_markup() -> (Bench, std::path::PathBuf) {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} {} --clients ./markup,nzbget", bench.misbehaving("markup"))).exits(1);
    let page = bench.artifact_path().with_extension("html");
    (bench, page)
}

#[test]
fn rendering_again_gives_the_same_page() {
    let (bench, page) = run_with_markup();
    let artifact = bench.artifact_path().display().to_string();
    bench.call(&format!("report {artifact} --output again.html")).exits(0);
    let text = fs::read_to_string(&page).unwrap();
    assert_eq!(text, fs::read_to_string(bench.path("again.html")).unwrap());
    assert!(text.contains("1/1") && text.contains("1 unavailable") && text.contains("&lt;script&gt;"));
    assert!(!text.contains("<script") && !text.contains('\u{1b}'));

    bench.call(&format!("report {artifact} --output {artifact}")).exits(2).says("would replace the artifact");
    bench.call(&format!("report {}", page.display())).exits(2).says("not an nntp-bench artifact");
    bench.edit(&artifact, "\"format_version\": 1", "\"format_version\": 99");
    bench.call(&format!("report {artifact}")).exits(2).says("upgrade nntp-bench");
}

#[test]
#[ignore = "needs Chromium"]
fn a_browser_shows_a_clients_markup_as_text() {
    let (bench, page) = run_with_markup();
    let profile = bench.path("browser");
    let dom = tool(&format!(
        "chromium --headless --no-sandbox --user-data-dir={} --dump-dom file://{}",
        profile.display(),
        page.display()
    ));
    assert!(dom.contains("<title>nntp-bench") && dom.contains("&lt;img src=") && !dom.contains("<img"));
    assert_eq!(dom.matches("<details class=\"leg\">").count(), 2);
}
