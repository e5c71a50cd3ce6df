//! Most of a cluster's errors come inside a reply whose status is 200.

use serde::Deserialize;
use serde_json::Value;

use crate::load::tally::{Kind, Rejection};
use crate::load::wire::Cause;

/// A reply that is not a success, with the cluster's reason.
pub struct Problem {
    pub kind: Kind,
    pub reason: Option<String>,
}

fn reason(error: &Value) -> Option<String> {
    let error = error.pointer("/root_cause/0").unwrap_or(error);
    let text = match (error["type"].as_str(), error["reason"].as_str()) {
        (Some(kind), Some(why)) => format!("{kind}: {why}"),
        (kind, _) => kind.or(error.as_str())?.to_owned(),
    };
    Some(text.chars().take(300).collect())
}

fn not_json() -> Problem {
    Problem {
        kind: Kind::Failed(Cause::Malformed),
        reason: Some("the reply is not the JSON that a cluster sends".to_owned()),
    }
}

fn check_status(status: u16, body: &[u8]) -> Result<(), Problem> {
    let reason = || reason(&serde_json::from_slice::<Value>(body).ok()?["error"]);
    match status {
        200..300 => Ok(()),
        300..400 => Err(Problem { kind: Kind::Rejected(Rejection::Redirect), reason: None }),
        _ => Err(Problem { kind: Kind::Status(status), reason: reason() }),
    }
}

/// Returns the reply's JSON, or null if it is something else, as that of `_cat` is.
pub fn judge(status: u16, body: &[u8]) -> Result<Value, Problem> {
    check_status(status, body)?;
    let reply: Value = if body.starts_with(b"{") {
        serde_json::from_slice(body).map_err(|_| not_json())?
    } else {
        serde_json::from_slice(body).unwrap_or_default()
    };
    let parts = reply["responses"].as_array().into_iter().flatten();
    [&reply].into_iter().chain(parts).try_for_each(judge_part)?;
    Ok(reply)
}

fn judge_part(part: &Value) -> Result<(), Problem> {
    let problem = |why, error: &Value| Err(Problem { kind: Kind::Rejected(why), reason: reason(error) });
    let item_error =
        || part["items"].as_array()?.iter().find_map(|item| item.as_object()?.values().next()?.get("error"));
    if let Some(error) = part.get("error").filter(|error| !error.is_null()) {
        problem(Rejection::SearchError, error)
    } else if part["errors"] == true {
        problem(Rejection::ItemErrors, item_error().unwrap_or(&Value::Null))
    } else if part["_shards"]["failed"].as_u64() > Some(0) {
        problem(Rejection::ShardFailures, &part["_shards"]["failures"][0]["reason"])
    } else if part["_nodes"]["failed"].as_u64() > Some(0) {
        problem(Rejection::NodeFailures, &part["_nodes"]["failures"][0])
    } else if part["_shards"]["total"] == 0 && part.get("hits").is_some() {
        // A search of nothing is answered at once, and would pass for a very fast one.
        problem(Rejection::NoIndex, &"no index matches the search's pattern".into())
    } else if part["timed_out"] == true {
        problem(Rejection::TimedOut, &Value::Null)
    } else {
        Ok(())
    }
}

/// The error has how many of the `sent` documents were rejected.
pub fn judge_bulk(status: u16, body: &[u8], sent: u64) -> Result<(), (Problem, u64)> {
    #[derive(Deserialize)]
    struct Reply {
        items: Vec<Action>,
    }
    #[derive(Deserialize)]
    struct Action {
        #[serde(alias = "create")]
        index: Item,
    }
    #[derive(Deserialize)]
    struct Item {
        status: u16,
        error: Option<Value>,
    }
    check_status(status, body).map_err(|problem| (problem, sent))?;
    // It says so before the items, and reading those would cost more than making the documents.
    if memchr::memmem::find(&body[..body.len().min(100)], br#""errors":false"#).is_some() {
        return Ok(());
    }
    let items = serde_json::from_slice::<Reply>(body).map_err(|_| (not_json(), sent))?.items;
    let accepted = items.iter().filter(|action| action.index.status < 300).count() as u64;
    let reason = items.iter().find_map(|action| reason(action.index.error.as_ref()?));
    if accepted >= sent {
        Ok(())
    } else {
        Err((Problem { kind: Kind::Rejected(Rejection::ItemErrors), reason }, sent - accepted))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn errors_inside_a_200_are_errors() {
        let error = json!({"type": "t", "reason": "r"});
        let fine = json!({"timed_out": false, "_shards": {"failed": 0}});
        for (reply, outcome) in [
            (json!({"responses": [fine, {"error": {"root_cause": [error]}, "status": 400}]}), Rejection::SearchError),
            (
                json!({"responses": [{"_shards": {"failed": 1, "failures": [{"reason": error}]}}]}),
                Rejection::ShardFailures,
            ),
            (
                json!({"errors": true, "items": [{"delete": {"status": 200}}, {"update": {"error": error}}]}),
                Rejection::ItemErrors,
            ),
            (json!({"_nodes": {"failed": 2, "failures": [error]}}), Rejection::NodeFailures),
        ] {
            let problem = judge(200, reply.to_string().as_bytes()).unwrap_err();
            assert_eq!((problem.kind, problem.reason.as_deref()), (Kind::Rejected(outcome), Some("t: r")));
        }
        assert_eq!(
            judge(200, br#"{"responses": [{"timed_out": true}]}"#).unwrap_err().kind,
            Kind::Rejected(Rejection::TimedOut)
        );
        assert!(judge(200, json!({"responses": [fine]}).to_string().as_bytes()).is_ok() && judge(200, b"").is_ok());
        let of_nothing = br#"{"responses": [{"_shards": {"total": 0}, "hits": {}}]}"#;
        assert_eq!(judge(200, of_nothing).unwrap_err().kind, Kind::Rejected(Rejection::NoIndex));
        assert!(judge(200, b"{\"cut").is_err() && judge(302, b"").is_err() && judge_bulk(200, b"<html>", 1).is_err());
    }
}
