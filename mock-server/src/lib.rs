//! A deterministic NNTP server of yEnc articles.
//!
//! An article is a pure function of its message id, and nearly all of it is sent from a pool of
//! lines that were encoded once. A job of any size therefore costs no disk, constant memory and
//! no work per byte served.
//!
//! A [`Profile`] adds TLS, distance, limits and faults. For a test suite, start with [`TestServer`].

mod article;
mod background;
mod catalog;
mod codec;
mod command;
mod connection;
mod distance;
pub mod fault;
#[doc(hidden)]
pub mod input;
mod message_id;
mod noise;
mod nzb;
mod pool;
mod post;
mod profile;
mod rate;
mod recorder;
mod server;
mod session;
pub mod size;
pub mod spool;
pub mod standalone;
mod store;
#[doc(hidden)]
pub mod system;
mod timeline;
mod timer;
pub mod tls;
pub mod values;
mod wire;
mod yenc;

pub use article::write_payload;
pub use background::TestServer;
pub use noise::{Noise, derive_seed};
pub use nzb::render_nzb;
pub use pool::Pool;
pub use post::{DEFAULT_ARTICLE_SIZE, Post, PostedFile};
pub use profile::{DEFAULT_PROFILE, Profile, Provider};
pub use server::{Mock, Spec, listen};
pub use session::{PASSWORD, USER};
pub use timeline::{FaultRecord, FileTimeline, Timeline};
#[doc(hidden)]
pub use timer::Timer;
