//! Sends one of an adapter's requests, and keeps what was said for when something breaks.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use minijinja::Value;
use reqwest::multipart::{Form, Part};
use reqwest::redirect::Policy;
use serde_json::Value as Json;
use tokio::time::Instant;

use super::format::{Credentials, Request};
use crate::artifact::Exchange;
use crate::fixture::Job;

/// A busy client's API can stall for long, and that is not yet a failure.
const REPLY_LIMIT: Duration = Duration::from_secs(60);
/// Parsed JSON takes many times the memory of its text. A history grows with the jobs.
const REPLY_BYTES: usize = 2 << 20;
const REPLY_BYTES_PER_JOB: usize = 4 << 10;
const SHOWN_BYTES: usize = 2000;

pub struct Http {
    client: reqwest::Client,
    address: SocketAddr,
    reply_limit: usize,
    last: RefCell<Option<Exchange>>,
    /// When the latest reply was whole, before it was parsed.
    pub answered_at: Cell<Option<Instant>>,
}

impl Http {
    pub fn new(address: SocketAddr, jobs: usize) -> Result<Self> {
        // An API is plain HTTP, so no authority is trusted, and none has to be loaded.
        let no_tls = nntp_mock::tls::client_config(tokio_rustls::rustls::RootCertStore::empty())?;
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(no_tls)
            .no_proxy()
            .redirect(Policy::none())
            .timeout(REPLY_LIMIT)
            .build()?;
        Ok(Self {
            client,
            address,
            reply_limit: REPLY_BYTES + jobs * REPLY_BYTES_PER_JOB,
            last: RefCell::default(),
            answered_at: Cell::new(None),
        })
    }

    /// The same connections, with a last exchange of its own.
    pub fn fork(&self) -> Self {
        Self {
            client: self.client.clone(),
            address: self.address,
            reply_limit: self.reply_limit,
            last: RefCell::default(),
            answered_at: Cell::new(None),
        }
    }

    pub fn last_exchange(&self) -> Option<Exchange> {
        self.last.borrow().clone()
    }

    pub fn build(
        &self,
        request: &Request,
        credentials: Option<&Credentials>,
        variables: &Value,
        job: Option<&Job>,
    ) -> Result<reqwest::Request> {
        let path = request.path.text(variables)?;
        let url = format!("http://{}/{}", self.address, path.trim_start_matches('/'));
        let mut builder = match (&request.json, &request.nzb_field, job) {
            (Some(json), ..) => self.client.post(url).json(&json.value(variables)?),
            (_, Some(field), Some(job)) => {
                let nzb = Part::stream_with_length(job.nzb.clone(), job.nzb.len() as u64);
                let nzb = nzb.file_name(format!("{}.nzb", job.name)).mime_str("application/x-nzb")?;
                self.client.post(url).multipart(Form::new().part(field.clone(), nzb))
            }
            (_, _, Some(job)) if request.nzb_body => self.client.post(url).body(job.nzb.clone()),
            _ => self.client.get(url),
        };
        for (name, value) in request.query.iter().chain(credentials.iter().flat_map(|given| &given.query)) {
            builder = builder.query(&[(name, value.text(variables)?)]);
        }
        for (name, value) in request.headers.iter().chain(credentials.iter().flat_map(|given| &given.headers)) {
            builder = builder.header(name, value.text(variables)?);
        }
        if let Some((user, password)) = credentials.and_then(|given| given.basic.as_ref()) {
            builder = builder.basic_auth(user.text(variables)?, Some(password.text(variables)?));
        }
        Ok(builder.build()?)
    }

    pub async fn send(&self, request: reqwest::Request) -> Result<Json> {
        let url = request.url();
        let body = request.body().map(|body| body.as_bytes().map_or_else(|| "(multipart upload)".to_owned(), shown));
        let target = format!("{}{}", url.path(), url.query().map(|query| format!("?{query}")).unwrap_or_default());
        let asked = format!("{} {target}\n{}", request.method(), body.unwrap_or_default()).trim_end().to_owned();
        let remember = |reply: String| self.last.replace(Some(Exchange { request: asked.clone(), reply }));
        remember("no reply yet".to_owned());

        let receive = async {
            let mut response = self.client.execute(request).await.map_err(reqwest::Error::without_url)?;
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await? {
                ensure!(
                    body.len() + chunk.len() <= self.reply_limit,
                    "the reply is longer than the limit of {} MiB",
                    self.reply_limit >> 20
                );
                body.extend_from_slice(&chunk);
            }
            Ok((response.status(), body))
        };
        let (status, body) =
            receive.await.inspect_err(|error| drop(remember(format!("no reply: {}", error.root_cause()))))?;
        self.answered_at.set(Some(Instant::now()));
        remember(format!("HTTP {status}\n{}", shown(&body)).trim_end().to_owned());
        ensure!(status.is_success(), "the client answered HTTP {status}");
        serde_json::from_slice(&body).context("the client's reply is not JSON")
    }
}

fn shown(bytes: &[u8]) -> String {
    let ellipsis = if bytes.len() > SHOWN_BYTES { "…" } else { "" };
    format!("{}{ellipsis}", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN_BYTES)]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    #[tokio::test]
    async fn a_reply_without_end_or_sense_is_an_error() {
        let (ok, deep) = ("HTTP/1.1 200 OK\r\n\r\n", "[".repeat(100_000));
        for (start, repeated, cause) in [
            (ok, "1", "longer than the limit"),
            ("HTTP/1.1 200 OK\r\nContent-Length: 999999999999\r\n\r\n", "1", "longer than the limit"),
            ("HTTP/1.1 200 OK\r\nLong: ", "x", "too large"),
            ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz", "", "chunk size"),
            ("HTTP/1.1 302 Found\r\nLocation: /again\r\n\r\n", "", "HTTP 302"),
            ("\0\u{1b}[2J", "", "invalid HTTP"),
            (&format!("{ok}{deep}"), "", "recursion limit"),
            (&format!("{ok}<html>"), "", "not JSON"),
        ] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let (address, start, more) = (listener.local_addr().unwrap(), start.to_owned(), repeated.repeat(4096));
            tokio::spawn(async move {
                let mut socket = listener.accept().await.unwrap().0;
                assert!(socket.read(&mut [0; 1024]).await.unwrap() > 0);
                socket.write_all(start.as_bytes()).await.unwrap();
                while !more.is_empty() && socket.write_all(more.as_bytes()).await.is_ok() {}
            });
            let http = Http::new(address, 1).unwrap();
            let error = http.send(http.client.get(format!("http://{address}/")).build().unwrap()).await.unwrap_err();
            assert!(format!("{error:#}").contains(cause), "{cause}: {error:#}");
            assert!(http.last_exchange().unwrap().reply.len() < 2 * SHOWN_BYTES);
        }
    }
}
