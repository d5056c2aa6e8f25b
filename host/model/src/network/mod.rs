//! Web origins and the classification of IP addresses.

mod address;
mod origin;

pub use address::{is_loopback_url, is_public_address, must_bypass_proxy};
pub use origin::Origin;
