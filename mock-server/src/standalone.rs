//! Running a mock by hand: write the NZBs, then serve until stopped.

use std::fs::{self, File};
use std::io::BufWriter;
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::Instant;

use crate::{Mock, PASSWORD, Pool, Post, Spec, USER, listen, render_nzb, size};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Address to serve on; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:1119")]
    pub listen: SocketAddr,
    /// Folder that gets one NZB per job
    #[arg(long, value_name = "DIR", default_value = "nzbs")]
    pub nzb_dir: PathBuf,
    /// Cap on bytes per second over all connections, such as 100MiB
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    pub rate: Option<NonZeroU64>,
}

/// Never returns unless it fails. Prints the address once the NZBs are written.
pub async fn serve(options: &Options, posts: Vec<Post>, spools: Vec<PathBuf>) -> Result<()> {
    let listener = listen(options.listen)
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", options.listen))?;
    let pool = Pool::new()?;
    for post in &posts {
        let path = options.nzb_dir.join(format!("{}.nzb", post.name));
        fs::create_dir_all(&options.nzb_dir)
            .and_then(|()| render_nzb(&pool, post, BufWriter::new(File::create(&path)?)))
            .with_context(|| format!("cannot write {}; choose another folder with --nzb-dir", path.display()))?;
        println!("wrote {}", path.display());
    }
    let files = posts.into_iter().flat_map(|post| post.files).collect();
    let mock = Mock::new(pool, Spec { files, spools, rate: options.rate }, Instant::now())?;
    println!("listening on {} (user {USER}, password {PASSWORD})", listener.local_addr()?);
    match mock.serve(listener).await {}
}

/// Catches Ctrl-C and SIGTERM from now on; the future ends at the first of them.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
