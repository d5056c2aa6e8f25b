//! Parses how a component connects its core modules, and merges those that can be instantiated
//! together.

use anyhow::{Context, bail, ensure};
use wasm_encoder::{Component, ComponentSectionId};
use wasmparser::{
    BinaryReader, CanonicalFunction, CanonicalOption, ComponentAlias, ComponentExport,
    ComponentExternalKind, ComponentImport, ComponentInstance, ComponentOuterAliasKind,
    ComponentType, FromReader, Instance, InstantiationArg, Parser, Payload, SectionLimited,
};

use super::{
    core_item::{CoreItem, CoreSort, IndexSpaces},
    merged_module::{InstanceExports, MergedModule, ResolvedImport},
};

const CUSTOM_SECTION: u8 = ComponentSectionId::CoreCustom as u8;
const CORE_MODULE_SECTION: u8 = ComponentSectionId::CoreModule as u8;
const CORE_INSTANCE_SECTION: u8 = ComponentSectionId::CoreInstance as u8;
const COMPONENT_SECTION: u8 = ComponentSectionId::Component as u8;
const INSTANCE_SECTION: u8 = ComponentSectionId::Instance as u8;
const ALIAS_SECTION: u8 = ComponentSectionId::Alias as u8;
const TYPE_SECTION: u8 = ComponentSectionId::Type as u8;
const CANONICAL_SECTION: u8 = ComponentSectionId::CanonicalFunction as u8;
const IMPORT_SECTION: u8 = ComponentSectionId::Import as u8;
const EXPORT_SECTION: u8 = ComponentSectionId::Export as u8;

/// A definition above the core level.
pub(super) enum ComponentDefinition<'a> {
    /// A section that refers to no core item, and is copied unchanged.
    OpaqueSection {
        id: u8,
        contents: &'a [u8],
    },
    NestedComponent(&'a [u8]),
    Alias(ComponentAlias<'a>),
    LiftedFunction(CanonicalFunction),
}

/// A core instance that is not merged, and is instantiated after the merged module. It either has a
/// start function, or fills a table with lowered functions that require the memory to exist.
pub(super) struct DeferredInstance<'a> {
    pub(super) module: &'a [u8],
    pub(super) imports: Vec<ResolvedImport<'a>>,
    has_start_function: bool,
}

impl DeferredInstance<'_> {
    /// Whether behaviour is unchanged if a later module with `other_imports` is instantiated first.
    /// That requires that this instance runs no code and shares no table or memory with it.
    fn can_move_after(&self, other_imports: &[ResolvedImport]) -> bool {
        let shares_table_or_memory = self.imports.iter().any(|own| {
            matches!(own.item.sort(), CoreSort::Table | CoreSort::Memory)
                && other_imports.iter().any(|other| other.item == own.item)
        });
        !self.has_start_function && !shares_table_or_memory
    }
}

/// A component whose core instances are each either merged or deferred.
#[derive(Default)]
pub(super) struct ParsedComponent<'a> {
    pub(super) merged_module: MergedModule<'a>,
    pub(super) deferred_instances: Vec<DeferredInstance<'a>>,
    /// The core functions that `canon` defines. [`CoreItem::Canonical`] is an index into this list.
    pub(super) canonical_functions: Vec<CanonicalFunction>,
    pub(super) index_spaces: IndexSpaces,
    /// In their original order, so that component-level indices do not change.
    pub(super) definitions: Vec<ComponentDefinition<'a>>,
    /// The number of `definitions` that precede the last core instance.
    pub(super) leading_definition_count: usize,
    core_modules: Vec<&'a [u8]>,
    core_instances: Vec<InstanceExports<'a>>,
}

impl<'a> ParsedComponent<'a> {
    pub(super) fn from_bytes(component: &'a [u8]) -> anyhow::Result<Self> {
        let sections = component
            .strip_prefix(&Component::HEADER)
            .context("the file is not a component")?;
        let mut parsed = Self::default();
        let mut reader = BinaryReader::new(sections, 0);
        while !reader.eof() {
            let id = reader.read_u8()?;
            let size = reader.read_var_u32()?;
            parsed.add_section(id, reader.read_bytes(size as usize)?)?;
        }
        Ok(parsed)
    }

    pub(super) fn has_core_instances(&self) -> bool {
        !self.merged_module.instances.is_empty() || !self.deferred_instances.is_empty()
    }

    fn add_section(&mut self, id: u8, contents: &'a [u8]) -> anyhow::Result<()> {
        match id {
            CORE_MODULE_SECTION => self.core_modules.push(contents),
            CORE_INSTANCE_SECTION => {
                for instance in parse_entries(contents)? {
                    self.add_core_instance(instance)?;
                }
            }
            ALIAS_SECTION => {
                for alias in parse_entries(contents)? {
                    self.add_alias(alias)?;
                }
            }
            CANONICAL_SECTION => {
                for function in parse_entries(contents)? {
                    self.add_canonical_function(function);
                }
            }
            COMPONENT_SECTION => {
                self.definitions
                    .push(ComponentDefinition::NestedComponent(contents));
            }
            // This section names core indices, which linking changes.
            CUSTOM_SECTION if BinaryReader::new(contents, 0).read_string()? == "component-name" => {
            }
            _ => {
                ensure!(
                    !references_core_items(id, contents)?,
                    "a core module is imported, exported or passed as an argument, or a resource \
                     has a destructor"
                );
                self.definitions
                    .push(ComponentDefinition::OpaqueSection { id, contents });
            }
        }
        Ok(())
    }

