//! The errors on which callers of the store branch.

/// An operation that the stored data rules out, as opposed to a failure of the database.
///
/// Each variant holds a message that may be shown to the tenant.
#[derive(Debug, thiserror::Error)]
pub enum StoreRejection {
    /// The named tenant, key, app or version does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The operation conflicts with the current state.
    #[error("{0}")]
    Conflict(String),
    /// The operation would exceed a quota of the tenant.
    #[error("{0}")]
    OverQuota(String),
}
