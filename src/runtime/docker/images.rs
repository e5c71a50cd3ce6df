//! Finds, pulls, imports and removes images.

use std::io::{BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bollard::errors::Error;
use bollard::query_parameters::{CreateImageOptions, InspectImageOptions, ListImagesOptions, RemoveImageOptions};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use tokio_util::io::ReaderStream;

use super::bundle::{Bundle, LIBRARY_DIR};
use super::{Docker, if_found, with_label};
use crate::artifact::Image;
use crate::cache::cache_dir;
use crate::progress::{Task, say};
use crate::runtime::OWN_PROGRAM;

/// On every image that we make, with its kind.
const KIND_LABEL: &str = "nntp-bench.image";
/// On an image that has a bare program in place of an entrypoint, with its path.
const PROGRAM_LABEL: &str = "nntp-bench.program";
const OWN_REPOSITORIES: &str = "nntp-bench/";
/// Each build of a client or of the harness makes an image. The newest few are worth keeping.
const KEPT_BUNDLES: usize = 8;
/// Marks the errors, from Go's network code, that mean that no registry answered at all.
const UNREACHABLE: [&str; 6] =
    ["dial tcp", "dial udp", "proxyconnect", "Client.Timeout", "TLS handshake timeout", "context deadline exceeded"];

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ImageKind {
    Helper,
    Binary,
    Debian,
    /// The first half of making a Debian image.
    Stage,
}

impl ImageKind {
    pub fn reference(self, key: &str) -> String {
        format!("{OWN_REPOSITORIES}{self}:{key}")
    }
}

pub struct Found {
    pub image: Image,
    pub bare: Option<PathBuf>,
}

pub struct RegistryError(pub String);

impl RegistryError {
    /// As opposed to a registry that answered and refused.
    pub fn is_unreachable(&self) -> bool {
        UNREACHABLE.iter().any(|mark| self.0.contains(mark))
    }
}

impl From<Error> for RegistryError {
    fn from(error: Error) -> Self {
        Self(match error {
            Error::DockerResponseServerError { message, .. } | Error::DockerStreamError { error: message } => message,
            other => other.to_string(),
        })
    }
}

impl Docker {
    pub(super) async fn find_image(&self, reference: &str) -> Result<Option<Found>> {
        let Some(details) = if_found(self.api.inspect_image(reference, None::<InspectImageOptions>).await)? else {
            return Ok(None);
        };
        let digests = details.repo_digests.unwrap_or_default();
        let of_this_repository =
            |digest: &&String| digest.split('@').next().is_some_and(|name| reference.contains(name));
        let mut digest = digests.iter().find(of_this_repository).or(digests.first()).cloned();
        // The containerd store gives a digest also to what no registry holds.
        let is_of_containerd = self
            .info
            .driver_status
            .iter()
            .flatten()
            .flatten()
            .any(|word| word.starts_with("io.containerd.snapshotter"));
        let was_pulled = details.identity.and_then(|identity| identity.pull).is_some_and(|pulls| !pulls.is_empty());
        if let Some(name) = digest.take_if(|_| is_of_containerd && !was_pulled)
            && !name.starts_with(OWN_REPOSITORIES)
        {
            match self.ask_registry(&name).await {
                Ok(()) => digest = Some(name),
                Err(RegistryError(why)) => {
                    say(format!("warning: no registry vouches for {reference}, so it counts as local: {why}"))
                }
            }
        }
        // An image that was built on one of ours has the label too, but may have its own entrypoint.
        let config = details.config.unwrap_or_default();
        let program = config.labels.and_then(|mut labels| labels.remove(PROGRAM_LABEL));
        let bare = program.filter(|program| config.entrypoint == Some(vec![program.clone()])).map(PathBuf::from);
        let image = Image { reference: reference.to_owned(), id: details.id.unwrap_or_default(), digest };
        Ok(Some(Found { image, bare }))
    }

    pub(super) async fn existing_image(&self, reference: &str) -> Result<Found> {
        self.find_image(reference).await?.with_context(|| format!("the engine did not keep {reference}"))
    }

    pub(super) async fn pull(&self, reference: &str) -> Result<(), RegistryError> {
        // With no tag, the engine would pull all of them.
        let has_tag = reference.rsplit('/').next().is_some_and(|name| name.contains([':', '@']));
        let tag = (!has_tag).then(|| "latest".to_owned());
        let options = CreateImageOptions { from_image: Some(reference.to_owned()), tag, ..Default::default() };
        let mut task = None;
        let steps = self.api.create_image(Some(options), None, None).try_for_each(|step| {
            let task = task.get_or_insert_with(|| Task::start(format!("Pulling {reference}")));
            task.detail(format!("{} {}", step.status.unwrap_or_default(), step.id.unwrap_or_default()));
            std::future::ready(Ok(()))
        });
        Ok(steps.await?)
    }

    /// Whether a pull would work. It downloads nothing.
    pub(super) async fn ask_registry(&self, reference: &str) -> Result<(), RegistryError> {
        Ok(self.api.inspect_registry_image(reference, None).await.map(drop)?)
    }

    pub(super) async fn import(
        &self,
        (kind, key): (ImageKind, &str),
        program: &Path,
        tar: impl Stream<Item = std::io::Result<Bytes>> + Send + 'static,
    ) -> Result<Found> {
        let (reference, program) = (kind.reference(key), serde_json::to_string(program)?);
        let changes = vec![
            format!("LABEL {KIND_LABEL}={kind} {PROGRAM_LABEL}={program}"),
            format!("ENTRYPOINT [{program}]"),
            format!("ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LD_LIBRARY_PATH={LIBRARY_DIR}"),
        ];
        let options = CreateImageOptions {
            from_src: Some("-".to_owned()),
            repo: Some(reference.clone()),
            changes,
            ..Default::default()
        };
        self.api.create_image(Some(options), Some(bollard::body_try_stream(tar)), None).try_collect::<Vec<_>>().await?;
        self.existing_image(&reference).await
    }

    /// The image is named after its content, so an older build can never stand in for it.
    pub(super) async fn import_bundle(&self, kind: ImageKind, bundle: Bundle, program: &Path) -> Result<Found> {
        let (ours, theirs) = (std::env::consts::ARCH, self.info.architecture.as_deref().unwrap_or_default());
        ensure!(
            ours == theirs,
            "this machine is {ours} and the engine {theirs}; run nntp-bench from the image that its Dockerfile builds"
        );
        let key = bundle.key()?;
        self.images_in_use.borrow_mut().push(kind.reference(&key));
        if let Some(found) = self.find_image(&kind.reference(&key)).await? {
            return Ok(found);
        }
        self.remove_images(&format!("{KIND_LABEL}={kind}"), KEPT_BUNDLES).await?;
        self.import((kind, &key), program, spool(move |out| bundle.write(out)).await?).await
    }

    /// The image that the sidecars run from: this program, and its libraries.
    pub async fn own_image(&self) -> Result<&str> {
        let make = async || {
            let mut bundle = Bundle::default();
            let program = bundle.add_executable(env!("CARGO_PKG_NAME"), Path::new(OWN_PROGRAM))?;
            anyhow::Ok(self.import_bundle(ImageKind::Helper, bundle, &program).await?.image.reference)
        };
        Ok(self.helper_image.get_or_try_init(make).await?)
    }

    /// Returns how many went.
    pub async fn remove_own_images(&self) -> Result<usize> {
        self.images_in_use.take();
        self.remove_images(KIND_LABEL, 0).await
    }

    async fn remove_images(&self, label: &str, keep_newest: usize) -> Result<usize> {
        let options = ListImagesOptions { filters: with_label(label), ..Default::default() };
        let mut images = self.api.list_images(Some(options)).await?;
        images.sort_by_key(|image| -image.created);
        let mut removed = 0;
        for image in images.iter().skip(keep_newest) {
            // A user's image that was built on ours inherits the label, and is told by its name.
            let is_spare =
                |name: &&String| name.starts_with("nntp-bench/") && !self.images_in_use.borrow().contains(name);
            for name in image.repo_tags.iter().filter(is_spare) {
                removed += usize::from(self.remove_image(name).await);
            }
        }
        Ok(removed)
    }

    /// One that a container is using stays.
    pub(super) async fn remove_image(&self, reference: &str) -> bool {
        self.api.remove_image(reference, None::<RemoveImageOptions>, None).await.is_ok()
    }
}

/// Runs `write` on another thread into a nameless file, and streams that.
pub async fn spool(
    write: impl FnOnce(&mut dyn Write) -> Result<()> + Send + 'static,
) -> Result<ReaderStream<tokio::fs::File>> {
    let fill = move || {
        // The system's temporary folder is often in memory, and an image can be large.
        std::fs::create_dir_all(cache_dir()?)?;
        let mut file = tempfile::tempfile_in(cache_dir()?)?;
        write(&mut BufWriter::with_capacity(1 << 20, &file))?;
        file.rewind()?;
        anyhow::Ok(file)
    };
    Ok(ReaderStream::with_capacity(tokio::task::spawn_blocking(fill).await??.into(), 1 << 20))
}
