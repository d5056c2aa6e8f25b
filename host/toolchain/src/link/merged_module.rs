//! Collects the definitions of several core module instances into one set of lists.

use std::collections::HashMap;

use anyhow::bail;
use wasmparser::{
    Data, Element, FunctionBody, Global, Import, KnownCustom, MemoryType, Name, Parser, Payload,
    RecGroup, Table, TagType, TypeRef,
};

use super::core_item::{CoreItem, CoreSort, IndexSpaces};

/// A core instance's exports, by name.
pub(super) type InstanceExports<'a> = HashMap<&'a str, CoreItem>;

/// An import of a core module, and the item that its instantiation supplies for it.
pub(super) struct ResolvedImport<'a> {
    pub(super) import: Import<'a>,
    pub(super) item: CoreItem,
}

/// A definition whose indices are relative to one of the merged instances.
pub(super) struct InstanceScoped<T> {
    /// An index into [`MergedModule::instances`].
    pub(super) instance_index: usize,
    pub(super) definition: T,
}

/// What is needed to translate the indices of one merged instance.
pub(super) struct MergedInstance {
    pub(super) index_spaces: IndexSpaces,
    pub(super) first_type_index: u32,
    pub(super) first_element_index: u32,
    pub(super) first_data_index: u32,
}

/// A canonical function, which remains an import of the merged module.
pub(super) struct ImportedFunction {
    pub(super) item: CoreItem,
    pub(super) type_index: u32,
}

pub(super) struct DefinedFunction<'a> {
    pub(super) type_index: u32,
    pub(super) body: FunctionBody<'a>,
}

/// The definitions of all merged instances, in instantiation order.
#[derive(Default)]
pub(super) struct MergedModule<'a> {
    pub(super) instances: Vec<MergedInstance>,
    pub(super) types: Vec<InstanceScoped<RecGroup>>,
    pub(super) imports: Vec<InstanceScoped<ImportedFunction>>,
    pub(super) functions: Vec<InstanceScoped<DefinedFunction<'a>>>,
    pub(super) tables: Vec<InstanceScoped<Table<'a>>>,
    pub(super) memories: Vec<MemoryType>,
    pub(super) tags: Vec<InstanceScoped<TagType>>,
    pub(super) globals: Vec<InstanceScoped<Global<'a>>>,
    pub(super) elements: Vec<InstanceScoped<Element<'a>>>,
    pub(super) data: Vec<InstanceScoped<Data<'a>>>,
    /// Kept for backtraces.
    pub(super) function_names: HashMap<CoreItem, &'a str>,
}

impl<'a> MergedModule<'a> {
    /// Adds an instance of `module` and returns its exports. `imports` is in the module's order.
    pub(super) fn add_instance(
        &mut self,
        module: &'a [u8],
        imports: &[ResolvedImport],
    ) -> anyhow::Result<InstanceExports<'a>> {
        let instance_index = self.instances.len();
        let mut instance = MergedInstance {
            index_spaces: self.add_imports(instance_index, imports)?,
            first_type_index: self.count_types(),
            first_element_index: self.elements.len() as u32,
            first_data_index: self.data.len() as u32,
        };
        let spaces = &mut instance.index_spaces;
        let first_function = self.functions.len();
        let mut function_types = Vec::new();
        let mut exports = InstanceExports::new();
        for payload in Parser::new(0).parse_all(module) {
            match payload? {
                Payload::TypeSection(section) => {
                    append_definitions(&mut self.types, instance_index, section)?;
                }
                Payload::FunctionSection(section) => {
                    spaces.push_definitions(CoreSort::Function, first_function, section.count());
                    function_types = section.into_iter().collect::<Result<_, _>>()?;
                }
                Payload::TableSection(section) => {
                    spaces.push_definitions(CoreSort::Table, self.tables.len(), section.count());
                    append_definitions(&mut self.tables, instance_index, section)?;
                }
                Payload::MemorySection(section) => {
                    spaces.push_definitions(CoreSort::Memory, self.memories.len(), section.count());
                    for memory in section {
                        self.memories.push(memory?);
                    }
                }
                Payload::TagSection(section) => {
                    spaces.push_definitions(CoreSort::Tag, self.tags.len(), section.count());
                    append_definitions(&mut self.tags, instance_index, section)?;
                }
                Payload::GlobalSection(section) => {
                    spaces.push_definitions(CoreSort::Global, self.globals.len(), section.count());
                    append_definitions(&mut self.globals, instance_index, section)?;
                }
                Payload::ExportSection(section) => {
                    for export in section {
                        let export = export?;
                        let item = spaces.resolve_index(export.kind.into(), export.index);
                        exports.insert(export.name, item);
                    }
                }
                Payload::ElementSection(section) => {
                    append_definitions(&mut self.elements, instance_index, section)?;
                }
                Payload::DataSection(section) => {
                    append_definitions(&mut self.data, instance_index, section)?;
                }
                Payload::CodeSectionEntry(body) => {
                    let type_index = function_types[self.functions.len() - first_function];
                    let definition = DefinedFunction { type_index, body };
                    self.functions.push(InstanceScoped {
                        instance_index,
                        definition,
                    });
                }
                Payload::CustomSection(section) => {
                    self.add_function_names(section.as_known(), spaces)?;
                }
                _ => {}
            }
        }
        self.instances.push(instance);
        Ok(exports)
    }

    fn count_types(&self) -> u32 {
        self.types
            .iter()
            .map(|group| group.definition.types().len() as u32)
            .sum()
    }

    /// Returns index spaces that start with `imports`, and imports each canonical function once.
    fn add_imports(
        &mut self,
        instance_index: usize,
        imports: &[ResolvedImport],
    ) -> anyhow::Result<IndexSpaces> {
        let mut spaces = IndexSpaces::default();
        for &ResolvedImport { import, item } in imports {
            spaces.push_item(item.sort(), item);
            if let CoreItem::Canonical(_) = item {
                let TypeRef::Func(type_index) = import.ty else {
                    bail!("`{}` is not imported as a function", import.name);
                };
                if self
                    .imports
                    .iter()
                    .all(|existing| existing.definition.item != item)
                {
                    let definition = ImportedFunction { item, type_index };
                    self.imports.push(InstanceScoped {
                        instance_index,
                        definition,
                    });
                }
            }
        }
        Ok(spaces)
    }

    fn add_function_names(
        &mut self,
        section: KnownCustom<'a>,
        spaces: &IndexSpaces,
    ) -> anyhow::Result<()> {
        let KnownCustom::Name(section) = section else {
            return Ok(());
        };
        for subsection in section {
            let Name::Function(names) = subsection? else {
                continue;
            };
            for naming in names {
                let naming = naming?;
                let function = spaces.resolve_index(CoreSort::Function, naming.index);
                // The first name wins: a function's module precedes the modules that import it.
                self.function_names.entry(function).or_insert(naming.name);
            }
        }
        Ok(())
    }
}

fn append_definitions<T>(
    definitions: &mut Vec<InstanceScoped<T>>,
    instance_index: usize,
    section: impl IntoIterator<Item = wasmparser::Result<T>>,
) -> wasmparser::Result<()> {
    for definition in section {
        definitions.push(InstanceScoped {
            instance_index,
            definition: definition?,
        });
    }
    Ok(())
}
