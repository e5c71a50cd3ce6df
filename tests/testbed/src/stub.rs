//! An HTTP server for what real ones will not do on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub enum Answer {
    Json(u16, String),
    /// These very bytes, and then it hangs up.
    Raw(&'static str),
    /// A status and one header, with a body.
    Headed(u16, String, String),
    Reset,
    Never,
}

pub struct Stub {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Stub {
    /// `answer` gets the whole request.
    pub fn start(answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        Self::start_on("127.0.0.1", answer)
    }

    pub fn start_on(host: &str, answer: impl Fn(&str) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((host, 0)).unwrap();
        let stub = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let (requests, answer) = (stub.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for socket in listener.incoming() {
                let (requests, answer) = (requests.clone(), answer.clone());
                std::thread::spawn(move || converse(BufReader::new(socket?), &requests, &*answer));
            }
        });
        stub
    }

    /// Those that start with `start`.
    pub fn requests(&self, start: &str) -> Vec<String> {
        self.requests.lock().unwrap().iter().filter(|request| request.starts_with(start)).cloned().collect()
    }
}

pub fn body_of(request: &str) -> &str {
    request.split_once("\r\n\r\n").unwrap().1
}

fn converse(
    mut socket: BufReader<TcpStream>,
    requests: &Mutex<Vec<String>>,
    answer: &dyn Fn(&str) -> Answer,
) -> std::io::Result<()> {
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if socket.read_line(&mut request)? == 0 {
                return Ok(());
            }
        }
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        socket.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request)?;
        requests.lock().unwrap().push(request.clone());
        match answer(&request) {
            Answer::Json(status, body) => {
                let content = if request.starts_with("HEAD") { "" } else { &body };
                socket.get_mut().write_all(
                    format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{content}", body.len()).as_bytes(),
                )?;
            }
            Answer::Raw(bytes) => return socket.get_mut().write_all(bytes.as_bytes()),
            Answer::Headed(status, header, body) => {
                let reply = format!("HTTP/1.1 {status} X\r\n{header}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
                socket.get_mut().write_all(reply.as_bytes())?;
            }
            Answer::Reset => {
                return Ok(rustix::net::sockopt::set_socket_linger(socket.get_ref(), Some(std::time::Duration::ZERO))?);
            }
            Answer::Never => {}
        }
    }
}
