//! Replaces individual functions in the WASI interfaces that wasmtime has added to a linker.

use wasmtime::component::{Linker, LinkerInstance};

/// The version under which `wasmtime-wasi` and `wasmtime-wasi-http` define their interfaces.
const WASI_VERSION: &str = "0.2.12";

/// Returns the linker instance of `wasi:<interface>`, in which the caller redefines `function`.
///
/// Fails unless the linker already defines `function` there. The replacements enforce limits, and
/// one that was added under another version or name would never be called.
pub(super) fn prepare_override<'a, T: 'static>(
    linker: &'a mut Linker<T>,
    interface: &str,
    function: &str,
) -> wasmtime::Result<LinkerInstance<'a, T>> {
    let interface = format!("wasi:{interface}@{WASI_VERSION}");
    // A linker has no lookup method, but without shadowing it rejects a duplicate definition.
    let is_defined = linker
        .allow_shadowing(false)
        .instance(&interface)?
        .func_wrap(function, |_, (): ()| Ok(()))
        .is_err();
    wasmtime::ensure!(
        is_defined,
        "cannot override `{function}`: wasmtime does not define it in {interface}; \
         set WASI_VERSION to the version in wasmtime-wasi's WIT files"
    );
    linker.allow_shadowing(true).instance(&interface)
}

#[cfg(test)]
mod tests {
    use wasmtime::Engine;

    use super::*;

    #[test]
    fn an_override_fails_if_the_function_is_defined_under_another_version() {
        for (version, is_valid) in [(WASI_VERSION, true), ("0.2.999", false)] {
            let mut linker = Linker::<()>::new(&Engine::default());
            let mut instance = linker.instance(&format!("wasi:a/b@{version}")).unwrap();
            instance.func_wrap("c", |_, (): ()| Ok(())).unwrap();
            assert_eq!(prepare_override(&mut linker, "a/b", "c").is_ok(), is_valid);
        }
    }
}
