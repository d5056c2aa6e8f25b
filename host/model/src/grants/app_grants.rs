//! The origins and directories that an operator grants to an app.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::network::Origin;

/// An app's `allow` table. The app gets the intersection of these grants and its declared needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AppGrants {
    /// The origins that the app and its views may connect to.
    pub http: Vec<Origin>,
    /// The subset of `http` that a tenant granted and the operator did not name. These origins must
    /// resolve to public addresses.
    #[serde(skip)]
    pub public_only: Vec<Origin>,
    /// The exact origins whose DNS names may resolve to loopback or private addresses. An entry has
    /// no effect unless `http` covers it. Only the operator can set this.
    #[serde(skip)]
    pub private: Vec<Origin>,
    /// Additional origins that only the app's views may connect to.
    pub view: Vec<Origin>,
    /// The directories that the app may open.
    pub dirs: Vec<DirectoryGrant>,
}

impl AppGrants {
    /// Returns the exact origins that may be reached at a loopback or private address.
    ///
    /// Whoever controls the DNS records of a name chooses its address, so a name must be in
    /// `private`. An IP literal or `localhost` states its address, so its own grant is sufficient.
    pub fn list_unrestricted_origins(&self) -> Vec<Origin> {
        let fixed_origins = self
            .http
            .iter()
            .filter(|origin| origin.has_fixed_address() && !self.public_only.contains(origin));
        fixed_origins.chain(&self.private).cloned().collect()
    }
}

/// A host directory that is mounted in the guest's file system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DirectoryGrant {
    /// The directory's path on the host.
    pub host: PathBuf,
    /// The mount point, which the app must declare.
    pub guest: String,
    /// Whether the app may modify the directory's contents.
    #[serde(default)]
    pub writable: bool,
}

impl DirectoryGrant {
    /// Returns whether the mount point equals `guest_path`, compared by path components.
    pub fn is_mounted_at(&self, guest_path: &str) -> bool {
        Path::new(&self.guest) == Path::new(guest_path)
    }
}
