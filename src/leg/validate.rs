//! Matches the files that a client left against those that it had to produce. Names play no part,
//! unless restoring them is the scenario's task.

use std::collections::HashMap;

use nntp_mock::size;

use super::fault::Fault;
use crate::artifact::{ValidatedFile, Validation};
use crate::fixture::ExpectedFile;
use crate::probe::{Content, FoundFile, Output};

const LISTED_FILES: usize = 100;

pub fn validate(expected: &[ExpectedFile], output: &Output, hash_s: f64) -> (Validation, Result<(), Fault>) {
    let found = &output.files;
    let mut unclaimed: HashMap<(u64, &str), Vec<usize>> = HashMap::new();
    for (index, file) in found.iter().enumerate().rev() {
        if let Content::Sha256(sha256) = &file.content {
            unclaimed.entry((file.size, sha256)).or_default().push(index);
        }
    }
    let mut spare: Vec<_> = found.iter().map(Some).collect();
    let mut files: Vec<_> = (expected.iter())
        .map(|file| {
            let index = unclaimed.get_mut(&(file.size, &file.sha256)).and_then(|copies| {
                let rightly_named = copies.iter().position(|&index| has_name(&found[index].path, &file.name));
                rightly_named.map(|place| copies.remove(place)).or_else(|| copies.pop())
            });
            let found_as = index.and_then(|index| spare[index].take()).map(|found| found.path.clone());
            ValidatedFile { name: file.name.clone(), size_bytes: file.size, sha256: file.sha256.clone(), found_as }
        })
        .collect();
    files.sort_by_key(|file| file.found_as.is_some());

    let spare: Vec<_> = spare.into_iter().flatten().collect();
    let unmatched = files.iter().filter(|file| file.found_as.is_none()).count();
    let verdict =
        if unmatched == 0 { check_names(expected, &files) } else { Err(explain(&files[0], unmatched - 1, &spare)) };
    files.truncate(LISTED_FILES);
    let (expected_files, extra_files) = (expected.len(), spare.len() + output.unlisted_files);
    (Validation { expected_files, matched_files: expected_files - unmatched, extra_files, hash_s, files }, verdict)
}

fn has_name(path: &str, name: &str) -> bool {
    path.rsplit('/').next() == Some(name)
}

/// `files` are in the order of `expected`, since all were matched.
fn check_names(expected: &[ExpectedFile], files: &[ValidatedFile]) -> Result<(), Fault> {
    for file in expected.iter().zip(files).filter(|(expected, _)| expected.must_keep_name).map(|(_, file)| file) {
        let path = file.found_as.as_deref().unwrap_or_default();
        if !has_name(path, &file.name) {
            return Err(Fault::failed(format!(
                "the client reported success, but {path} did not get back its name, {}",
                file.name
            )));
        }
    }
    Ok(())
}

fn explain(missing: &ValidatedFile, others: usize, spare: &[&FoundFile]) -> Fault {
    let (name, wanted) = (&missing.name, missing.size_bytes);
    let finding = match spare.iter().min_by_key(|file| file.size.abs_diff(wanted)) {
        None => format!("there is no {name} ({}), nor any other file in its place", size::display(wanted)),
        Some(FoundFile { path, content: Content::Forbidden, .. }) => format!("its permissions let nobody read {path}"),
        Some(FoundFile { path, content: Content::Unreadable(error), .. }) => {
            return Fault::error(format!("cannot read {path}: {error}"));
        }
        Some(FoundFile { path, size, .. }) if *size == wanted => {
            format!("{path} has the size of {name} and the wrong SHA-256")
        }
        Some(FoundFile { path, size, .. }) => {
            format!("no file has the {wanted} bytes of {name}; the nearest is {path}, with {size}")
        }
    };
    let more = if others > 0 { format!("; {others} more files are missing or wrong") } else { String::new() };
    Fault::failed(format!("the client reported success, but {finding}{more}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::artifact::Status;

    fn expected(hashes: &[&str]) -> Vec<ExpectedFile> {
        hashes
            .iter()
            .map(|&hash| ExpectedFile {
                name: format!("{hash}.bin"),
                size: 5,
                sha256: hash.into(),
                must_keep_name: false,
            })
            .collect()
    }

    fn found(files: &[(&str, &str)]) -> Output {
        let file = |&(path, sha256): &(&str, &str)| FoundFile {
            path: path.into(),
            size: 5,
            content: Content::Sha256(sha256.into()),
        };
        Output { files: files.iter().map(file).collect(), unlisted_files: 0 }
    }

    #[test]
    fn renamed_files_match_and_extra_ones_do_no_harm() {
        let (validation, verdict) =
            validate(&expected(&["a", "b"]), &found(&[("x/1", "b"), ("2", "c"), ("3", "a")]), 0.0);
        assert!(verdict.is_ok());
        assert_eq!((validation.matched_files, validation.extra_files), (2, 1));
        assert_eq!(validation.files[0].found_as.as_deref(), Some("3"));
    }

    #[test]
    fn a_name_counts_where_the_client_had_to_restore_it() {
        let expected = [ExpectedFile { must_keep_name: true, ..expected(&["a"]).remove(0) }];
        assert!(validate(&expected, &found(&[("job/7f3e", "a"), ("job/a.bin", "a")]), 0.0).1.is_ok());
        assert!(validate(&expected, &found(&[("job/7f3e", "a")]), 0.0).1.unwrap_err().reason.contains("its name"));
    }

    #[test]
    fn one_file_cannot_stand_for_two() {
        let (validation, verdict) = validate(&expected(&["a", "a"]), &found(&[("1", "a")]), 0.0);
        assert_eq!((validation.matched_files, verdict.unwrap_err().status), (1, Status::Failed));
    }

    #[test]
    fn a_file_that_we_cannot_read_is_not_the_clients_fault() {
        let mut output = found(&[("1", "a")]);
        output.files[0].content = Content::Unreadable("I/O error".into());
        let (_, verdict) = validate(&expected(&["a"]), &output, 0.0);
        assert_eq!(verdict.unwrap_err().status, Status::Error);
    }
}
