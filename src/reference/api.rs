//! The reference client's queue, and the HTTP API in front of it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, mpsc};

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Config, Job, nzb};
use crate::input::plain_name;

struct Queue {
    config: Config,
    rows: Mutex<Vec<Row>>,
    remaining_bytes: Arc<AtomicU64>,
    worker: mpsc::Sender<(usize, Job)>,
}

#[derive(Serialize)]
struct Row {
    id: usize,
    state: JobState,
    error: Option<String>,
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum JobState {
    Queued,
    Done,
    Failed,
}

#[derive(Deserialize)]
struct Naming {
    name: String,
}

impl Queue {
    fn rows(&self) -> MutexGuard<'_, Vec<Row>> {
        self.rows.lock().expect("no holder panics")
    }
}

pub async fn serve(config: Config, work: impl Fn(&mut Job) -> Result<()> + Send + 'static) -> Result<()> {
    let listener = TcpListener::bind(config.listen).await?;
    let (worker, jobs) = mpsc::channel();
    let queue = Arc::new(Queue { config, rows: Mutex::default(), remaining_bytes: Arc::default(), worker });
    let router = Router::new()
        .route("/status", get(status))
        .route("/jobs", get(list).post(submit))
        .layer(DefaultBodyLimit::max(1 << 30))
        .layer(from_fn_with_state(queue.clone(), authorise))
        .with_state(queue.clone());

    std::thread::spawn(move || {
        for (id, mut job) in jobs {
            let error = work(&mut job).err().map(|error| format!("{error:#}"));
            eprintln!("{}: {}", job.name, error.as_deref().unwrap_or("done"));
            queue.rows()[id] =
                Row { id, state: if error.is_none() { JobState::Done } else { JobState::Failed }, error };
        }
    });
    Ok(axum::serve(listener, router).await?)
}

async fn authorise(State(queue): State<Arc<Queue>>, request: Request, next: Next) -> Result<Response, StatusCode> {
    match request.headers().get("X-Api-Key") {
        Some(key) if *key == queue.config.api_key => Ok(next.run(request).await),
        _ => Err(StatusCode::FORBIDDEN),
    }
}

async fn status(State(queue): State<Arc<Queue>>) -> Json<Value> {
    Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "settings": queue.config.download,
        "queued_jobs": queue.rows().iter().filter(|row| row.state == JobState::Queued).count(),
        "remaining_bytes": queue.remaining_bytes.load(Ordering::Relaxed),
    }))
}

async fn list(State(queue): State<Arc<Queue>>) -> Json<Value> {
    Json(json!({ "jobs": *queue.rows() }))
}

async fn submit(
    State(queue): State<Arc<Queue>>,
    Query(naming): Query<Naming>,
    nzb: Bytes,
) -> Result<Json<Value>, (StatusCode, String)> {
    let segments = nzb::segments(&nzb).map_err(|error| (StatusCode::BAD_REQUEST, format!("not an NZB: {error}")))?;
    queue.remaining_bytes.fetch_add(segments.iter().map(|segment| segment.bytes).sum(), Ordering::Relaxed);
    let mut rows = queue.rows();
    let id = rows.len();
    let job = Job {
        settings: queue.config.download.clone(),
        name: format!("{id}-{}", plain_name(&naming.name)),
        segments,
        remaining_bytes: queue.remaining_bytes.clone(),
    };
    queue.worker.send((id, job)).map_err(|_| (StatusCode::INTERNAL_SERVER_ERROR, "the worker has ended".to_owned()))?;
    rows.push(Row { id, state: JobState::Queued, error: None });
    Ok(Json(json!({ "id": id })))
}
