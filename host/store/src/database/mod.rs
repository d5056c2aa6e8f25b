//! Access to SQLite or PostgreSQL. This is the only module that knows which backend is in use.
//!
//! Other modules write each query once, as a [`SqlStatement`] in SQL that both backends accept,
//! and run it on a connection from [`LazyDatabase`]. The backends are dispatched through enums,
//! because sqlx's `Any` driver needs a process-wide driver registration.

mod connection;
mod lazy;
mod limits;
mod location;
mod migration;
mod pool;
#[cfg(feature = "postgres")]
mod postgres_pool;
#[cfg(feature = "postgres")]
mod postgres_url;
mod sqlite;
mod statement;

pub(crate) use connection::{SqlConnection, WriteTransaction};
pub(crate) use lazy::LazyDatabase;
pub use limits::PostgresLimits;
pub(crate) use statement::SqlStatement;
