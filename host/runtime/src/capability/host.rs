//! `wasmpane:app/host`: settings, logging, and announcements of changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use wasmpane_model::SettingValue;
use wasmpane_model::services::AppLogLevel;
use wasmtime::component::{HasData, Linker};

use crate::bindings::host;
use crate::call::GuestNotification;
use crate::capability::changes::ChangeNotifier;
use crate::capability::request::ActiveCall;
use crate::logging::AppLogger;
use crate::setup::AppChange;

/// The state that the interface uses.
pub(crate) struct HostCapability<'a> {
    pub(crate) settings: &'a BTreeMap<String, SettingValue>,
    pub(crate) logger: &'a AppLogger,
    pub(crate) change_notifier: &'a Arc<ChangeNotifier>,
    pub(crate) active_call: Option<&'a mut ActiveCall>,
    pub(crate) has_read_state: &'a mut bool,
}

impl HasData for HostCapability<'static> {
    type Data<'a> = HostCapability<'a>;
}

pub(crate) fn add_to_linker<T: 'static>(
    linker: &mut Linker<T>,
    get_capability: fn(&mut T) -> HostCapability<'_>,
) -> wasmtime::Result<()> {
    host::add_to_linker::<T, HostCapability<'static>>(linker, get_capability)
}

impl HostCapability<'_> {
    /// Ignored outside a call. A manifest change that `describe` announces would otherwise make the
    /// host call `describe` again, in an infinite loop.
    fn announce_change(&self, change: AppChange) {
        if self.active_call.is_some() {
            self.change_notifier.announce_change(change);
        }
    }
}

impl host::Host for HostCapability<'_> {
    fn setting(&mut self, name: String) -> Option<String> {
        *self.has_read_state = true;
        Some(self.settings.get(&name)?.expose_value().into())
    }

    fn log(&mut self, level: host::Level, message: String) {
        let level = match level {
            host::Level::Debug => AppLogLevel::Debug,
            host::Level::Info => AppLogLevel::Info,
            host::Level::Warning => AppLogLevel::Warning,
            host::Level::Error => AppLogLevel::Error,
        };
        self.logger.log_guest_output(level, &message);
        if let Some(call) = &mut self.active_call {
            call.send_notification(|| GuestNotification::Log {
                level,
                message: self.logger.mask_and_truncate(&message).into(),
            });
        }
    }

    fn manifest_changed(&mut self) {
        self.announce_change(AppChange::Manifest);
    }

    fn resource_changed(&mut self, uri: String) {
        self.announce_change(AppChange::Resource(uri));
    }
}
