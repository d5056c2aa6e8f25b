//! The configuration of one app, and the events that the app sends to its owner.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tokio::sync::mpsc::UnboundedSender;
use wasmpane_model::manifest::raw::RawNeeds;
use wasmpane_model::{AppGrants, AppId, AppLimits, AppName, Digest, SettingValue};

/// The location of a component's bytes.
#[derive(Clone, Debug)]
pub enum ComponentSource {
    /// A file that the operator named. It is compiled in this process.
    File(PathBuf),
    /// A file that was pulled from a registry. It is compiled in a child process, like an upload,
    /// unless the sandbox has no compiler program.
    Pulled(PathBuf),
    /// A tenant's upload in the component store. It is untrusted input for the compiler too, so it
    /// is compiled in a child process.
    Upload(Digest),
}

/// An app as the operator configured it.
#[derive(Clone)]
pub struct AppSetup {
    /// Identifies the app in the log, and selects its storage.
    pub id: AppId,
    /// The location of its component.
    pub source: ComponentSource,
    /// Its resource limits.
    pub limits: AppLimits,
    /// The settings that it can read. Its `describe` export can read only the plain ones.
    pub settings: BTreeMap<String, SettingValue>,
    /// Receives the changes that the app announces, at a bounded rate. Events are discarded if the
    /// channel is closed.
    pub event_sender: UnboundedSender<AppEvent>,
}

/// A change that an app announced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AppEvent {
    /// The app that announced it.
    pub app: AppName,
    /// What changed.
    pub change: AppChange,
}

/// The part of an app that changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum AppChange {
    /// The result of its `describe` export.
    Manifest,
    /// The resource with this URI.
    Resource(String),
}

/// What an app declares and what the operator grants. The app gets the intersection.
#[derive(Clone, Debug, Default)]
pub struct AppPermissions {
    /// From the manifest, with placeholders resolved.
    pub declared: RawNeeds,
    /// From the configuration.
    pub granted: AppGrants,
}
