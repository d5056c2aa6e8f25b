//! The only path from a guest to the network. Every request is checked against the app's policy,
//! and connects only to an address that was checked.

mod app_network;
mod clients;
mod error;
mod keep_alive;
mod policy;
mod resolver;

pub(crate) use app_network::AppNetwork;
pub(crate) use clients::OutboundClients;
pub(crate) use error::OutboundError;
