//! Finds what the mock and the disk can do with no client in the way.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nntp_mock::{DEFAULT_ARTICLE_SIZE, PostedFile, Provider, Spec};

use super::Stage;
use crate::artifact::{Calibration, Pinning};
use crate::probe::reader::Reader;
use crate::runtime::{Ports, Sandbox};
use crate::sidecar::{MockSidecar, ProbeSidecar};

const READING_TIME: Duration = Duration::from_millis(150);
/// A real network takes longer to get up to speed.
const FAR_READING_TIME: Duration = Duration::from_millis(600);
const CONNECTIONS: usize = 8;
const PAYLOAD_BYTES: u64 = 64 << 20;

impl Stage<'_> {
    pub async fn calibrate(&self, with_tls: bool) -> Result<Calibration> {
        let (started, mut sandbox) = (Instant::now(), self.runtime.sandbox());
        let measured = self.measure(&mut *sandbox, with_tls).await;
        let removed = sandbox.remove().await;
        let calibration = measured.and_then(|calibration| removed.map(|()| calibration));
        Ok(Calibration { took_s: started.elapsed().as_secs_f64(), ..calibration.context("cannot calibrate")? })
    }

    async fn measure(&self, sandbox: &mut dyn Sandbox, with_tls: bool) -> Result<Calibration> {
        sandbox.prepare(Ports { inside: 0, on_host: 0 }).await?;
        let sidecars = sandbox.start_sidecars().await?;
        let (mock, probe) = tokio::try_join!(MockSidecar::start(sidecars.mock), ProbeSidecar::start(sidecars.probe))?;
        let cores = probe.link().usable_cores().await?;
        let file = PostedFile::new(0, "calibration", PAYLOAD_BYTES, DEFAULT_ARTICLE_SIZE)?;

        let mock_rate = async |tls: bool, address: SocketAddr| {
            let spec = Spec {
                files: vec![file.clone()],
                provider: Provider { tls, ..Provider::default() },
                ..Spec::default()
            };
            let reader = Reader {
                host: sidecars.mock_host.to_owned(),
                port: mock.serve(self.secured(spec), address, None).await?.0,
                password: self.password.clone(),
                ca_pem: tls.then(|| self.certificates.ca_pem.clone()),
                connections: CONNECTIONS,
                ids: (1..=file.parts()).map(|part| file.message_id(part).to_string()).collect(),
                time: if self.has_far_mock { FAR_READING_TIME } else { READING_TIME },
            };
            probe.read(reader).await.context("the mock cannot be reached from the leg's network")
        };
        Ok(Calibration {
            mock_rate: mock_rate(false, sidecars.mock_listens_on).await?,
            mock_tls_rate: if with_tls { Some(mock_rate(true, sidecars.backup_listens_on).await?) } else { None },
            disk: self.runtime.disk_rates().await?,
            pinning: Pinning::of(&cores, self.arguments.pin).filter(|_| self.runtime.can_pin()),
            took_s: 0.0,
        })
    }

    pub(super) fn secured(&self, spec: Spec) -> Spec {
        Spec { certificates: Some(self.certificates.clone()), password: Some(self.password.clone()), ..spec }
    }
}
