//! Downloads Debian packages with the host's apt-get and mirror, but with state of its own in the
//! cache. It needs no root, and changes nothing outside that folder.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::cache::cache_dir;

pub const SUITE: &str = "trixie";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const DEFAULT_MIRROR: &str = "http://deb.debian.org/debian";
const DEBIAN_SUITES: [&str; 7] = ["bookworm", "trixie", "forky", "oldstable", "stable", "testing", "sid"];
/// apt's pattern for the packages that every Debian system has.
pub const ESSENTIAL: &str = "?essential";

pub struct Apt {
    root: PathBuf,
}

impl Apt {
    pub async fn update() -> Result<Self> {
        ensure!(
            which::which("apt-get").is_ok() && fs::exists(KEYRING)?,
            "that takes apt-get and the package debian-archive-keyring"
        );
        let root = cache_dir()?.join("apt");
        for folder in [
            "etc/apt/apt.conf.d",
            "etc/apt/preferences.d",
            "var/lib/apt/lists/partial",
            "var/cache/apt/archives/partial",
        ] {
            fs::create_dir_all(root.join(folder))?;
        }
        let sources = format!("deb [signed-by={KEYRING}] {} {SUITE} main contrib non-free\n", host_mirror().await?);
        fs::write(root.join("etc/apt/sources.list"), sources)?;
        fs::write(root.join("status"), "")?;

        // Of the host's settings, only the way to the mirror is taken: others run commands.
        let host = output_of(Command::new("apt-config").args(["dump", "Acquire::http", "Acquire::https"])).await?;
        let own = format!(
            "Dir \"{0}\"; Dir::State::status \"{0}/status\"; Dir::Etc::netrc \"/etc/apt/auth.conf\";\n\
             Dir::Etc::netrcparts \"/etc/apt/auth.conf.d\"; Acquire::Languages \"none\"; Acquire::Retries \"3\";\n\
             APT::Install-Recommends \"false\"; APT::Sandbox::User \"root\"; APT::Update::Error-Mode \"any\";\n",
            root.display()
        );
        fs::write(root.join("apt.conf"), host + &own)?;
        let apt = Self { root };
        apt.get(&["update"]).await?;
        Ok(apt)
    }

    /// Returns the files of `packages` and of all that they depend on.
    pub async fn download(&self, packages: &[&str]) -> Result<Vec<PathBuf>> {
        // apt lists only what it still has to fetch, so it is asked about an empty folder.
        let listing = self
            .get(&[&["install", "--print-uris", "-o", "Dir::Cache::archives=none", "--"], packages].concat())
            .await?;
        self.get(&[&["install", "--download-only", "--"], packages].concat()).await?;
        let names = listing.lines().filter(|line| line.starts_with('\'')).filter_map(|line| line.split(' ').nth(1));
        Ok(names.map(|name| self.root.join("var/cache/apt/archives").join(name)).collect())
    }

    async fn get(&self, arguments: &[&str]) -> Result<String> {
        output_of(
            Command::new("apt-get").env("APT_CONFIG", self.root.join("apt.conf")).args(["-qq", "-y"]).args(arguments),
        )
        .await
    }
}

async fn host_mirror() -> Result<String> {
    let format = ["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"];
    let sources = output_of(Command::new("apt-get").args(format)).await?;
    let debian = sources.lines().find_map(|line| match line.split(' ').collect::<Vec<_>>()[..] {
        [uri, suite, "main"] if DEBIAN_SUITES.contains(&suite) && uri.contains("debian") => Some(uri),
        _ => None,
    });
    Ok(debian.unwrap_or(DEFAULT_MIRROR).to_owned())
}

async fn output_of(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.context("cannot run apt")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "apt failed: {}",
        complaint.lines().find(|line| line.starts_with("E:")).unwrap_or(&complaint)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
