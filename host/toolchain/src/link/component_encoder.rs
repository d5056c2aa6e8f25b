//! Encodes a parsed component around its merged module.

use std::{
    collections::{BTreeMap, HashMap},
    convert::Infallible,
};

use wasm_encoder::{
    Alias, CanonicalFunctionSection, Component, ComponentAliasSection, ComponentSection,
    ComponentSectionId, InstanceSection, ModuleArg, ModuleSection, RawSection,
    reencode::{Reencode, ReencodeComponent},
};
use wasmparser::CanonicalFunction;

use super::{
    component_parser::{ComponentDefinition, ParsedComponent},
    core_item::{CoreItem, CoreSort, ReencodeResult},
    module_encoder::encode_module,
};

/// The merged module is the first core module. The deferred modules follow it.
const MERGED_MODULE_INDEX: u32 = 0;

/// Core instance 0 holds the merged module's imports, and core instance 1 is the module's own.
const MERGED_INSTANCE_INDEX: u32 = 1;

/// The items that an instantiation supplies, as import name and item, grouped by module name.
type InstantiationArguments<'a> = BTreeMap<&'a str, Vec<(String, CoreItem)>>;

/// Links `component` and the components nested in it. The result is not validated.
pub(super) fn reencode_component(component: &[u8]) -> anyhow::Result<Vec<u8>> {
    let parsed = ParsedComponent::from_bytes(component)?;
    let mut encoder = LinkedComponentEncoder {
        parsed: &parsed,
        sections: Vec::new(),
        core_indices: HashMap::new(),
        module_exports: Vec::new(),
        core_instance_count: 0,
    };
    let (leading, trailing) = parsed.definitions.split_at(parsed.leading_definition_count);
    for definition in leading {
        encoder.encode_definition(definition)?;
    }
    if parsed.has_core_instances() {
        encoder.encode_core_instances()?;
    }
    for definition in trailing {
        encoder.encode_definition(definition)?;
    }

    // The module is the first section, but its exports are known only after encoding the others.
    let mut output = Component::new();
    if parsed.has_core_instances() {
        let module = encode_module(&parsed.merged_module, &encoder.module_exports)?;
        output.section(&ModuleSection(&module));
    }
    Ok([output.finish(), encoder.sections].concat())
}

struct LinkedComponentEncoder<'a> {
    parsed: &'a ParsedComponent<'a>,
    /// The encoded sections that follow the merged module.
    sections: Vec<u8>,
    /// The index in the output component of each core item that has been declared.
    core_indices: HashMap<CoreItem, u32>,
    /// The items that the merged module must export.
    module_exports: Vec<CoreItem>,
    core_instance_count: u32,
}

impl LinkedComponentEncoder<'_> {
    fn encode_definition(&mut self, definition: &ComponentDefinition) -> anyhow::Result<()> {
        match definition {
            ComponentDefinition::OpaqueSection { id, contents } => {
                self.append_section(&RawSection {
                    id: *id,
                    data: contents,
                });
            }
            ComponentDefinition::NestedComponent(component) => {
                self.append_section(&RawSection {
                    id: ComponentSectionId::Component as u8,
                    data: &reencode_component(component)?,
                });
            }
            ComponentDefinition::Alias(alias) => {
                let alias = self.component_alias(alias.clone())?;
                self.append_section(ComponentAliasSection::new().alias(alias));
            }
            ComponentDefinition::LiftedFunction(function) => {
                self.encode_canonical_function(function)?;
            }
        }
        Ok(())
    }

    /// Instantiates the merged module, and then each deferred module.
    fn encode_core_instances(&mut self) -> ReencodeResult<()> {
        let mut merged_imports = Vec::new();
        for (position, import) in self.parsed.merged_module.imports.iter().enumerate() {
            merged_imports.push((position.to_string(), import.definition.item));
        }
        self.encode_instantiation(MERGED_MODULE_INDEX, BTreeMap::from([("", merged_imports)]))?;

        let module_indices = MERGED_MODULE_INDEX + 1..;
        for (module_index, deferred) in module_indices.zip(&self.parsed.deferred_instances) {
            self.append_section(&RawSection {
                id: ComponentSectionId::CoreModule as u8,
                data: deferred.module,
            });
            let mut arguments = InstantiationArguments::new();
            for resolved in &deferred.imports {
                let items = arguments.entry(resolved.import.module).or_default();
                items.push((resolved.import.name.to_owned(), resolved.item));
            }
            self.encode_instantiation(module_index, arguments)?;
        }
        Ok(())
    }

    /// Encodes one core instance that exports each group of `arguments`, and then the instance of
    /// the module.
    fn encode_instantiation(
        &mut self,
        module_index: u32,
        arguments: InstantiationArguments,
    ) -> ReencodeResult<()> {
        let mut section = InstanceSection::new();
        let mut module_arguments = Vec::new();
        for (module_name, items) in arguments {
            let mut exports = Vec::new();
            for (name, item) in items {
                exports.push((name, item.sort().into(), self.get_or_declare_item(item)?));
            }
            let instance_index = self.core_instance_count + section.len();
            module_arguments.push((module_name, ModuleArg::Instance(instance_index)));
            section.export_items(exports);
        }
        section.instantiate(module_index, module_arguments);
        self.core_instance_count += section.len();
        self.append_section(&section);
        Ok(())
    }

    /// Returns the core index of `item` in the output component. Its first use declares it.
    fn get_or_declare_item(&mut self, item: CoreItem) -> ReencodeResult<u32> {
        if let Some(&index) = self.core_indices.get(&item) {
            return Ok(index);
        }
        match item {
            CoreItem::Canonical(position) => {
                self.encode_canonical_function(&self.parsed.canonical_functions[position])?;
            }
            CoreItem::Defined(sort, _) => {
                let alias = Alias::CoreInstanceExport {
                    instance: MERGED_INSTANCE_INDEX,
                    kind: sort.into(),
                    name: &self.module_exports.len().to_string(),
                };
                self.append_section(ComponentAliasSection::new().alias(alias));
                self.module_exports.push(item);
            }
        }
        let declared_items = self.core_indices.keys();
        let index = declared_items
            .filter(|other| other.sort() == item.sort())
            .count() as u32;
        self.core_indices.insert(item, index);
        Ok(index)
    }

    fn encode_canonical_function(&mut self, function: &CanonicalFunction) -> ReencodeResult<()> {
        let mut section = CanonicalFunctionSection::new();
        self.parse_component_canonical(&mut section, function.clone())?;
        self.append_section(&section);
        Ok(())
    }

    fn append_section(&mut self, section: &impl ComponentSection) {
        section.append_to_component(&mut self.sections);
    }
}

impl Reencode for LinkedComponentEncoder<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> ReencodeResult<u32> {
        self.get_or_declare_item(
            self.parsed
                .index_spaces
                .resolve_index(CoreSort::Function, index),
        )
    }

    fn memory_index(&mut self, index: u32) -> ReencodeResult<u32> {
        self.get_or_declare_item(
            self.parsed
                .index_spaces
                .resolve_index(CoreSort::Memory, index),
        )
    }
}

impl ReencodeComponent for LinkedComponentEncoder<'_> {}
