//! An author's project: a directory of sources in one language that builds into one component.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use wasmpane_model::{AppName, files::write_atomically};

use crate::{
    language::{LANGUAGES, Language},
    layout::ProjectLayout,
    unpack::{unpack_sdk, write_if_changed},
};

/// Replaced with the project's name in a template's files.
const NAME_PLACEHOLDER: &str = "app-name";

/// A directory that builds into `<directory name>.wasm`.
#[derive(Clone)]
pub struct AppProject {
    layout: ProjectLayout,
    name: AppName,
    language: Language,
}

impl AppProject {
    /// Returns the project in `directory`, or `None` if it has the entry file of no language.
    ///
    /// # Errors
    ///
    /// Fails if an entry file cannot be read, or if the directory's name is not a valid app name.
    pub fn detect_in(directory: &Path) -> anyhow::Result<Option<Self>> {
        for &language in LANGUAGES {
            if language.matches_directory(directory)? {
                return Self::from_directory(directory, language).map(Some);
            }
        }
        Ok(None)
    }

    /// Writes the template and the SDK of `language` to `directory`.
    ///
    /// # Errors
    ///
    /// Fails if `directory` is not empty, cannot be written, or is not named like an app.
    pub fn create_from_template(directory: &Path, language: Language) -> anyhow::Result<Self> {
        let absolute_path = std::path::absolute(directory)?;
        let directory_name = absolute_path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let name: AppName = directory_name.parse()?;
        ensure!(
            name.starts_with(|first: char| first.is_ascii_lowercase()),
            "the project name {directory_name:?} must start with a letter"
        );

        let mut entries = fs::create_dir_all(directory)
            .and_then(|()| fs::read_dir(directory))
            .with_context(|| format!("cannot create the directory {}", directory.display()))?;
        ensure!(
            entries.next().is_none(),
            "{} already holds files; choose another name",
            directory.display()
        );

        let project = Self::from_directory(directory, language)?;
        for file in language.template_files.iter().copied().flatten() {
            let text = str::from_utf8(file.contents)?.replace(NAME_PLACEHOLDER, &name);
            write_if_changed(&project.directory().join(file.path), text)?;
        }
        unpack_sdk(&project.layout.work_directory(), language.sdk_files)?;
        Ok(project)
    }

    fn from_directory(directory: &Path, language: Language) -> anyhow::Result<Self> {
        let directory = dunce::canonicalize(directory)
            .with_context(|| format!("cannot open {}", directory.display()))?;
        let directory_name = directory.file_name().unwrap_or_default().to_string_lossy();
        let name = AppName::from_file_stem(&directory_name).with_context(|| {
            format!(
                "an app is named after its directory, {}",
                directory.display()
            )
        })?;
        Ok(Self {
            layout: ProjectLayout { directory },
            name,
            language,
        })
    }

    /// The project's directory, as an absolute path.
    pub fn directory(&self) -> &Path {
        &self.layout.directory
    }

    /// The file that [`build_output_file`](Self::build_output_file) writes.
    pub fn output_path(&self) -> PathBuf {
        self.directory().join(format!("{}.wasm", self.name))
    }

    /// Updates the project's copy of the SDK, runs the language's compiler and returns the
    /// component.
    ///
    /// # Errors
    ///
    /// Fails if a required tool is missing or if compilation fails. The error includes the
    /// compiler's output.
    pub fn compile_component(&self) -> anyhow::Result<Vec<u8>> {
        unpack_sdk(&self.layout.work_directory(), self.language.sdk_files)?;
        (self.language.compile_component)(&self.layout)
    }

    /// Compiles the project, atomically replaces its output file and returns that file's path.
    ///
    /// # Errors
    ///
    /// Fails as [`compile_component`](Self::compile_component) does, or if the file cannot be
    /// written.
    pub fn build_output_file(&self) -> anyhow::Result<PathBuf> {
        let output_path = self.output_path();
        write_atomically(&output_path, &self.compile_component()?)?;
        Ok(output_path)
    }

    /// Whether a change to the absolute `path` requires a rebuild. Build output and editor backups
    /// do not.
    pub fn is_source_path(&self, path: &Path) -> bool {
        self.layout.is_source_path(path)
    }
}