    fn add_alias(&mut self, alias: ComponentAlias<'a>) -> anyhow::Result<()> {
        match alias {
            ComponentAlias::CoreInstanceExport {
                kind,
                instance_index,
                name,
            } => {
                let item = self.resolve_export(instance_index, name)?;
                self.index_spaces.push_item(kind.into(), item);
            }
            ComponentAlias::InstanceExport {
                kind: ComponentExternalKind::Module,
                ..
            }
            | ComponentAlias::Outer {
                kind: ComponentOuterAliasKind::CoreModule,
                ..
            } => {
                bail!("a core module is shared between components")
            }
            _ => self.definitions.push(ComponentDefinition::Alias(alias)),
        }
        Ok(())
    }

    fn add_canonical_function(&mut self, function: CanonicalFunction) {
        if let CanonicalFunction::Lift { .. } = function {
            self.definitions
                .push(ComponentDefinition::LiftedFunction(function));
        } else {
            let item = CoreItem::Canonical(self.canonical_functions.len());
            self.index_spaces.push_item(CoreSort::Function, item);
            self.canonical_functions.push(function);
        }
    }

    fn add_core_instance(&mut self, instance: Instance<'a>) -> anyhow::Result<()> {
        let exports = match instance {
            Instance::FromExports(exports) => exports
                .iter()
                .map(|export| {
                    let item = self
                        .index_spaces
                        .resolve_index(export.kind.into(), export.index);
                    (export.name, item)
                })
                .collect(),
            Instance::Instantiate { module_index, args } => {
                self.merge_or_defer(self.core_modules[module_index as usize], &args)?
            }
        };
        self.core_instances.push(exports);
        self.leading_definition_count = self.definitions.len();
        Ok(())
    }

    /// Adds an instance of `module` and returns its exports. A deferred instance exposes none.
    fn merge_or_defer(
        &mut self,
        module: &'a [u8],
        arguments: &[InstantiationArg],
    ) -> anyhow::Result<InstanceExports<'a>> {
        let mut imports = Vec::new();
        let mut has_start_function = false;
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::ImportSection(section) => {
                    for import in section.into_imports() {
                        let import = import?;
                        let argument = arguments
                            .iter()
                            .find(|argument| argument.name == import.module)
                            .with_context(|| format!("no argument supplies `{}`", import.module))?;
                        let item = self.resolve_export(argument.index, import.name)?;
                        imports.push(ResolvedImport { import, item });
                    }
                }
                Payload::StartSection { .. } => has_start_function = true,
                _ => {}
            }
        }
        if has_start_function
            || imports
                .iter()
                .any(|import| self.requires_memory(import.item))
        {
            self.deferred_instances.push(DeferredInstance {
                module,
                imports,
                has_start_function,
            });
            return Ok(InstanceExports::new());
        }
        ensure!(
            self.deferred_instances
                .iter()
                .all(|deferred| deferred.can_move_after(&imports)),
            "a module depends on the instantiation order"
        );
        self.merged_module.add_instance(module, &imports)
    }

    fn resolve_export(&self, instance_index: u32, name: &str) -> anyhow::Result<CoreItem> {
        self.core_instances[instance_index as usize]
            .get(name)
            .copied()
            .with_context(|| format!("`{name}` comes from a module that cannot be merged"))
    }

    /// Whether `item` is a lowered function with a `memory` option. The module that defines the
    /// memory cannot import such a function.
    fn requires_memory(&self, item: CoreItem) -> bool {
        let CoreItem::Canonical(position) = item else {
            return false;
        };
        let CanonicalFunction::Lower { options, .. } = &self.canonical_functions[position] else {
            return false;
        };
        options
            .iter()
            .any(|option| matches!(option, CanonicalOption::Memory(_)))
    }
}

/// Whether a section refers to a core module or function, and so cannot be copied unchanged.
fn references_core_items(id: u8, contents: &[u8]) -> wasmparser::Result<bool> {
    Ok(match id {
        TYPE_SECTION => parse_entries(contents)?
            .iter()
            .any(|ty| matches!(ty, ComponentType::Resource { dtor: Some(_), .. })),
        IMPORT_SECTION => parse_entries::<ComponentImport>(contents)?
            .iter()
            .any(|import| import.ty.kind() == ComponentExternalKind::Module),
        EXPORT_SECTION => parse_entries::<ComponentExport>(contents)?
            .iter()
            .any(|export| export.kind == ComponentExternalKind::Module),
        INSTANCE_SECTION => parse_entries(contents)?.iter().any(references_core_module),
        _ => false,
    })
}

fn references_core_module(instance: &ComponentInstance) -> bool {
    match instance {
        ComponentInstance::Instantiate { args, .. } => args
            .iter()
            .any(|argument| argument.kind == ComponentExternalKind::Module),
        ComponentInstance::FromExports(exports) => exports
            .iter()
            .any(|export| export.kind == ComponentExternalKind::Module),
    }
}

fn parse_entries<'a, T: FromReader<'a>>(section: &'a [u8]) -> wasmparser::Result<Vec<T>> {
    SectionLimited::new(BinaryReader::new(section, 0))?
        .into_iter()
        .collect()
}
