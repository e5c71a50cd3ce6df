//! A certificate authority that lives for one run, and the server's side of TLS.

use std::sync::Arc;

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

const AUTHORITY: &str = "nntp-bench test CA";
/// Under this name, which is a hash of the authority's, OpenSSL finds it in a folder.
const HASHED_NAME: &str = "437b3cd4.0";
const USUAL_NAMES: [&str; 4] = ["mock", "localhost", "127.0.0.1", "::1"];

pub const CA_FILE: &str = "ca.pem";

/// The authority's key is thrown away, so it can vouch for nothing else.
#[derive(Clone, Serialize, Deserialize)]
pub struct Certificates {
    pub ca_pem: String,
    key: Vec<u8>,
    server: Vec<u8>,
    /// From the same authority, for some other host.
    misnamed: Vec<u8>,
}

impl Certificates {
    /// Good for `mock`, for loopback, and for `more` names and addresses.
    pub fn new(more: &[String]) -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.distinguished_name.push(DnType::CommonName, AUTHORITY);
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let (authority, key) = (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);

        let issue = |names: Vec<String>| {
            let mut leaf = CertificateParams::new(names.clone())?;
            leaf.distinguished_name.push(DnType::CommonName, &names[0]);
            leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            // Strict checkers refuse a certificate without it.
            leaf.use_authority_key_identifier_extension = true;
            anyhow::Ok(leaf.signed_by(&key, &authority)?.der().to_vec())
        };
        Ok(Self {
            server: issue([&USUAL_NAMES.map(str::to_owned), more].concat())?,
            misnamed: issue(vec!["elsewhere.invalid".to_owned()])?,
            key: key.serialize_der(),
            ca_pem: authority.pem(),
        })
    }

    /// SHA-256 of the server's certificate, in hex.
    pub fn fingerprint(&self) -> String {
        hex::encode(Sha256::digest(&self.server))
    }

    /// Names and texts for a folder that serves as a CA file and as a CA path.
    pub fn trust_files(&self) -> [(&'static str, &str); 2] {
        [CA_FILE, HASHED_NAME].map(|name| (name, self.ca_pem.as_str()))
    }

    pub fn server_config(&self, misnamed: bool) -> Result<ServerConfig> {
        let (certificate, key) = (if misnamed { &self.misnamed } else { &self.server }, self.key.clone());
        Ok(ServerConfig::builder_with_provider(crypto())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.clone().into()], PrivatePkcs8KeyDer::from(key).into())?)
    }
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the other provider takes minutes to build")]
fn crypto() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

/// For a client that trusts these authorities and no others.
pub fn client_config(roots: RootCertStore) -> Result<ClientConfig> {
    let config = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
    Ok(config.with_root_certificates(roots).with_no_client_auth())
}

pub(crate) struct Acceptors {
    pub right: TlsAcceptor,
    pub misnamed: TlsAcceptor,
}

impl Acceptors {
    pub fn new(certificates: &Certificates) -> Result<Self> {
        let [right, misnamed] = [false, true].map(|misnamed| certificates.server_config(misnamed).map(Arc::new));
        Ok(Self { right: right?.into(), misnamed: misnamed?.into() })
    }
}
