//! Settings, logs and change notifications.

pub use crate::bindings::wasmpane::app::host::Level;
use crate::error::Result;
use crate::imports;

/// Returns the operator's value for the declared setting `name`, or else its default. Fails if the
/// setting has neither.
pub fn setting(name: &str) -> Result<String> {
    match imports::host::setting(name) {
        Some(value) => Ok(value),
        None => Err(format!(
            "the setting `{name}` has no value: \
             declare it in `app!` with `setting = Setting::new(..)`"
        )
        .into()),
    }
}

/// Writes to the host's log, and to the client if it asked for logs.
pub fn log(level: Level, message: impl AsRef<str>) {
    imports::host::log(level, message.as_ref());
}

/// Makes the host call `describe` again, and notify clients of the lists that changed.
pub fn manifest_changed() {
    imports::host::manifest_changed();
}

/// Notifies the clients that subscribed to `uri` that the resource changed.
pub fn resource_changed(uri: &str) {
    imports::host::resource_changed(uri);
}
