//! Finds and runs compilers, and installs those that are published on PyPI.

use std::{
    fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, bail, ensure};

/// A program that the author has to install.
pub(crate) struct SystemTool {
    pub(crate) program: &'static str,
    /// The installation command that is shown if the program is missing.
    pub(crate) install_hint: &'static str,
}

pub(crate) const PYTHON: SystemTool = SystemTool {
    program: if cfg!(windows) { "python" } else { "python3" },
    install_hint: if cfg!(windows) {
        "winget install Python.Python.3.14"
    } else if cfg!(target_os = "macos") {
        "brew install python"
    } else {
        "sudo apt install python3 python3-pip"
    },
};

impl SystemTool {
    /// Returns a command that runs the program, or an error that says how to install it.
    pub(crate) fn create_command(&self) -> anyhow::Result<Command> {
        let Ok(path) = which::which(self.program) else {
            bail!(
                "this project needs `{}`, which is not on the PATH; install it with: {}",
                self.program,
                self.install_hint
            )
        };
        Ok(Command::new(path))
    }
}

/// Runs `command` to completion. `description` names it in errors.
///
/// On success its standard error, which holds warnings, is forwarded. On failure the error includes
/// all of its output, so that the preview can show it too.
pub(crate) fn run_command(description: &str, command: &mut Command) -> anyhow::Result<()> {
    let output = command
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {description}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        let combined_output = format!("{}{stderr}", String::from_utf8_lossy(&output.stdout));
        bail!("{description} failed:\n{}", combined_output.trim_end());
    }
    eprint!("{stderr}");
    Ok(())
}

/// Returns a `pip install` command that accepts only wheels, so that installation runs no package's
/// code. The caller adds `--target` and the requirements.
pub(crate) fn create_pip_install_command() -> anyhow::Result<Command> {
    let pip_probe = PYTHON
        .create_command()?
        .args(["-c", "import pip"])
        .output()?;
    ensure!(
        pip_probe.status.success(),
        "this project needs pip, which {} lacks; install it with: {}",
        PYTHON.program,
        PYTHON.install_hint
    );
    let mut pip = PYTHON.create_command()?;
    pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:"])
        .args(["--no-compile", "--no-warn-conflicts"])
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        .env("PIP_ROOT_USER_ACTION", "ignore")
        .env("PIP_USER", "0");
    Ok(pip)
}

/// A compiler from PyPI, pinned to the version that the SDK is tested with.
pub(crate) struct PinnedWheel {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
}

impl PinnedWheel {
    /// Returns the directory that holds the package. The first call installs it into the user's
    /// cache directory.
    pub(crate) fn ensure_installed(&self) -> anyhow::Result<PathBuf> {
        let Self { name, version } = self;
        let tools_directory = dirs::cache_dir()
            .context("there is no cache directory for compilers; set HOME")?
            .join("wasmpane/tools");
        let package_directory = tools_directory.join(format!("{name}-{version}"));
        if package_directory.exists() {
            return Ok(package_directory);
        }

        let mut pip = create_pip_install_command()?;
        eprintln!(
            "installing {name} {version} into {}",
            tools_directory.display()
        );
        let staging_directory = fs::create_dir_all(&tools_directory)
            .and_then(|()| tempfile::tempdir_in(&tools_directory))
            .with_context(|| format!("cannot write to {}", tools_directory.display()))?;
        pip.arg("--target")
            .arg(staging_directory.path())
            .arg(format!("{name}=={version}"));
        run_command("pip", &mut pip)?;
        // The rename is atomic. It fails if a concurrent build completed the same installation.
        if let Err(error) = fs::rename(staging_directory.path(), &package_directory)
            && !package_directory.exists()
        {
            return Err(error.into());
        }
        Ok(package_directory)
    }
}
