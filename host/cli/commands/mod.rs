//! One module per command. A doc comment on a clap item is its text in `--help`.

#[cfg(feature = "toolchain")]
pub(crate) mod build;
pub(crate) mod call;
#[cfg(feature = "toolchain")]
pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod completions;
pub(crate) mod data;
pub(crate) mod deploy;
#[cfg(feature = "toolchain")]
pub(crate) mod dev;
pub(crate) mod inspect;
pub(crate) mod key;
#[cfg(feature = "toolchain")]
pub(crate) mod new;
#[cfg(feature = "toolchain")]
pub(crate) mod pack;
#[cfg(feature = "oci")]
pub(crate) mod pull;
#[cfg(feature = "oci")]
pub(crate) mod push;
pub(crate) mod serve;
pub(crate) mod tenant;
pub(crate) mod token;
