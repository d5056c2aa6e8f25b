//! Compiles Python projects: `app.py`, its dependencies and CPython become one component.

use std::{fs, path::Path};

use anyhow::{Context, anyhow};
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::{
    external_tools::{PYTHON, PinnedWheel, create_pip_install_command, run_command},
    layout::ProjectLayout,
    link::link_component,
    staging::stage_project,
    unpack::write_if_changed,
};

const COMPONENTIZE_PY: PinnedWheel = PinnedWheel {
    name: "componentize-py",
    version: "0.25.1",
};

/// The version of the interpreter that [`COMPONENTIZE_PY`] puts into components.
const GUEST_PYTHON_VERSION: &str = "3.14";

/// The virtual environment that holds the project's dependencies, in the work directory.
const VIRTUAL_ENVIRONMENT: &str = "packages";
const SITE_PACKAGES: &str = "packages/lib/site-packages";

/// If a package has no pure wheel, its Python files come from a wheel for one of these platforms.
/// Many packages, such as MarkupSafe, work without their native code.
const NATIVE_PLATFORMS: &[&str] = &["manylinux_2_28_x86_64", "manylinux2014_x86_64"];

#[derive(Deserialize)]
struct PyProjectFile {
    #[serde(default)]
    project: PyProjectMetadata,
}

#[derive(Default, Deserialize)]
struct PyProjectMetadata {
    #[serde(default)]
    dependencies: Vec<String>,
}

pub(super) fn compile_component(layout: &ProjectLayout) -> anyhow::Result<Vec<u8>> {
    let mut python = PYTHON.create_command()?;
    install_dependencies(layout)?;
    let staged_project = stage_project(layout)?;
    let output_path = NamedTempFile::new_in(layout.work_directory())?.into_temp_path();
    python
        .current_dir(layout.work_directory())
        .env("PYTHONPATH", COMPONENTIZE_PY.ensure_installed()?)
        // Without this, any package that is installed on the author's machine could be imported.
        .env("VIRTUAL_ENV", layout.work_path(VIRTUAL_ENVIRONMENT))
        .env("RUST_LIB_BACKTRACE", "0")
        .args(["-c", "import componentize_py; componentize_py.script()"])
        .args(["--quiet", "--wit-path", "wit", "--world", "full-app"])
        .args(["componentize", "wasmpane._component"])
        // The SDK relies on the dependencies being the fourth search path, after these three.
        .arg("--python-path")
        .arg(staged_project.path())
        .args(["--python-path", "guests/python"])
        .args(["--python-path", "guests"])
        .arg("--output")
        .arg(&output_path);
    run_command("componentize-py", &mut python)
        .map_err(|error| describe_build_failure(layout, &format!("{error:#}")))?;
    link_component(&fs::read(&output_path)?)
}

/// Reduces componentize-py's `output` to the app's traceback, and names any native packages.
fn describe_build_failure(layout: &ProjectLayout, output: &str) -> anyhow::Error {
    // componentize-py wraps the app's traceback in its own, and repeats its last lines.
    let traceback = output
        .split_once("AssertionError: ")
        .map_or(output, |(_, inner)| inner);
    let traceback = traceback
        .split("\n\nCaused by:")
        .next()
        .unwrap_or_default()
        .trim_end();
    // The traceback comes from a sandbox in which the project is mounted at `/0`.
    let traceback = traceback.replace("\"/0/", "\"").replace("'/0/", "'");
    if traceback.contains("FileNotFoundError") {
        return anyhow!(
            "{traceback}\nA build cannot read hidden files, credentials, keys or anything outside \
             the project, because what it reads becomes part of the app. Declare a secret with \
             `app.setting(..., secret=True)`, and read it in a handler"
        );
    }
    let native_packages = list_native_packages(layout);
    if native_packages.is_empty() {
        return anyhow!("{traceback}");
    }
    anyhow!(
        "{traceback}\nAn app cannot run the native code in {}. Such a package works only if it \
         has a pure Python fallback; an older version of the package that requires it may not \
         need it",
        native_packages.join(", ")
    )
}

/// Returns the names of the installed packages that came from a native wheel.
fn list_native_packages(layout: &ProjectLayout) -> Vec<String> {
    let Ok(entries) = fs::read_dir(layout.work_path(SITE_PACKAGES)) else {
        return Vec::new();
    };
    let mut names = Vec::new();
    for entry in entries.flatten() {
        let wheel_metadata = fs::read_to_string(entry.path().join("WHEEL")).unwrap_or_default();
        // The metadata directory is named `NAME-VERSION.dist-info`.
        if wheel_metadata.contains("manylinux")
            && let Some((name, _)) = entry.file_name().to_string_lossy().split_once('-')
        {
            names.push(name.to_owned());
        }
    }
    names
}

/// Installs the dependencies in `pyproject.toml`, unless they are unchanged since the last build.
fn install_dependencies(layout: &ProjectLayout) -> anyhow::Result<()> {
    let pyproject_path = layout.directory.join("pyproject.toml");
    let requirements = read_dependencies(&pyproject_path)
        .with_context(|| format!("cannot read {}", pyproject_path.display()))?
        .join("\n");
    let environment_directory = layout.work_path(VIRTUAL_ENVIRONMENT);
    let record_path = environment_directory.join("installed.txt");
    if fs::read_to_string(&record_path).is_ok_and(|installed| installed == requirements) {
        return Ok(());
    }

    if environment_directory.exists() {
        fs::remove_dir_all(&environment_directory)?;
    }
    fs::create_dir_all(layout.work_path(SITE_PACKAGES))?;
    if !requirements.is_empty() {
        install_wheels(layout, &requirements, &["any"])
            .or_else(|_| install_wheels(layout, &requirements, NATIVE_PLATFORMS))
            .context("cannot install the dependencies in pyproject.toml; each needs a wheel")?;
    }
    write_if_changed(&record_path, requirements)
}

/// Installs `requirements`, one per line, from wheels for any of `platforms`.
fn install_wheels(
    layout: &ProjectLayout,
    requirements: &str,
    platforms: &[&str],
) -> anyhow::Result<()> {
    let mut pip = create_pip_install_command()?;
    pip.current_dir(&layout.directory)
        .args(
            platforms
                .iter()
                .map(|platform| format!("--platform={platform}")),
        )
        .args(["--python-version", GUEST_PYTHON_VERSION, "--target"])
        .arg(layout.work_path(SITE_PACKAGES))
        .arg("--")
        .args(requirements.lines());
    run_command("pip", &mut pip)
}

fn read_dependencies(pyproject_path: &Path) -> anyhow::Result<Vec<String>> {
    if !pyproject_path.exists() {
        return Ok(Vec::new());
    }
    let file: PyProjectFile = toml::from_str(&fs::read_to_string(pyproject_path)?)?;
    Ok(file.project.dependencies)
}
