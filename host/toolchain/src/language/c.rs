//! Compiles C projects with `zig cc`, which is Clang and wasi-libc in one download that behaves the
//! same on every operating system.

use std::{
    fs, io,
    path::{MAIN_SEPARATOR, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, bail};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasm_encoder::RawSection;
use wasmparser::{Parser, Payload};
use wit_component::ComponentEncoder;

use crate::{
    external_tools::{PinnedWheel, run_command},
    layout::ProjectLayout,
};

const ZIG: PinnedWheel = PinnedWheel {
    name: "ziglang",
    version: "0.17.1",
};

pub(super) fn compile_component(layout: &ProjectLayout) -> anyhow::Result<Vec<u8>> {
    let module = strip_dwarf(&compile_module(layout)?)?;
    ComponentEncoder::default()
        .validate(true)
        // The adapter's state lasts as long as the instance, but the SDK's allocator frees its
        // memory after each call.
        .realloc_via_memory_grow(true)
        .module(&module)?
        .adapter(
            WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
            WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
        )?
        .encode()
        .context("cannot encode the compiled module as a component")
}

/// Compiles the project, the SDK and its bindings into a core module for WASI preview 1.
fn compile_module(layout: &ProjectLayout) -> anyhow::Result<Vec<u8>> {
    let sdk_directory = layout.work_path("guests/c");
    let module_path = tempfile::Builder::new()
        .suffix(".wasm")
        .tempfile_in(layout.work_directory())?
        .into_temp_path();
    let project_prefix = format!("{}{MAIN_SEPARATOR}", layout.directory.display());
    let mut zig = Command::new(ZIG.ensure_installed()?.join("ziglang/zig"));
    zig.current_dir(&layout.directory)
        .args(["cc", "--target=wasm32-wasi", "-mexec-model=reactor"])
        .args(["-std=gnu23", "-O2", "-UNDEBUG", "-Wall"])
        // Otherwise `assert` would put the author's absolute paths into the app.
        .arg(format!("-fmacro-prefix-map={project_prefix}="))
        // Zig's default is 16 MiB, all of which would count against `limits.memory`.
        .arg("-Wl,-z,stack-size=1048576")
        .arg("-I")
        .arg(&sdk_directory)
        .args(list_c_sources(&layout.directory)?)
        .args(list_c_sources(&sdk_directory)?)
        .arg(sdk_directory.join("bindings_component_type.o"))
        .arg("-o")
        .arg(&module_path);
    if let Err(error) = run_command("zig cc", &mut zig) {
        if error.to_string().contains("undefined symbol: wp_main") {
            bail!("no file defines the app; add `const wp_app wp_main = {{.tools = …}};` to app.c");
        }
        return Err(error);
    }
    Ok(fs::read(&module_path)?)
}

/// Removes about 1 MB of DWARF, and keeps the function names for backtraces. Zig can strip only
/// both or neither.
fn strip_dwarf(module: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut stripped = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(module) {
        let payload = payload?;
        if let Payload::CustomSection(section) = &payload
            && section.name().starts_with(".debug_")
        {
            continue;
        }
        if let Some((id, range)) = payload.as_section() {
            let data = &module[usize::try_from(range.start)?..usize::try_from(range.end)?];
            stripped.section(&RawSection { id, data });
        }
    }
    Ok(stripped.finish())
}

/// Returns the `.c` files directly in `directory`, sorted so that builds are reproducible.
fn list_c_sources(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "c") {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
