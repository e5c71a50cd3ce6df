//! Running a mock by hand: write the NZBs, then serve until stopped.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::fault::Rule;
use crate::tls::{CA_FILE, Certificates};
use crate::values::Speed;
use crate::{DEFAULT_PROFILE, Mock, PASSWORD, Pool, Post, Profile, Spec, USER, listen, render_nzb, size};

#[derive(clap::Args, Debug)]
pub struct Options {
    /// Address to serve on; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:1119")]
    pub listen: SocketAddr,
    /// Serve as a backup server too, on this address
    #[arg(long, value_name = "ADDR")]
    pub backup_listen: Option<SocketAddr>,
    /// Folder that gets one NZB per job and, with TLS, the certificate to trust
    #[arg(long, value_name = "DIR", default_value = "nzbs")]
    pub nzb_dir: PathBuf,
    /// The provider to imitate: a bundled name, or the path of a profile file
    #[arg(long, value_name = "NAME", default_value = DEFAULT_PROFILE, value_parser = find_profile)]
    pub profile: Profile,
    /// Cap on bytes per second over all connections, such as 100MiB
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    pub rate: Option<NonZeroU64>,
}

fn find_profile(name: &str) -> Result<Profile, String> {
    Profile::find(name).map_err(|error| format!("{error:#}"))
}

/// What there is to serve.
#[derive(Default)]
pub struct Offer {
    pub posts: Vec<Post>,
    pub spools: Vec<PathBuf>,
    /// Beside the profile's.
    pub faults: Vec<Rule>,
    pub seed: u64,
}

/// Prints the address once the NZBs are written, and the timeline at each SIGUSR1 and at the end.
pub async fn serve(options: &Options, offer: Offer, stop: impl Future<Output = ()>) -> Result<()> {
    let bind = |address: SocketAddr| {
        listen(address).with_context(|| format!("cannot listen on {address}; choose another address with --listen"))
    };
    let (main, backup) = (bind(options.listen)?, options.backup_listen.map(bind).transpose()?);
    let (pool, provider) = (Pool::new()?, options.profile.provider.with(&offer.faults, options.rate.map(Speed)));
    for post in &offer.posts {
        write(options, &format!("{}.nzb", post.name), |file| render_nzb(&pool, post, BufWriter::new(file)).map(drop))?;
    }
    let certificates = provider.tls.then(|| Certificates::new(&[options.listen.ip().to_string()])).transpose()?;
    if let Some(certificates) = &certificates {
        for (name, text) in certificates.trust_files() {
            write(options, name, |mut file| file.write_all(text.as_bytes()))?;
        }
        print(format!("TLS: trust {CA_FILE}, or pin SHA-256 {}", certificates.fingerprint()));
    }
    let files = offer.posts.into_iter().flat_map(|post| post.files).collect();
    let spec = Spec { files, spools: offer.spools, provider, certificates, seed: offer.seed, password: None };
    let (mock, mut asked) = (Mock::new(pool, spec, Instant::now())?, signal(SignalKind::user_defined1())?);
    if let Some(backup) = &backup {
        print(format!("backup on {}", backup.local_addr()?));
    }
    print(format!("listening on {} (user {USER}, password {PASSWORD})", main.local_addr()?));

    let print_timeline = || serde_json::to_string(&mock.timeline()).map(print);
    let (mut serving, mut stop) = (std::pin::pin!(mock.clone().serve(main, backup)), std::pin::pin!(stop));
    loop {
        tokio::select! {
            never = &mut serving => match never {},
            _ = asked.recv() => print_timeline()?,
            () = &mut stop => return Ok(print_timeline()?),
        }
    }
}

fn write(options: &Options, name: &str, fill: impl FnOnce(File) -> std::io::Result<()>) -> Result<()> {
    let path = options.nzb_dir.join(name);
    fs::create_dir_all(&options.nzb_dir)
        .and_then(|()| fill(File::create(&path)?))
        .with_context(|| format!("cannot write {}; choose another folder with --nzb-dir", path.display()))?;
    print(format!("wrote {}", path.display()));
    Ok(())
}

/// A reader that has gone, such as `head`, is no error.
pub fn print(text: impl std::fmt::Display) {
    drop(writeln!(std::io::stdout(), "{text}"));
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
