//! A deterministic NNTP server of yEnc articles.
//!
//! An article is a pure function of its message id, and nearly all of it is sent from a pool of
//! lines that were encoded once. A job of any size therefore costs no disk, constant memory and
//! no work per byte served.

mod article;
mod catalog;
mod codec;
mod command;
mod noise;
mod nzb;
mod pool;
mod post;
mod rate;
mod server;
mod session;
pub mod size;
pub mod spool;
pub mod standalone;
mod timeline;
mod wire;
mod yenc;

pub use article::write_payload;
pub use noise::Noise;
pub use nzb::render_nzb;
pub use pool::Pool;
pub use post::{DEFAULT_ARTICLE_SIZE, Post, PostedFile};
pub use server::{Mock, Spec, listen};
pub use session::{PASSWORD, USER};
pub use timeline::{FileTimeline, Timeline};
