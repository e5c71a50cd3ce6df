//! Where requests go, and their bytes.

use std::fmt;
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use url::{Position, Url};

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Trust {
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE")]
    pub ca_file: Option<PathBuf>,
}

/// Shown without its credentials, path and query, any of which may be secret.
#[derive(Clone)]
pub struct Endpoint {
    url: Url,
    /// Sent with every request, unless the request has its own of that name.
    headers: HeaderMap,
    pub(super) tls: Option<(TlsConnector, ServerName<'static>)>,
    pub(super) addresses: Vec<SocketAddr>,
}

/// A request, ready for the wire.
#[derive(Clone, Default)]
pub struct Message {
    pub head: Vec<u8>,
    pub body: Vec<u8>,
    pub(super) is_head: bool,
}

impl Endpoint {
    /// `scheme` is for text that names none.
    pub fn parse(text: &str, scheme: &str, trust: &Trust) -> Result<Self> {
        let text = text.trim();
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("{scheme}://{text}")) };
        let url = url.map_err(|error| anyhow!("that is not a URL ({error}); write it as http://host:port/path"))?;
        ensure!(["http", "https"].contains(&url.scheme()), "the URL must start with http:// or https://");

        let mut headers = HeaderMap::new();
        headers.insert(HOST, url[Position::BeforeHost..Position::AfterPort].parse()?);
        headers.insert(USER_AGENT, HeaderValue::from_static(env!("CARGO_PKG_NAME")));
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let tls = if url.scheme() == "https" {
            Some((Arc::new(trust.client_config()?).into(), name.try_into()?))
        } else {
            None
        };
        let mut endpoint = Self { headers, tls, addresses: Vec::new(), url };
        if let (user, password @ Some(_)) | (user @ [_, ..], password) =
            (endpoint.url.username().as_bytes(), endpoint.url.password())
        {
            let pair = format!("{}:{}", String::from_utf8_lossy(user), password.unwrap_or_default());
            endpoint.use_basic_auth(&percent_decode_str(&pair).decode_utf8_lossy())?;
        }
        Ok(endpoint)
    }

    /// Once, so that no look-up is timed.
    pub fn resolve(&mut self) -> Result<()> {
        self.addresses =
            self.url.socket_addrs(|| None).with_context(|| format!("cannot find the address of {self}"))?;
        Ok(())
    }

    pub fn use_basic_auth(&mut self, user_and_password: &str) -> Result<()> {
        self.authorise(&format!("Basic {}", BASE64_STANDARD.encode(user_and_password)))
    }

    pub fn authorise(&mut self, value: &str) -> Result<()> {
        self.headers.insert(AUTHORIZATION, value.parse().context("the credentials must be one line of plain text")?);
        Ok(())
    }

    pub fn add_headers(&mut self, headers: HeaderMap) {
        self.headers.extend(headers);
    }

    /// The URL's own path and query.
    pub fn target(&self) -> &str {
        &self.url[Position::BeforePath..Position::AfterQuery]
    }

    /// `path` goes under the URL's own path, and keeps its query.
    pub fn below(&self, path: &str) -> String {
        let query = self.url.query().map(|query| format!("{}{query}", if path.contains('?') { '&' } else { '?' }));
        format!(
            "{}/{}{}",
            self.url.path().trim_end_matches('/'),
            path.trim_start_matches('/'),
            query.unwrap_or_default()
        )
    }

    /// Writes the head that goes with the message's body.
    pub fn address(&self, message: &mut Message, method: &Method, target: &str, headers: &HeaderMap) {
        let Message { head, body, is_head } = message;
        *is_head = method == Method::HEAD;
        head.clear();
        head.extend([method.as_str(), " ", target, " HTTP/1.1\r\n"].iter().flat_map(|part| part.bytes()));
        let inherited = self.headers.iter().filter(|(name, _)| !headers.contains_key(*name));
        for (name, value) in
            inherited.chain(headers).filter(|(name, _)| ![CONTENT_LENGTH, TRANSFER_ENCODING].contains(name))
        {
            [name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"]
                .iter()
                .for_each(|part| head.extend_from_slice(part));
        }
        if !body.is_empty() || [Method::POST, Method::PUT, Method::PATCH].contains(method) {
            write!(head, "content-length: {}\r\n", body.len()).expect("a Vec takes any write");
        }
        head.extend_from_slice(b"\r\n");
    }

    pub fn message(&self, method: &Method, target: &str, headers: &HeaderMap, body: Vec<u8>) -> Message {
        let mut message = Message { body, ..Message::default() };
        self.address(&mut message, method, target, headers);
        message
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.url.origin().ascii_serialization())
    }
}

impl Trust {
    pub fn client_config(&self) -> Result<ClientConfig> {
        let mut roots = RootCertStore::empty();
        match &self.ca_file {
            Some(path) => {
                let certificates = CertificateDer::pem_slice_iter(crate::input::read_text(path)?.as_bytes())
                    .collect::<Result<Vec<_>, _>>();
                roots.add_parsable_certificates(
                    certificates.with_context(|| format!("cannot read {}", path.display()))?,
                );
                ensure!(!roots.is_empty(), "{} has no certificate; give a PEM file", path.display());
            }
            None => drop(roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)),
        }
        nntp_mock::tls::client_config(roots)
    }
}
