//! Two more Docker engines, each as on a machine of its own: with its own network, processes, host
//! name, /run and /tmp. A switch in a third namespace joins them to this machine.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

use crate::{eventually, tool};

/// From the range that is kept for benchmarks (RFC 2544).
pub const HERE: &str = "198.18.77.1";
pub const ADDRESSES: [&str; 2] = ["198.18.77.11", "198.18.77.12"];
pub const NAMES: [&str; 2] = ["node-a", "node-b"];
const SWITCH: &str = "nbtest-switch";

pub struct Engines {
    folder: TempDir,
    machines: Vec<Child>,
}

fn remove_network() {
    tool(&format!("ip link del nbtest0; for name in {SWITCH} nbtest-0 nbtest-1; do ip netns del $name; done; true"));
}

impl Engines {
    pub fn start() -> Self {
        let mut engines = Self { folder: tempfile::tempdir_in("/var/tmp").unwrap(), machines: Vec::new() };
        remove_network();
        let plug = |port: &str| format!("ip -n {SWITCH} link set {port} master br0 up");
        tool(&format!(
            "set -e; ip netns add {SWITCH}; ip -n {SWITCH} link add br0 up type bridge; ip link add nbtest0 type veth peer here netns {SWITCH}
             {}; ip address add {HERE}/24 dev nbtest0; ip link set nbtest0 up",
            plug("here")
        ));
        engines.make_keys();
        for (number, (address, name)) in ADDRESSES.iter().zip(NAMES).enumerate() {
            let ip = format!("ip -n nbtest-{number}");
            tool(&format!(
                "set -e; ip netns add nbtest-{number}; {ip} link add eth0 type veth peer port{number} netns {SWITCH}; {}
                 {ip} address add {address}/24 dev eth0; {ip} link set eth0 up; {ip} link set lo up",
                plug(&format!("port{number}"))
            ));
            let machine = engines.boot(number, address, name);
            engines.machines.push(machine);
        }
        for number in 0..ADDRESSES.len() {
            let log = engines.path(&format!("{number}.log"));
            let is_up = || tool(&format!("docker -H {} info >/dev/null 2>&1; echo $?", engines.host(number))) == "0";
            eventually(&format!("the engine answers; see {}", log.display()), is_up);
        }
        engines
    }

    fn boot(&self, number: usize, address: &str, name: &str) -> Child {
        let (driver, folder) = (tool("docker info -f '{{.Driver}}'"), self.path("").display().to_string());
        let script = format!(
            "set -e; hostname {name}; mount -t tmpfs none /run; mount -t tmpfs none /tmp; mkdir /run/sshd; cd {folder}; echo {{}} >{number}.json
             $(command -v sshd) -f /dev/null -h $PWD/key -o AuthorizedKeysFile=$PWD/key.pub -o StrictModes=no -o ListenAddress={address} -o MaxSessions=50
             dockerd --config-file {number}.json --data-root $PWD/{number} --storage-driver {driver} --exec-opt native.cgroupdriver=cgroupfs \
                 --cgroup-parent nbtest-{number} --insecure-registry {HERE}/32 -H unix:///run/docker.sock -H {} -H tcp://{address}:2376 \
                 --tlsverify --tlscacert ca.pem --tlscert cert.pem --tlskey key.pem",
            self.host(number)
        );
        let log = File::create(self.path(&format!("{number}.log"))).unwrap();
        let mut command = Command::new("nsenter");
        command.arg(format!("--net=/run/netns/nbtest-{number}")).args([
            "unshare",
            "--uts",
            "--pid",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            &script,
        ]);
        command
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap()
    }

    /// One certificate serves for the engines and for their clients, and one key for sshd and for its user.
    fn make_keys(&self) {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test engines");
        let (authority, key) = (
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap(),
            KeyPair::generate().unwrap(),
        );
        let certificate =
            CertificateParams::new(ADDRESSES.map(str::to_owned)).unwrap().signed_by(&key, &authority).unwrap();
        for (name, text) in
            [("ca.pem", authority.pem()), ("cert.pem", certificate.pem()), ("key.pem", key.serialize_pem())]
        {
            fs::write(self.path(name), text).unwrap();
        }
        let folder = self.path("").display().to_string();
        tool(&format!(
            "set -e; cd {folder}; ssh-keygen -q -t ed25519 -N '' -f key; echo \"* $(cat key.pub)\" >known; mkdir bin
             echo \"#!/bin/sh\nexec $(command -v ssh) -F /dev/null -i $PWD/key -o UserKnownHostsFile=$PWD/known \\\"\\$@\\\"\" >bin/ssh; chmod +x bin/ssh"
        ));
    }

    /// The first engine manages it.
    pub fn form_swarm(&self) {
        self.docker(0, &format!("swarm init --advertise-addr {} --dispatcher-heartbeat 2s", ADDRESSES[0]));
        self.docker(
            1,
            &format!("swarm join --token {} {}:2377", self.docker(0, "swarm join-token -q worker"), ADDRESSES[0]),
        );
        eventually("both nodes are ready", || self.docker(0, "node ls").matches("Ready").count() == 2);
    }

    /// Every machine sees this folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn host(&self, number: usize) -> String {
        format!("unix://{}", self.path(&format!("{number}.sock")).display())
    }

    pub fn docker(&self, number: usize, arguments: &str) -> String {
        tool(&format!("docker -H {} {arguments}", self.host(number)))
    }

    /// Containers and volumes, and networks of ours.
    pub fn leftovers(&self, number: usize) -> String {
        ["ps -aq", "volume ls -q", "network ls -q --filter label=nntp-bench.run"]
            .map(|list| self.docker(number, list))
            .concat()
    }

    /// As a power cut would.
    pub fn stop(&mut self, number: usize) {
        self.machines[number].kill().and_then(|()| self.machines[number].wait()).unwrap();
    }
}

impl Drop for Engines {
    fn drop(&mut self) {
        (0..self.machines.len()).for_each(|number| self.stop(number));
        remove_network();
        tool("sleep 1; find /sys/fs/cgroup -depth -type d -path '*/nbtest-*' -exec rmdir {} + 2>/dev/null; true");
    }
}
