//! The directories that are mounted in an app's instances.

use std::sync::{Arc, Once};

use wasmpane_model::{AppName, DirectoryGrant};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use crate::capability::filesystem::quota::{DirectoryQuota, DirectoryQuotaRegistry};
use crate::logging::AppLogger;
use crate::setup::{AppPermissions, AppSetup};

/// The directories of one version of an app.
pub(crate) struct AppDirectories {
    /// Writable only where both the declaration and the grant are.
    preopens: Vec<DirectoryGrant>,
    /// A message for each directory that is declared and not granted, or not granted for writing.
    denials: Vec<String>,
    denials_logged: Once,
    /// `None` if no directory is writable.
    pub(crate) quota: Option<Arc<DirectoryQuota>>,
}

impl AppDirectories {
    pub(crate) fn new(
        setup: &AppSetup,
        permissions: &AppPermissions,
        quotas: &DirectoryQuotaRegistry,
    ) -> Self {
        let app = &setup.id.name;
        let mut preopens: Vec<DirectoryGrant> = Vec::new();
        let mut denials = Vec::new();
        for declared in &permissions.declared.dirs {
            let mut grants = permissions.granted.dirs.iter();
            let grant = grants.find(|grant| grant.is_mounted_at(&declared.path));
            if grant.is_none_or(|grant| declared.writable && !grant.writable) {
                denials.push(format_missing_grant(app, &declared.path, declared.writable));
            }
            if let Some(grant) = grant
                && !preopens.iter().any(|preopen| preopen.guest == grant.guest)
            {
                preopens.push(DirectoryGrant {
                    writable: grant.writable && declared.writable,
                    ..grant.clone()
                });
            }
        }
        let writable_roots = preopens
            .iter()
            .filter(|preopen| preopen.writable)
            .map(|preopen| preopen.host.clone())
            .collect();
        Self {
            quota: quotas.get_quota(writable_roots, setup.limits.files as u64),
            preopens,
            denials,
            denials_logged: Once::new(),
        }
    }

    /// Opens the directories for a new instance.
    pub(crate) fn add_preopens(&self, builder: &mut WasiCtxBuilder, logger: &AppLogger) {
        // The guest's libc rejects a path outside its preopens without calling the host, so a
        // missing grant cannot be logged at the time of the access.
        self.denials_logged.call_once(|| {
            for denial in &self.denials {
                logger.log_denial(denial);
            }
        });
        for preopen in &self.preopens {
            let permissions = if preopen.writable {
                FsPerms::ReadWrite
            } else {
                FsPerms::ReadOnly
            };
            if let Err(error) = builder.preopened_dir(&preopen.host, &preopen.guest, permissions) {
                logger.log_denial(&format!(
                    "cannot open {} for the app's directory {:?}: {error}",
                    preopen.host.display(),
                    preopen.guest
                ));
            }
        }
    }
}

fn format_missing_grant(app: &AppName, path: &str, writable: bool) -> String {
    let access = if writable { " for writing" } else { "" };
    format!(
        "the directory {path:?} is not granted{access}; to allow it, add allow.dirs = \
         [{{ host = \"DIRECTORY\", guest = {path:?}, writable = {writable} }}] under [apps.{app}]"
    )
}
