//! The content security policy, sandbox and permissions under which a client runs a view.

use crate::bindings::declarations::{Permissions, ViewPolicy};
use crate::extra_fields::ExtraFields;

/// What a view may load and use. An omitted list takes the server's default; an empty list requests
/// nothing.
#[derive(Clone, Debug)]
pub struct Policy {
    pub(crate) fields: ViewPolicy,
    pub(crate) extra: ExtraFields,
}

/// Defines the builder methods that `Policy` and `View` share. The type must have a method
/// `policy_mut(&mut self) -> &mut Policy`, and `Permissions` must be in scope.
macro_rules! policy_builder_methods {
    () => {
        /// Sets the origins for `fetch` and WebSockets.
        pub fn connect_domains<'a>(mut self, origins: impl IntoIterator<Item = &'a str>) -> Self {
            let origins = origins.into_iter().map(String::from).collect();
            self.policy_mut().fields.connect_domains = Some(origins);
            self
        }

        /// Sets the origins for scripts, styles, images, fonts and media.
        pub fn resource_domains<'a>(mut self, origins: impl IntoIterator<Item = &'a str>) -> Self {
            let origins = origins.into_iter().map(String::from).collect();
            self.policy_mut().fields.resource_domains = Some(origins);
            self
        }

        /// Sets the origins for nested frames.
        pub fn frame_domains<'a>(mut self, origins: impl IntoIterator<Item = &'a str>) -> Self {
            let origins = origins.into_iter().map(String::from).collect();
            self.policy_mut().fields.frame_domains = Some(origins);
            self
        }

        /// Sets the origins that `<base>` may name.
        pub fn base_uri_domains<'a>(mut self, origins: impl IntoIterator<Item = &'a str>) -> Self {
            let origins = origins.into_iter().map(String::from).collect();
            self.policy_mut().fields.base_uri_domains = Some(origins);
            self
        }

        /// Sets the tokens of the frame's `sandbox` attribute.
        pub fn sandbox<'a>(mut self, tokens: impl IntoIterator<Item = &'a str>) -> Self {
            let tokens = tokens.into_iter().map(String::from).collect();
            self.policy_mut().fields.sandbox = Some(tokens);
            self
        }

        /// Requests the camera permission.
        pub fn camera(mut self) -> Self {
            self.policy_mut().fields.permissions |= Permissions::CAMERA;
            self
        }

        /// Requests the microphone permission.
        pub fn microphone(mut self) -> Self {
            self.policy_mut().fields.permissions |= Permissions::MICROPHONE;
            self
        }

        /// Requests the geolocation permission.
        pub fn geolocation(mut self) -> Self {
            self.policy_mut().fields.permissions |= Permissions::GEOLOCATION;
            self
        }

        /// Requests permission to write to the clipboard.
        pub fn clipboard_write(mut self) -> Self {
            self.policy_mut().fields.permissions |= Permissions::CLIPBOARD_WRITE;
            self
        }

        /// Requests a stable origin. Each client has its own format for `domain`, so use a
        /// `${setting}` placeholder.
        pub fn domain(mut self, domain: &str) -> Self {
            self.policy_mut().fields.domain = Some(domain.into());
            self
        }

        /// Sets whether the client should draw a border and a background.
        pub fn prefers_border(mut self, border: bool) -> Self {
            self.policy_mut().fields.prefers_border = Some(border);
            self
        }

        /// Sets any other field of `_meta.ui`.
        pub fn ui(mut self, (name, value): (&str, serde_json::Value)) -> Self {
            self.policy_mut().extra.set_field(name, value);
            self
        }
    };
}

pub(crate) use policy_builder_methods;

impl Policy {
    policy_builder_methods!();

    fn policy_mut(&mut self) -> &mut Self {
        self
    }

    pub(crate) fn into_wit(self) -> ViewPolicy {
        ViewPolicy {
            extra: self.extra.into_wit(),
            ..self.fields
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        let fields = ViewPolicy {
            connect_domains: None,
            resource_domains: None,
            frame_domains: None,
            base_uri_domains: None,
            sandbox: None,
            permissions: Permissions::empty(),
            domain: None,
            prefers_border: None,
            extra: None,
        };
        Self {
            fields,
            extra: ExtraFields::default(),
        }
    }
}
