//! Tests the adapters of the two clients that have no Debian package against replies of the shape
//! that their real builds give.

use std::sync::{Arc, Mutex};

use axum::extract::{Request, State};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::api::Progress;
use super::*;
use crate::fixture::Job;

#[derive(Default)]
struct Stub {
    reply: Value,
    /// The last one: its line, its key header and its body.
    request: String,
}

struct Sample {
    api: Api,
    stub: Arc<Mutex<Stub>>,
}

impl Sample {
    async fn new(client: &str) -> Self {
        let answer = async |State(stub): State<Arc<Mutex<Stub>>>, request: Request| {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let mut stub = stub.lock().unwrap();
            stub.request = format!("{} {} {:?} {body:?}", head.method, head.uri, head.headers.get("X-Api-Key"));
            Json(stub.reply.clone())
        };
        let (stub, listener) = (Arc::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let address = listener.local_addr().unwrap();
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(Arc::clone(&stub))).into_future());

        let places = Places::under("/", "0.0.0.0", 1, (1000, 1000));
        let offer = Offer {
            places: &places,
            server: Server::new("mock", 119, 8, "bench"),
            backup: None,
            tls: None,
            api_key: "KEY",
            memory_limit: None,
            jobs: 4,
            needs: &[],
        };
        let setup = Setup::new(&Entrant::parse(client, true).unwrap(), offer).unwrap();
        Self { api: Api::new(setup, address).unwrap(), stub }
    }

    fn given(&self, reply: Value) -> &Api {
        self.stub.lock().unwrap().reply = reply;
        &self.api
    }

    #[track_caller]
    fn assert_asked(&self, parts: &[&str]) {
        let request = &self.stub.lock().unwrap().request;
        assert!(parts.iter().all(|part| request.contains(part)), "{request}");
    }
}

#[tokio::test]
async fn jobs_are_submitted_and_their_states_mapped() {
    for client in ["rustnzb", "nzbfast"] {
        let sample = Sample::new(client).await;
        let job = Job { name: "raw-1".into(), nzb: "<nzb/>".into(), nzb_bytes: 0 };
        let submit = async |reply| sample.given(reply).submit(sample.api.prepare(&job).unwrap()).await.ok();
        assert_eq!(submit(json!({"status": true, "nzo_ids": ["id-1"]})).await.as_deref(), Some("id-1"));
        sample.assert_asked(&[
            "POST /api?",
            "mode=addfile",
            "apikey=KEY",
            r#"name=\"name\"; filename=\"raw-1.nzb\""#,
            "<nzb/>",
        ]);
        assert_eq!(submit(json!({"status": false, "error": "no files"})).await, None);

        let slots = [("Running", ""), ("Completed", ""), ("Failed", "articles missing")].map(
            |(status, why)| json!({"nzo_id": status, "status": status, "fail_message": why, "storage": "/downloads/x"}),
        );
        let reports = sample.given(json!({"history": {"slots": slots}})).jobs(Key::Right).await.unwrap();
        let endings: Vec<_> = reports.into_iter().map(|report| report.ending).collect();
        assert_eq!(endings, [None, Some(Ending::Succeeded), Some(Ending::Failed(Some("articles missing".into())))]);
        sample.assert_asked(&["GET /api?", "mode=history", "limit=8"]);

        let queue = |paused| json!({"queue": {"status": "Downloading", "kbpersec": "2.50", "mbleft": "1.00", "noofslots": 2, "paused": paused}});
        let expected = Progress {
            state: Some("Downloading".into()),
            bytes_per_second: Some(2560.0),
            remaining_bytes: Some(1048576.0),
            queued_jobs: 2,
        };
        assert_eq!(sample.given(queue(false)).progress(Key::Right).await.unwrap(), expected);
        assert!(sample.api.is_ready().await.unwrap() && !sample.given(queue(true)).is_ready().await.unwrap());

        // One of the two refuses a key with HTTP 200.
        let refusing = sample.given(json!({"status": false, "error": "API Key Incorrect"}));
        assert!(refusing.jobs(Key::Wrong).await.is_err() && refusing.progress(Key::Wrong).await.is_err());
        assert!(!refusing.is_ready().await.unwrap());
    }
}

#[tokio::test]
async fn the_real_version_and_settings_are_read_and_not_the_imitated_ones() {
    let rustnzb = Sample::new("rustnzb").await;
    assert_eq!(rustnzb.given(json!({"version": "1.4.5+abc"})).version().await.unwrap(), "1.4.5+abc");
    rustnzb.assert_asked(&["GET /api/status", "Some(\"KEY\")"]);
    let config = json!({"general": {"cache_size": 1 << 30}, "servers": [{"connections": 4, "pipelining": 4}]});
    let read_back = rustnzb.given(config).read_settings().await.unwrap();
    assert!(read_back.differences.contains(&"connections is 4, not 8".to_owned()));
    assert_eq!(
        (&*read_back.values["server.pipelining"], &*read_back.values["general.cache_size"]),
        ("4", "1073741824")
    );

    let nzbfast = Sample::new("nzbfast").await;
    assert_eq!(nzbfast.given(json!({"version": "4.5.0", "nzbfast": "1.1.4"})).version().await.unwrap(), "1.1.4");
    let config = json!({"config": {"servers": [], "nzbfast": {"window": 4, "servers": [{"connections": 100}]}}});
    let read_back = nzbfast.given(config).read_settings().await.unwrap();
    assert!(read_back.differences.contains(&"connections is 100, not 8".to_owned()));
    assert_eq!(read_back.values["daemon.window"], "4");
}
