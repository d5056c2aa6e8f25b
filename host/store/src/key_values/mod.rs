//! The entries that apps read and write through the WIT interface `storage`.

mod group_commit;
mod repository;

pub use repository::KeyValueRepository;
