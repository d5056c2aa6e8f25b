//! The declaration of the app itself, and of what it needs from the operator.

use super::listing::{Icon, encode_icons};
use super::prompt::Prompt;
use super::resource::Resource;
use super::tool::Tool;
use super::view::View;
use crate::bindings::declarations::{self, Dir, Needs};
use crate::extra_fields::ExtraFields;

/// Everything that an app declares. Its methods are the options of `app!`.
#[derive(Clone, Debug)]
pub struct Manifest {
    fields: declarations::Manifest,
    extra: ExtraFields,
}

/// A value that the operator configures. If it has no default, the app does not load until the
/// operator sets it.
#[derive(Clone, Debug)]
pub struct Setting(declarations::Setting);

impl Setting {
    /// Creates a required setting. `description` is shown to the operator.
    pub fn new(name: &str, description: &str) -> Self {
        Self(declarations::Setting {
            name: name.into(),
            description: description.into(),
            secret: false,
            default: None,
        })
    }

    /// Sets the value to use if the operator configures none.
    pub fn default(self, value: &str) -> Self {
        Self(declarations::Setting {
            default: Some(value.into()),
            ..self.0
        })
    }

    /// Keeps the value out of logs, errors and placeholders.
    pub fn secret(self) -> Self {
        Self(declarations::Setting {
            secret: true,
            ..self.0
        })
    }
}

impl Manifest {
    /// Creates a manifest with no declarations. `app!` passes the crate's version.
    pub fn new(version: &str) -> Self {
        let fields = declarations::Manifest {
            version: version.into(),
            title: None,
            instructions: None,
            tools: Vec::new(),
            views: Vec::new(),
            resources: Vec::new(),
            prompts: Vec::new(),
            needs: Needs {
                http: Vec::new(),
                dirs: Vec::new(),
                settings: Vec::new(),
            },
            extra: None,
        };
        Self {
            fields,
            extra: ExtraFields::default(),
        }
    }

    /// Sets the display name.
    pub fn title(mut self, title: &str) -> Self {
        self.fields.title = Some(title.into());
        self
    }

    /// Sets the instructions for the model.
    pub fn instructions(mut self, instructions: &str) -> Self {
        self.fields.instructions = Some(instructions.into());
        self
    }

    /// Sets the icons.
    pub fn icons(mut self, icons: impl IntoIterator<Item: Into<Icon>>) -> Self {
        self.extra.set_field("icons", encode_icons(icons));
        self
    }

    /// Sets the URL of the app's website.
    pub fn website(mut self, url: &str) -> Self {
        self.extra.set_field("websiteUrl", url);
        self
    }

    /// Requests HTTP access to `origins`, such as `https://*.example.com`.
    pub fn http(mut self, origins: impl IntoIterator<Item: Into<String>>) -> Self {
        self.fields
            .needs
            .http
            .extend(origins.into_iter().map(Into::into));
        self
    }

    /// Requests a read-only directory at `path`, for use with `std::fs`.
    pub fn dir(mut self, path: &str) -> Self {
        self.fields.needs.dirs.push(Dir {
            path: path.into(),
            writable: false,
        });
        self
    }

    /// Requests a writable directory at `path`.
    pub fn writable_dir(mut self, path: &str) -> Self {
        self.fields.needs.dirs.push(Dir {
            path: path.into(),
            writable: true,
        });
        self
    }

    /// Declares a setting.
    pub fn setting(mut self, setting: Setting) -> Self {
        self.fields.needs.settings.push(setting.0);
        self
    }

    /// Lets a function add declarations that depend on settings or on the app's storage.
    pub fn with(self, declare: impl FnOnce(Self) -> Self) -> Self {
        declare(self)
    }

    /// Declares tools.
    pub fn tools(mut self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.fields
            .tools
            .extend(tools.into_iter().map(Tool::into_wit));
        self
    }

    /// Declares views.
    pub fn views(mut self, views: impl IntoIterator<Item = View>) -> Self {
        self.fields
            .views
            .extend(views.into_iter().map(View::into_wit));
        self
    }

    /// Declares resources.
    pub fn resources(mut self, resources: impl IntoIterator<Item = Resource>) -> Self {
        self.fields
            .resources
            .extend(resources.into_iter().map(Resource::into_wit));
        self
    }

    /// Declares prompts.
    pub fn prompts(mut self, prompts: impl IntoIterator<Item = Prompt>) -> Self {
        self.fields
            .prompts
            .extend(prompts.into_iter().map(Prompt::into_wit));
        self
    }

    pub(crate) fn into_wit(self) -> declarations::Manifest {
        declarations::Manifest {
            extra: self.extra.into_wit(),
            ..self.fields
        }
    }
}
