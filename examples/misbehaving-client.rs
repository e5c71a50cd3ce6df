//! The reference downloader with a fault that real clients do not show on demand, for the tests.
//! Its adapter passes the fault's name in `FAULT`.

use std::fs::{self, File, Permissions};
use std::hint::black_box;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nntp_bench::reference::{Job, serve};
use nntp_mock::DEFAULT_ARTICLE_SIZE;

const ARTICLE: usize = DEFAULT_ARTICLE_SIZE as usize;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let (fault, config) = (std::env::var("FAULT")?, std::env::args().next_back().context("no config")?);
    match fault.as_str() {
        "no-boot" => bail!("cannot open the database"),
        "markup" => println!("\u{1b}[31m</pre><script>document.title='injected'</script><img src=//example.invalid>"),
        // It tries each of the test's own servers, and says which it could reach.
        "explorer" => {
            for address in std::env::var("ADDRESSES")?.split(',') {
                let reached = TcpStream::connect_timeout(&address.parse()?, Duration::from_secs(2)).is_ok();
                println!("{address} {}", if reached { "open" } else { "closed" });
            }
        }
        _ => {}
    }
    serve(Path::new(&config), move |job| misbehave(&fault, job)).await
}

fn misbehave(fault: &str, job: &mut Job) -> Result<()> {
    match fault {
        "false-success" => Ok(()),
        "flipped-byte" => tamper(job, |bytes| bytes[ARTICLE + 7] ^= 1),
        "short-file" => tamper(job, |bytes| bytes.truncate(bytes.len() - 1)),
        "swapped-articles" => tamper(job, |bytes| bytes[..2 * ARTICLE].rotate_left(ARTICLE)),
        "hang" => loop {
            sleep(Duration::MAX);
        },
        "crash" => job.download().map(|()| std::process::exit(7)),
        "gives-up" => bail!("out of retries"),
        "memory-hog" => job.run().map(|()| drop(black_box(vec![1_u8; 256 << 20]))),
        "slow" => {
            // Each step of pipelining past the usual two stands for a percent.
            let (started, percent) =
                (Instant::now(), std::mem::replace(&mut job.settings.pipelining, 2.try_into()?).get() - 2);
            job.download()?;
            sleep(started.elapsed() * percent as u32 / 100);
            job.publish()
        }
        "odd-files" => {
            job.download()?;
            let (sound, folder) = (only_file(&job.incomplete_folder())?, job.complete_folder());
            fs::create_dir_all(&folder)?;
            std::os::unix::fs::symlink(&sound, folder.join("link"))?;
            std::os::unix::fs::symlink("/dev/zero", folder.join("endless"))?;
            rustix::fs::mkfifoat(rustix::fs::CWD, folder.join("pipe"), 0o600.into())?;
            File::create(folder.join("vast"))?.set_len(1 << 40)?;
            Ok(File::create(folder.join("hole"))?.set_len(fs::metadata(sound)?.len())?)
        }
        "locked" => {
            job.run()?;
            let folder = job.complete_folder();
            fs::set_permissions(only_file(&folder)?, Permissions::from_mode(0o000))?;
            fs::create_dir_all(folder.join("shut/inner"))?;
            Ok(fs::set_permissions(folder.join("shut"), Permissions::from_mode(0o000))?)
        }
        "wordy" => bail!("why ".repeat(2 << 20)),
        "babbler" => {
            let text = "x".repeat(1 << 20);
            (0..64).for_each(|_| print!("{text}"));
            spawn(move || {
                loop {
                    print!("{text}");
                    sleep(Duration::from_millis(10));
                }
            });
            job.run()
        }
        "cores" => {
            println!("{}", fs::read_to_string("/proc/self/status")?);
            job.run()
        }
        "greedy" | "frugal" => {
            job.settings.connections = if fault == "greedy" { 12 } else { 2 }.try_into()?;
            job.run()
        }
        "late-move" => {
            job.download()?;
            let (from, to) = (job.incomplete_folder(), job.complete_folder());
            spawn(move || later(|| fs::rename(from, to)));
            Ok(())
        }
        // It is in one long system call when it is to be frozen.
        "flusher" => {
            job.run()?;
            let mut scratch = File::create(job.complete_folder().join("scratch"))?;
            spawn(move || scratch.write(&vec![0; 2 << 30]).and_then(|_| scratch.sync_all()));
            Ok(())
        }
        // The file has its full size when success is reported, and its last bytes come later.
        "late-write" => {
            let mut head = Vec::new();
            tamper(job, |bytes| head.extend(bytes.splice(..8, [0; 8])))?;
            let file = File::options().write(true).open(only_file(&job.complete_folder())?)?;
            spawn(move || later(|| file.write_all_at(&head, 0)));
            Ok(())
        }
        _ => job.run(),
    }
}

fn later<T>(work: impl FnOnce() -> T) -> T {
    sleep(Duration::from_secs(3));
    work()
}

fn only_file(folder: &Path) -> Result<std::path::PathBuf> {
    Ok(fs::read_dir(folder)?.next().context("no file")??.path())
}

fn tamper(job: &Job, change: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
    job.download()?;
    let path = only_file(&job.incomplete_folder())?;
    let mut bytes = fs::read(&path)?;
    change(&mut bytes);
    fs::write(path, bytes)?;
    job.publish()
}
