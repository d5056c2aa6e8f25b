//! The supported languages: how to detect, create and compile a project in each.

mod c;
mod python;
mod rust;
mod typescript;

use std::{fs, path::Path};

use anyhow::Context;

use crate::{
    embedded::{self, EmbeddedFile},
    layout::ProjectLayout,
    pack::pack_app,
};

/// Every language, in the order in which project detection tries them.
pub static LANGUAGES: &[Language] = &[
    Language {
        name: "rust",
        entry_file: "Cargo.toml",
        entry_marker: "wasmpane-sdk",
        template_files: &[embedded::RUST_TEMPLATE],
        sdk_files: &[embedded::RUST_SDK],
        compile_component: rust::compile_component,
    },
    Language {
        name: "python",
        entry_file: "app.py",
        entry_marker: "wasmpane",
        template_files: &[embedded::PYTHON_TEMPLATE, embedded::STARTER_FILES],
        sdk_files: &[embedded::PYTHON_SDK],
        compile_component: python::compile_component,
    },
    Language {
        name: "ts",
        entry_file: "package.json",
        entry_marker: ".wasmpane/guests/typescript",
        template_files: &[embedded::TYPESCRIPT_TEMPLATE],
        sdk_files: &[embedded::TYPESCRIPT_SDK],
        compile_component: typescript::compile_component,
    },
    Language {
        name: "c",
        entry_file: "app.c",
        entry_marker: "wasmpane",
        template_files: &[embedded::C_TEMPLATE, embedded::STARTER_FILES],
        sdk_files: &[embedded::C_SDK, embedded::C_BINDINGS],
        compile_component: c::compile_component,
    },
    Language {
        name: "html",
        entry_file: "app.json",
        entry_marker: "",
        template_files: &[embedded::HTML_TEMPLATE, embedded::STARTER_FILES],
        sdk_files: &[],
        compile_component: |layout| pack_app(&layout.directory),
    },
];

/// A language that apps can be written in. [`LANGUAGES`] lists them.
#[derive(Clone, Copy)]
pub struct Language {
    /// The value of `--lang`.
    pub name: &'static str,
    /// The name of the file that identifies a project in this language.
    pub entry_file: &'static str,
    /// Text that the entry file must contain, because unrelated projects use the same file name.
    entry_marker: &'static str,
    /// The files of a new project.
    pub(crate) template_files: &'static [&'static [EmbeddedFile]],
    /// The files that are unpacked into the work directory.
    pub(crate) sdk_files: &'static [&'static [EmbeddedFile]],
    /// Returns the project's component. The caller unpacks the SDK first.
    pub(crate) compile_component: fn(&ProjectLayout) -> anyhow::Result<Vec<u8>>,
}

impl Language {
    /// Returns the language whose [`name`](Self::name) is `name`.
    pub fn from_name(name: &str) -> Option<Self> {
        LANGUAGES
            .iter()
            .copied()
            .find(|language| language.name == name)
    }

    /// Whether `directory` holds a project in this language.
    pub(crate) fn matches_directory(&self, directory: &Path) -> anyhow::Result<bool> {
        let entry_path = directory.join(self.entry_file);
        if !entry_path.is_file() {
            return Ok(false);
        }
        let bytes = fs::read(&entry_path)
            .with_context(|| format!("cannot read {}", entry_path.display()))?;
        Ok(String::from_utf8_lossy(&bytes).contains(self.entry_marker))
    }
}
