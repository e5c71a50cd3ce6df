//! Calls the program in a scratch folder, and prints rows.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nntp_bench::artifact::{self, Artifact};
use tempfile::TempDir;

pub struct Bench {
    pub program: PathBuf,
    pub rounds: usize,
    /// What a row of growth must have in its name.
    pub only: String,
    folder: TempDir,
}

/// A server that ends when this is dropped.
pub struct Server {
    pub child: Child,
    pub port: u16,
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.kill().and_then(|()| self.child.wait()));
    }
}

impl Server {
    /// Returns once it has said `listening on ADDRESS`.
    pub fn start(command: &mut Command) -> Result<Self> {
        let mut server = Self { child: command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?, port: 0 };
        let mut lines =
            BufReader::new(server.child.stdout.as_mut().expect("it is piped")).lines().map_while(Result::ok);
        let port = lines.find_map(|line| line.strip_prefix("listening on ")?.split([' ', ':']).nth(1)?.parse().ok());
        server.port = port.with_context(|| format!("{command:?} did not start"))?;
        Ok(server)
    }
}

impl Bench {
    pub fn new(program: Option<PathBuf>, rounds: usize, only: String) -> Result<Self> {
        let program = program.unwrap_or(std::env::current_exe()?.with_file_name("nntp-bench")).canonicalize()?;
        Ok(Self { program, rounds, only, folder: tempfile::tempdir()? })
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments.split_whitespace()).current_dir(self.path(""));
        command
    }

    /// Every leg must pass.
    pub fn run(&self, flags: &str, more: &[String]) -> Result<Artifact> {
        let listing = output(self.command(&format!("run --no-trace {flags}")).args(more))?;
        artifact::read(
            &self.path(listing.lines().rfind(|line| line.ends_with(".json")).context("it wrote no artifact")?),
        )
    }

    pub fn newest_artifact(&self, folder: &str) -> Result<PathBuf> {
        let files = fs::read_dir(self.path(folder))?.flatten().map(|entry| entry.path());
        let is_one =
            |path: &PathBuf| path.extension().is_some_and(|ending| ending == "json") && !path.ends_with("seen.json");
        files.filter(is_one).max().context("it wrote no artifact")
    }

    /// For the commands that this program starts. Syncing keeps the last one's writes out of the next one's time.
    pub fn empty_cache(&self) -> Result<PathBuf> {
        let cache = self.path("cache");
        drop(fs::remove_dir_all(&cache));
        fs::create_dir(&cache)?;
        output(Command::new("sync").arg("--file-system").arg(&cache)).map(|_| cache)
    }

    /// Writes a scenario, a profile or a worker file.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.path(name), format!("format_version = 1\n{text}"))?)
    }
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().to_owned())
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak of its largest process.
    pub mib: f64,
    /// Of those seconds, the legs' own.
    pub on_clock_s: Option<f64>,
}

pub fn cost(command: &mut Command) -> Result<Cost> {
    cost_with_code(command, 0)
}

pub fn cost_with_code(command: &mut Command, exit_code: i32) -> Result<Cost> {
    // A child's peak starts from that of its parent.
    // SAFETY: it only gives free memory back.
    unsafe { libc::malloc_trim(0) };
    fs::write("/proc/self/clear_refs", "5")?;

    let said = tempfile::NamedTempFile::new()?;
    let (started, child) =
        (Instant::now(), command.stdout(said.as_file().try_clone()?).stderr(said.as_file().try_clone()?).spawn()?);
    let (mut status, mut usage) = (0, libc::rusage::default());
    // SAFETY: it writes only to the two values that it is given.
    let has_ended = unsafe { libc::wait4(child.id() as i32, &mut status, 0, &mut usage) } > 0;
    let seconds = started.elapsed().as_secs_f64();
    ensure!(has_ended && status == exit_code << 8, "{command:?} failed:\n{}", fs::read_to_string(said)?);
    Ok(Cost { seconds, mib: usage.ru_maxrss as f64 / 1024.0, on_clock_s: None })
}

pub fn percentile(values: impl IntoIterator<Item = f64>, percent: f64) -> f64 {
    let mut sorted: Vec<_> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    let rank = (percent / 100.0 * sorted.len() as f64).ceil() as usize;
    sorted.get(rank.max(1) - 1).copied().unwrap_or(f64::NAN)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values, 50.0)
}

pub fn row(what: &str, measured: String, target: &str, is_met: bool) {
    println!("{:<7}{what}: {measured} (target: {target})", if is_met { "met" } else { "MISSED" });
}

pub fn remark(what: &str, measured: String) {
    println!("{:<7}{what}: {measured}", "");
}
