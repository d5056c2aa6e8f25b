//! Tests of the store. Most run twice: on SQLite, and on a PostgreSQL server of their own.

mod bulk_writes;
mod changes;
mod database;
mod deployments;
mod key_values;
mod records;
mod secrets;
pub(crate) mod support;
mod tenants;
