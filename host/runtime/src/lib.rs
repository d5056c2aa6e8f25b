//! The WebAssembly sandbox that runs untrusted apps. This is the only crate that uses wasmtime.
//!
//! Create one [`Sandbox`], get an app's manifest with [`Sandbox::describe_app`], and pass the
//! result to [`Sandbox::create_app`] for a [`SandboxedApp`] that can be called.
//!
//! State is kept at the longest lifetime that it can have:
//!
//! | Lifetime | Module |
//! | --- | --- |
//! | The sandbox | `shared` |
//! | A tenant, and all versions of an app | `tenant` |
//! | A component, identified by its digest | `compile` |
//! | One version of an app | `app_state`, `pool` |
//! | An instance | `instance_state`, `instance` |
//! | A call | `app`, `scheduler` |
//!
//! Everything that a guest can import is in `capability`.

mod app;
mod app_state;
mod bindings;
mod call;
mod capability;
mod compile;
mod convert;
mod describe;
mod error;
mod instance;
mod instance_state;
mod limits;
mod logging;
mod network;
mod options;
mod pool;
mod sandbox;
mod scheduler;
mod setup;
mod shared;
mod stopwatch;
mod tenant;
mod threads;
mod ticker;
mod trap;
mod usage;

pub use app::SandboxedApp;
pub use call::{CallContext, CallResult, GuestNotification, InputResponses, NotificationHandler};
pub use compile::{FileFingerprint, MemoryLayout, compile_standard_input};
pub use describe::DescribedApp;
pub use error::CallError;
pub use logging::SecretMasker;
pub use options::{InstanceMode, SandboxOptions, ServerLimits};
pub use sandbox::Sandbox;
pub use setup::{AppChange, AppEvent, AppPermissions, AppSetup, ComponentSource};
pub use usage::{UsageMeter, UsageReading};
