//! Sends log messages to Sentry as envelopes, in the background.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::{HeaderMap, Method};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use url::Url;

use super::Level;
use crate::load::wire::Connection;
use crate::load::{Endpoint, Trust};

const LIMIT: Duration = Duration::from_secs(5);
/// Events past this many are left out, rather than hold up the load or fill the memory.
const BACKLOG: usize = 1000;

pub struct Sentry {
    events: mpsc::Sender<Value>,
    sender: JoinHandle<Result<()>>,
}

impl Sentry {
    pub fn start(dsn: &str) -> Result<Self> {
        const FORM: &str = "--sentry-dns takes a Sentry DSN, such as https://KEY@host/PROJECT";
        let mut url = Url::parse(dsn.trim()).ok().filter(|url| !url.username().is_empty()).context(FORM)?;
        let (prefix, project) = url.path().trim_end_matches('/').rsplit_once('/').context(FORM)?;
        let target = format!("{prefix}/api/{project}/envelope/");
        let auth = format!(
            "Sentry sentry_version=7, sentry_client=nntp-bench/{}, sentry_key={}",
            env!("CARGO_PKG_VERSION"),
            url.username()
        );
        let headers = HeaderMap::from_iter([
            ("x-sentry-auth".parse()?, auth.parse()?),
            (http::header::CONTENT_TYPE, "application/x-sentry-envelope".parse()?),
        ]);
        url.set_password(None).and(url.set_username("")).ok().context(FORM)?;
        let mut endpoint = Endpoint::parse(url.as_str(), "https", &Trust::default())?;

        let (events, mut waiting) = mpsc::channel::<Value>(BACKLOG);
        let sender = tokio::spawn(async move {
            let endpoint = tokio::task::spawn_blocking(move || endpoint.resolve().map(|()| endpoint)).await??;
            let (mut connection, mut outcome) = (Connection::new(Arc::new(endpoint)), Ok(()));
            while let Some(event) = waiting.recv().await {
                let envelope =
                    format!("{}\n{}\n{event}\n", json!({"event_id": event["event_id"]}), json!({"type": "event"}));
                let message = connection.endpoint.message(&Method::POST, &target, &headers, envelope.into());
                let deliver = async {
                    let status = connection.exchange_within(LIMIT, &message, None).await?;
                    ensure!(status < 300, "it answered {status}");
                    Ok(())
                };
                outcome = outcome.and(deliver.await);
            }
            outcome
        });
        Ok(Self { events, sender })
    }

    pub(super) fn send(&self, level: Level, message: &str) {
        let system = rustix::system::uname();
        let mut event = json!({
            "event_id": hex::encode(rand::random::<[u8; 16]>()),
            "timestamp": jiff::Timestamp::now(),
            "platform": "other",
            "level": level.to_string(),
            "logger": "nntp-bench.http",
            "logentry": {"formatted": message},
            "tags": {
                "environment": format!("rust {}", env!("CARGO_PKG_RUST_VERSION")),
                "version": env!("CARGO_PKG_VERSION"),
                "platform": format!("{} {}", std::env::consts::OS, std::env::consts::ARCH),
                "server_instance": system.nodename().to_string_lossy(),
            },
        });
        if level == Level::Error {
            event["exception"] = json!({"values": [{"type": "Error", "value": message}]});
        }
        drop(self.events.try_send(event));
    }

    pub(super) async fn close(self) -> Result<()> {
        drop(self.events);
        timeout(LIMIT, self.sender).await.context("it is too slow")??
    }
}
