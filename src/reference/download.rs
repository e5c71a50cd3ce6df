//! Fetches a job's articles, on one thread per connection.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::yenc::Part;
use super::{Job, Settings};

pub fn download(job: &Job) -> Result<()> {
    fs::create_dir_all(job.incomplete_folder())?;
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let work = || fetch(job, &next).inspect_err(|_| next.store(job.segments.len(), Ordering::Relaxed));
        let workers: Vec<_> = (0..job.settings.connections.get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })
}

fn fetch(job: &Job, next: &AtomicUsize) -> Result<()> {
    let mut connection = Connection::open(&job.settings)?;
    let (mut asked, mut part) = (VecDeque::new(), Part::default());
    loop {
        while asked.len() < job.settings.pipelining.get()
            && let Some(segment) = job.segments.get(next.fetch_add(1, Ordering::Relaxed))
        {
            connection.send(&format!("BODY <{}>", segment.id))?;
            asked.push_back(segment);
        }
        let Some(segment) = asked.pop_front() else { return connection.send("QUIT") };
        connection.expect("222")?;
        part.read(&mut connection.0)?;

        let name = Path::new(&part.name).file_name().context("an article names no file")?;
        let file = File::options().write(true).create(true).truncate(false).open(job.incomplete_folder().join(name))?;
        file.write_all_at(&part.data, part.offset)?;
        job.remaining_bytes.fetch_sub(segment.bytes, Ordering::Relaxed);
    }
}

struct Connection(BufReader<TcpStream>);

impl Connection {
    fn open(settings: &Settings) -> Result<Self> {
        let socket = TcpStream::connect((settings.host.as_str(), settings.port)).context("cannot reach the server")?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_secs(60)))?;
        let mut connection = Self(BufReader::with_capacity(256 << 10, socket));
        connection.expect("20")?;
        connection.send(&format!("AUTHINFO USER {}", settings.user))?;
        connection.expect("381")?;
        connection.send(&format!("AUTHINFO PASS {}", settings.password))?;
        connection.expect("281")?;
        Ok(connection)
    }

    fn send(&mut self, command: &str) -> Result<()> {
        Ok(self.0.get_mut().write_all(format!("{command}\r\n").as_bytes())?)
    }

    fn expect(&mut self, code: &str) -> Result<()> {
        let mut status = String::new();
        self.0.read_line(&mut status)?;
        ensure!(status.starts_with(code), "the server said {:?}", status.trim_end());
        Ok(())
    }
}
