use std::num::NonZeroU64;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use nntp_mock::standalone::{Offer, Options, serve, stop_signal};
use nntp_mock::{DEFAULT_ARTICLE_SIZE, Post, size};

/// Writes NZBs of random files, then serves their articles until stopped.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    /// Payload per job
    #[arg(long, default_value = "512MiB", value_parser = size::parse)]
    size: NonZeroU64,
    /// Number of NZBs
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    jobs: u32,
    /// Decoded bytes per article
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_ARTICLE_SIZE)]
    article_size: u32,
    /// Chooses the payloads and the faults
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let Arguments { options, size, jobs, article_size, seed } = Arguments::parse();
    let posts = (1..=jobs)
        .map(|job| Post::single(seed, &format!("job-{job}"), size.get(), article_size))
        .collect::<Result<_>>()?;
    serve(&options, Offer { posts, seed, ..Offer::default() }, stop_signal()?).await?;
    Ok(ExitCode::from(130))
}
