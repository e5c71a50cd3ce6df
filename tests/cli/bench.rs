//! Runs the program in a folder of its own, with a cache of its own.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::{Mutex, MutexGuard};

use nntp_bench::artifact::{self, Artifact, Leg, Load, Status};
use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;
use testbed::tool;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_nntp-bench");
pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");
pub const SMALL: &str = "run --size 8MiB --rounds 1 --scenarios raw";
const NOBODY: u32 = 65534;

pub struct Bench {
    folder: TempDir,
    program: PathBuf,
    user: Option<u32>,
    env: Vec<(String, String)>,
    /// An engine takes one run at a time.
    _engine: Option<MutexGuard<'static, ()>>,
}

impl Bench {
    /// As on a machine with no Docker and no client.
    pub fn native() -> Self {
        let mut bench = Self::new(None);
        bench.set("DOCKER_HOST", "unix:///nonexistent/docker.sock").set("PATH", "/nonexistent");
        bench
    }

    pub fn docker() -> Self {
        static ENGINE: Mutex<()> = Mutex::new(());
        let bench = Self::new(Some(ENGINE.lock().unwrap_or_else(|poisoned| poisoned.into_inner())));
        tool("docker info");
        bench
    }

    fn new(engine: Option<MutexGuard<'static, ()>>) -> Self {
        let folder = tempfile::Builder::new().prefix("bench").tempdir().unwrap();
        Self { folder, program: PROGRAM.into(), user: None, env: Vec::new(), _engine: engine }
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn without_root(mut self) -> Self {
        if geteuid().is_root() {
            fs::set_permissions(self.path(""), fs::Permissions::from_mode(0o777)).unwrap();
            // By another process: a file that this one has open for writing cannot be run meanwhile.
            tool(&format!("cp {PROGRAM} {}", self.path("").display()));
            (self.program, self.user) = (self.path("nntp-bench"), Some(NOBODY));
        }
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(from), "{name} has no {from}");
        self.write(name, text.replacen(from, to, 1));
    }

    pub fn copy_adapter(&self, client: &str, to: &str) {
        tool(&format!("cp -r {CHECKOUT}/clients/{client} {}", self.path(to).display()));
    }

    /// Writes an adapter for the client with that fault, and returns the flags that enter it.
    pub fn misbehaving(&self, fault: &str) -> String {
        self.call(&format!("clients new {fault}")).exits(0);
        self.edit(&format!("{fault}/adapter.toml"), "[program]\n", &format!("[program]\nenv.FAULT = \"{fault}\"\n"));
        format!("--clients ./{fault} --binary {fault}={}", misbehaving_client())
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(arguments.split_whitespace()).current_dir(self.path("")).env("XDG_CACHE_HOME", self.path("cache"));
        for variable in [
            "RUSTNZB_IMAGE",
            "NZBFAST_IMAGE",
            "SABNZBD_IMAGE",
            "NZBGET_IMAGE",
            "API_TRANSPORT",
            "ELASTICSEARCH_IMAGE",
            "ELASTIC_CREDS",
            "ELASTIC_API_KEY",
            "GITHUB_TOKEN",
        ] {
            command.env_remove(variable);
        }
        if let Some(user) = self.user {
            command.uid(user).gid(user).env("HOME", self.path("home"));
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn call(&self, arguments: &str) -> Ended {
        self.start(arguments).finish()
    }

    /// For arguments that have spaces in them.
    pub fn call_with(&self, arguments: &str, more: &[&str]) -> Ended {
        Self::spawn(self.command(arguments).args(more)).finish()
    }

    pub fn start(&self, arguments: &str) -> Running {
        Self::spawn(&mut self.command(arguments))
    }

    pub fn spawn(command: &mut Command) -> Running {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Running { progress: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
    }

    pub fn artifact_path(&self) -> PathBuf {
        let files = fs::read_dir(self.path("results")).unwrap().map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.extension().is_some_and(|ending| ending == "json") && !path.ends_with("seen.json"))
            .max()
            .unwrap()
    }

    /// Copies the newest artifact with a change, and returns the copy's name.
    pub fn tamper(&self, change: impl FnOnce(&mut serde_json::Value)) -> &'static str {
        let mut artifact = serde_json::from_slice(&fs::read(self.artifact_path()).unwrap()).unwrap();
        change(&mut artifact);
        self.write("tampered.json", artifact.to_string());
        "tampered.json"
    }

    /// The newest one.
    pub fn artifact(&self) -> Artifact {
        artifact::read(&self.artifact_path()).unwrap()
    }

    pub fn only_leg(&self) -> Leg {
        let [leg] = self.artifact().legs.try_into().unwrap();
        leg
    }

    pub fn load(&self) -> Load {
        self.only_leg().load.unwrap()
    }

    /// Of the only leg's load, each as `LABEL OUTCOME COUNT`.
    pub fn outcomes(&self) -> Vec<String> {
        self.load()
            .outcomes
            .iter()
            .map(|outcome| format!("{} {} {}", outcome.label, outcome.outcome, outcome.count))
            .collect()
    }

    pub fn statuses(&self) -> Vec<Status> {
        self.artifact().legs.iter().map(|leg| leg.status).collect()
    }

    /// Containers, networks, volumes and leg folders.
    pub fn leftovers(&self) -> Vec<String> {
        let folders = fs::read_dir(self.path("cache/nntp-bench")).into_iter().flatten();
        let folders = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut found: Vec<_> = folders.filter(|name| name.starts_with("nntp-bench-")).collect();
        for list in ["ps -a", "network ls", "volume ls"].iter().filter(|_| self._engine.is_some()) {
            found.extend(tool(&format!("docker {list} -q --filter label=nntp-bench.run")).lines().map(str::to_owned));
        }
        found
    }
}

pub fn misbehaving_client() -> String {
    Path::new(PROGRAM).with_file_name("examples/misbehaving-client").display().to_string()
}

pub struct Running {
    pub child: Child,
    progress: BufReader<ChildStderr>,
    said: String,
}

impl Running {
    /// Returns the next line of progress that has `text` in it.
    pub fn await_line(&mut self, text: &str) -> String {
        loop {
            let mut line = String::new();
            assert!(self.progress.read_line(&mut line).unwrap() > 0, "it never said {text}:\n{}", self.said);
            self.said += &line;
            if line.contains(text) {
                return line;
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn finish(mut self) -> Ended {
        let mut stdout = self.child.stdout.take().unwrap();
        let reader = std::thread::spawn(move || std::io::read_to_string(&mut stdout).unwrap());
        self.progress.read_to_string(&mut self.said).unwrap();
        Ended { code: self.child.wait().unwrap().code(), text: self.said.clone() + &reader.join().unwrap() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

pub struct Ended {
    pub code: Option<i32>,
    pub text: String,
}

impl Ended {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "no {text:?} in:\n{}", self.text);
        self
    }
}
