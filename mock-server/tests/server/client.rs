//! A deliberately plain client.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use nntp_mock::input::NamedFile;
use nntp_mock::{Post, PostedFile, Profile, TestServer};

pub fn start(files: &[PostedFile], profile: &str) -> TestServer {
    start_seeded(files, profile, 1)
}

pub fn start_seeded(files: &[PostedFile], profile: &str, seed: u64) -> TestServer {
    let profile = Profile::parse(NamedFile::new("test", &format!("format_version = 1\n{profile}"))).unwrap();
    TestServer::start(&[Post { name: "job".into(), files: files.into(), password: None }], profile.provider, seed)
        .unwrap()
}

pub fn file(size: u64, article_size: u32) -> PostedFile {
    PostedFile::new(1, "a b.bin", size, article_size).unwrap()
}

pub struct Client(pub BufReader<TcpStream>);

impl Client {
    pub fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn anonymous(address: SocketAddr) -> Self {
        let mut client = Self::connect(address);
        assert!(client.status().starts_with("201 "));
        client
    }

    pub fn logged_in(address: SocketAddr) -> Self {
        let mut client = Self::anonymous(address);
        client.expect(&[("authinfo user bench", "381 "), ("AuthInfo Pass bench", "281 ")]);
        client
    }

    pub fn send(&mut self, line: &str) {
        self.0.get_mut().write_all(format!("{line}\r\n").as_bytes()).unwrap();
    }

    pub fn line(&mut self) -> Vec<u8> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).unwrap();
        line.strip_suffix(b"\r\n").expect("a line ends with CRLF").to_vec()
    }

    pub fn status(&mut self) -> String {
        String::from_utf8(self.line()).unwrap()
    }

    pub fn expect(&mut self, exchanges: &[(&str, &str)]) {
        for (command, reply) in exchanges {
            self.send(command);
            let status = self.status();
            assert!(status.starts_with(reply), "{command:?} gave {status:?}");
        }
    }

    pub fn block(&mut self) -> Vec<Vec<u8>> {
        std::iter::repeat_with(|| self.line())
            .take_while(|line| line != b".")
            .map(|line| line.strip_prefix(b".").unwrap_or(&line).to_vec())
            .collect()
    }

    pub fn body(&mut self, file: &PostedFile, part: u32) -> Vec<Vec<u8>> {
        let id = file.message_id(part);
        self.expect(&[(&format!("BODY <{id}>"), &format!("222 0 <{id}>"))]);
        self.block()
    }

    /// Decodes every part, checking each yEnc field on the way.
    pub fn download(&mut self, file: &PostedFile) -> Vec<u8> {
        let mut whole = Vec::new();
        for part in 1..=file.parts() {
            let lines = self.body(file, part);
            let (begin, range, end) = (fields(&lines[0]), fields(&lines[1]), fields(&lines[lines.len() - 1]));
            let data = decode(&lines[2..lines.len() - 1]);
            assert!(lines[0].ends_with(format!(" name={}", file.name()).as_bytes()));
            assert_eq!(begin["size"], file.size().to_string());
            assert_eq!(begin["total"], file.parts().to_string());
            assert_eq!([&begin["part"], &end["part"]], [&part.to_string(); 2]);
            assert_eq!(range["begin"], (whole.len() + 1).to_string());
            assert_eq!(range["end"], (whole.len() + data.len()).to_string());
            assert_eq!(end["size"], data.len().to_string());
            assert_eq!(end["pcrc32"], format!("{:08x}", crc32fast::hash(&data)));
            whole.extend(data);
        }
        whole
    }
}

pub fn fields(line: &[u8]) -> HashMap<String, String> {
    let words = std::str::from_utf8(line).unwrap().split(' ');
    words.filter_map(|word| word.split_once('=')).map(|(key, value)| (key.into(), value.into())).collect()
}

pub fn decode(lines: &[Vec<u8>]) -> Vec<u8> {
    let mut bytes = lines.iter().flatten().copied();
    std::iter::from_fn(|| match bytes.next()? {
        b'=' => Some(bytes.next().unwrap().wrapping_sub(106)),
        byte => Some(byte.wrapping_sub(42)),
    })
    .collect()
}

pub fn wait_for(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "never saw {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}
