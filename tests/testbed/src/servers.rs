//! A real nginx and a real image registry, each with its files in a given folder.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::eventually;

pub fn free_address() -> String {
    free_address_on("127.0.0.1")
}

pub fn free_address_on(host: &str) -> String {
    TcpListener::bind((host, 0)).unwrap().local_addr().unwrap().to_string()
}

pub struct Nginx {
    process: Child,
    pub address: String,
}

impl Nginx {
    /// It logs each request's status to `access.log`.
    pub fn start(folder: &Path, listen_options: &str, server: &str) -> Self {
        Self::start_on(free_address(), folder, listen_options, server)
    }

    pub fn start_on(address: String, folder: &Path, listen_options: &str, server: &str) -> Self {
        let folders =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path temp;")).concat();
        let http = format!(
            "{folders} log_format f $status; access_log access.log f; server {{ listen {address} {listen_options}; {server} }}"
        );
        let config = format!("daemon off; master_process off; pid nginx.pid; events {{}} http {{ {http} }}");
        fs::write(folder.join("nginx.conf"), config).unwrap();
        let process =
            Command::new("nginx").args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(folder).spawn().unwrap();
        eventually("nginx listens", || folder.join("nginx.pid").exists());
        Self { process, address }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

pub struct Registry {
    server: Child,
    pub address: String,
}

impl Registry {
    pub fn start(folder: &Path, address: String) -> Self {
        let storage = folder.join("registry").display().to_string();
        fs::write(
            folder.join("registry.yml"),
            format!("version: 0.1\nstorage: {{filesystem: {{rootdirectory: {storage}}}}}\nhttp: {{addr: '{address}'}}"),
        )
        .unwrap();
        let mut command = Command::new("docker-registry");
        let server = command
            .arg("serve")
            .arg(folder.join("registry.yml"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the registry listens", || TcpStream::connect(&address).is_ok());
        Self { server, address }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}
