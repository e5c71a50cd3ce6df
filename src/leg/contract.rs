//! The named checks of a client's API, for scenarios that ask for them.

use crate::artifact::Check;
use crate::client::{Api, Key};

/// The right key comes last, so that an API which has stopped answering does not pass as strict.
pub async fn check_keys(api: &Api) -> Vec<Check> {
    let mut checks = Vec::new();
    for (key, works, outcome) in [
        (Key::Wrong, false, "refuses a wrong key"),
        (Key::Missing, false, "refuses a missing key"),
        (Key::Right, true, "takes the right key"),
    ] {
        let answered = api.progress(key).await.is_ok();
        checks.push(check(api, format!("the queue {outcome}"), answered == works));
        let answered = api.jobs(key).await.is_ok();
        checks.push(check(api, format!("the history {outcome}"), answered == works));
    }
    checks
}

fn check(api: &Api, name: String, passed: bool) -> Check {
    Check { name, passed, exchange: api.last_exchange().filter(|_| !passed) }
}
