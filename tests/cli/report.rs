//! The report is a pure function of the artifact, and a client's text stays text in it.

use std::fs;

use testbed::tool;

use crate::bench::{Bench, CHECKOUT, SMALL};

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
    assert!(text.contains("1&#x2f;1") && text.contains("0&#x2f;1") && text.contains("&lt;script&gt;"));
    assert!(!text.contains("<script") && !text.contains('\u{1b}'));

    bench.call(&format!("report {artifact} --output {artifact}")).exits(2).says("would replace the artifact");
    bench.call(&format!("report {} --output other.html", page.display())).exits(2).says("not an nntp-bench artifact");
    bench.edit(&artifact, "\"format_version\": 1", "\"format_version\": 99");
    bench.call(&format!("report {artifact}")).exits(2).says("upgrade nntp-bench");
}

/// Puts markup, and a formula, wherever a client or an adapter has a say.
fn with_hostile_text(bench: &Bench) -> &'static str {
    let text = "=1+1|<img src=//example.invalid>[x](//example.invalid)\n# <script> @name http://www.example.invalid";
    bench.tamper(|file| {
        for key in ["title", "version"] {
            file["clients"][0][key] = text.into();
        }
        (file["legs"][1]["reason"], file["scenarios"][0]["description"]) = (text.into(), text.into());
    })
}

#[test]
fn text_stays_text_in_markdown_and_csv_and_the_index_pools_nothing() {
    let (bench, _) = run_with_markup();
    let hostile = with_hostile_text(&bench);
    let markdown = bench
        .call(&format!("report {hostile} --format markdown --output -"))
        .exits(0)
        .says("=1+1\\|&lt;img src=//example.invalid\\>\\[x\\]")
        .text;
    assert!(["<", "\n# ", "@name", "p://", "www."].iter().all(|markup| !markdown.contains(markup)));

    bench.call(&format!("report {hostile} --format csv")).exits(0);
    let rows: Vec<_> =
        csv::Reader::from_path(bench.path("tampered.csv")).unwrap().records().map(Result::unwrap).collect();
    assert!(rows.len() == 2 && rows[0][3].starts_with("'=1+1|<img") && rows[1][9].starts_with("'="));
    assert_eq!((rows[0][15].parse().ok(), &rows[1][15]), (bench.artifact().legs[0].elapsed_s, ""));

    let both = format!("report {} {hostile}", bench.artifact_path().display());
    bench.call(&format!("{both} --format md --output -")).exits(0).says("not pooled").says("(1/1) | 0.");
    bench.call(&both).exits(0).says("index.html");
    let index = fs::read_to_string(bench.path("results/index.html")).unwrap();
    assert!(index.matches("<circle").count() == 2 && !index.contains("<img"));
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_browser_shows_it_at_any_width_with_no_error_and_no_request() {
    let bench = Bench::native();
    let flags = "--clients ./markup,reference,nzbget --rounds 3 --size 2MiB --connection-limits 1,2";
    bench.call(&format!("{SMALL} {} {flags}", bench.misbehaving("markup"))).exits(1);
    let hostile = with_hostile_text(&bench);
    bench.call(&format!("report {hostile}")).exits(0);
    bench.call(&format!("report {hostile} {}", bench.artifact_path().display())).exits(0);
    let show =
        |page: &str| tool(&format!("python3 {CHECKOUT}/tests/show_in_browser.py {}", bench.path(page).display()));

    let report = show("tampered.html");
    for text in [
        "<script>document.title='injected'</script>",
        "=1+1|<img src=",
        "MiB/s by connections",
        "reference / markup",
        "Left out: rustnzb",
    ] {
        assert!(report.contains(text), "no {text} in:\n{report}");
    }
    assert!(show("index.html").contains("=1+1|<img src="));
}

/// What this release stores must open in every later one, so the sample is never made anew to suit a change.
#[test]
fn the_stored_sample_opens_with_its_adapters_scenario_and_profiles() {
    let (bench, sample) = (Bench::native(), format!("{CHECKOUT}/results/sample.json"));
    bench.call(&format!("audit {sample}")).exits(3).says("Consistent");
    bench.call(&format!("report {sample} --output again.html")).exits(0);
    bench.call(&format!("replay {sample} --dry-run")).exits(0).says("32 legs");
}
