//! Resolves a component's imports and exports, once for all its instances.

use anyhow::{Context, anyhow};
use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker};

use crate::instance_state::InstanceState;

const HANDLER_INTERFACE: &str = "wasmpane:app/handler@0.1.0";
const PROMPTS_INTERFACE: &str = "wasmpane:app/prompts@0.1.0";
const ROUTING_INTERFACE: &str = "wasmpane:app/routing@0.1.0";
const WASM_PAGE_BYTES: usize = 64 << 10;

/// A component in memory, ready to instantiate.
pub(crate) struct LinkedComponent {
    pub(crate) instance_pre: InstancePre<InstanceState>,
    pub(crate) exports: ExportIndexes,
    /// The initial size of its largest memory.
    pub(crate) initial_memory_bytes: usize,
}

/// Used instead of the generated export bindings, which type-check every function for each new
/// instance although a call needs only one.
#[derive(Clone, Copy)]
pub(crate) struct ExportIndexes {
    pub(crate) describe: ComponentExportIndex,
    pub(crate) call_tool: ComponentExportIndex,
    pub(crate) read_resource: ComponentExportIndex,
    pub(crate) get_prompt: Option<ComponentExportIndex>,
    pub(crate) complete: Option<ComponentExportIndex>,
}

impl LinkedComponent {
    /// Fails if `component` has an import that `linker` lacks, or lacks a required export.
    pub(super) fn new(
        linker: &Linker<InstanceState>,
        component: &Component,
    ) -> anyhow::Result<Self> {
        let instance_pre = linker
            .instantiate_pre(component)
            .map_err(|error| explain_import_error(&error))?;
        let exports = ExportIndexes {
            describe: require_handler_export(component, "describe")?,
            call_tool: require_handler_export(component, "call-tool")?,
            read_resource: require_handler_export(component, "read-resource")?,
            get_prompt: find_export(component, PROMPTS_INTERFACE, "get-prompt"),
            complete: find_export(component, PROMPTS_INTERFACE, "complete"),
        };
        Ok(Self {
            instance_pre,
            exports,
            initial_memory_bytes: compute_initial_memory_bytes(component),
        })
    }

    /// Returns whether the component imports the `routing` interface.
    pub(crate) fn imports_routing(&self) -> bool {
        let component_type = self.instance_pre.component().component_type();
        let mut imports = component_type.imports(self.instance_pre.engine());
        imports.any(|(name, _)| name == ROUTING_INTERFACE)
    }
}

fn compute_initial_memory_bytes(component: &Component) -> usize {
    let resources = component.resources_required();
    let page_count = resources.and_then(|resources| resources.max_initial_memory_size);
    (page_count.unwrap_or(0) as usize).saturating_mul(WASM_PAGE_BYTES)
}

fn find_export(
    component: &Component,
    interface: &str,
    function: &str,
) -> Option<ComponentExportIndex> {
    let interface_index = component.get_export_index(None, interface)?;
    component.get_export_index(Some(&interface_index), function)
}

fn require_handler_export(
    component: &Component,
    function: &str,
) -> anyhow::Result<ComponentExportIndex> {
    find_export(component, HANDLER_INTERFACE, function).with_context(|| {
        format!("{HANDLER_INTERFACE} lacks `{function}`; build it with a wasmpane SDK")
    })
}

fn explain_import_error(error: &wasmtime::Error) -> anyhow::Error {
    // The outermost message has the import's name in backticks. The intermediate messages describe
    // wasmtime's internals.
    let message = error.to_string();
    let import = message.split('`').nth(1).unwrap_or(&message);
    anyhow!(
        "the app imports `{import}`, which this host lacks or has in another form ({}). An app may \
         import wasmpane:app 0.1 and WASI 0.2; build it without that import, or upgrade wasmpane",
        error.root_cause()
    )
}
