//! Encodes merged definitions as one core module, without unreachable functions and with constant
//! globals inlined.

use std::{collections::HashMap, convert::Infallible};

use wasm_encoder::{
    CodeSection, DataCountSection, DataSection, ElementSection, Elements, EntityType,
    ExportSection, FunctionSection, GlobalSection, ImportSection, Instruction, MemorySection,
    Module, NameMap, NameSection, TableSection, TagSection, TypeSection,
    reencode::{Reencode, utils},
};
use wasmparser::{Global, Operator};

use super::{
    core_item::{CoreItem, CoreSort, ReencodeResult},
    merged_module::{DefinedFunction, InstanceScoped, MergedInstance, MergedModule},
    reachability::ReachabilityAnalysis,
};

/// Encodes `merged` as a module that exports `exports`.
///
/// The name of each import and export is its position in decimal. The imports' module name is
/// empty.
pub(super) fn encode_module(merged: &MergedModule, exports: &[CoreItem]) -> anyhow::Result<Module> {
    let encoder = ModuleEncoder::new(merged, ReachabilityAnalysis::from_exports(merged, exports)?);
    let tags = encoder.encode_tags()?;
    let data = encoder.encode_data()?;

    let mut module = Module::new();
    module.section(&encoder.encode_types()?);
    module.section(&encoder.encode_imports()?);
    module.section(&encoder.encode_function_types()?);
    module.section(&encoder.encode_tables()?);
    module.section(&encoder.encode_memories());
    // An engine without exception handling rejects even an empty tag section.
    if !tags.is_empty() {
        module.section(&tags);
    }
    module.section(&encoder.encode_globals()?);
    module.section(&encoder.encode_exports(exports));
    module.section(&encoder.encode_elements()?);
    module.section(&DataCountSection { count: data.len() });
    module.section(&encoder.encode_code()?);
    module.section(&data);
    module.section(&encoder.encode_names());
    Ok(module)
}

struct ModuleEncoder<'a> {
    merged: &'a MergedModule<'a>,
    reachability: ReachabilityAnalysis<'a>,
    /// The imported functions and then the reachable ones, in the order of their output indices.
    function_items: Vec<CoreItem>,
    reachable_functions: Vec<&'a InstanceScoped<DefinedFunction<'a>>>,
    required_globals: Vec<&'a InstanceScoped<Global<'a>>>,
    /// The output index of each function and global that is kept. Nothing of the other sorts is
    /// omitted, so their positions are their indices.
    output_indices: HashMap<CoreItem, u32>,
}

impl<'a> ModuleEncoder<'a> {
    fn new(merged: &'a MergedModule<'a>, reachability: ReachabilityAnalysis<'a>) -> Self {
        let mut function_items: Vec<_> = merged
            .imports
            .iter()
            .map(|import| import.definition.item)
            .collect();
        let mut reachable_functions = Vec::new();
        for (position, function) in merged.functions.iter().enumerate() {
            let item = CoreItem::Defined(CoreSort::Function, position);
            if reachability.is_function_reachable(item) {
                function_items.push(item);
                reachable_functions.push(function);
            }
        }
        let mut output_indices: HashMap<_, _> = function_items.iter().copied().zip(0..).collect();

        let mut required_globals = Vec::new();
        for (position, global) in merged.globals.iter().enumerate() {
            let item = CoreItem::Defined(CoreSort::Global, position);
            if reachability.is_global_required(item) {
                output_indices.insert(item, required_globals.len() as u32);
                required_globals.push(global);
            }
        }
        Self {
            merged,
            reachability,
            function_items,
            reachable_functions,
            required_globals,
            output_indices,
        }
    }

    fn get_output_index(&self, item: CoreItem) -> u32 {
        match item {
            CoreItem::Defined(CoreSort::Table | CoreSort::Memory | CoreSort::Tag, position) => {
                position as u32
            }
            _ => self.output_indices[&item],
        }
    }

    /// Returns the translator for the indices in `scoped`.
    fn translator_for<T>(&self, scoped: &InstanceScoped<T>) -> IndexTranslator<'_> {
        IndexTranslator {
            encoder: self,
            instance: &self.merged.instances[scoped.instance_index],
        }
    }

    fn encode_types(&self) -> ReencodeResult<TypeSection> {
        let mut section = TypeSection::new();
        for group in &self.merged.types {
            let mut translator = self.translator_for(group);
            translator.parse_recursive_type_group(section.ty(), group.definition.clone())?;
        }
        Ok(section)
    }

    fn encode_imports(&self) -> ReencodeResult<ImportSection> {
        let mut section = ImportSection::new();
        for (position, import) in self.merged.imports.iter().enumerate() {
            let mut translator = self.translator_for(import);
            let type_index = translator.type_index(import.definition.type_index)?;
            section.import("", &position.to_string(), EntityType::Function(type_index));
        }
        Ok(section)
    }

    fn encode_function_types(&self) -> ReencodeResult<FunctionSection> {
        let mut section = FunctionSection::new();
        for function in &self.reachable_functions {
            let mut translator = self.translator_for(function);
            section.function(translator.type_index(function.definition.type_index)?);
        }
        Ok(section)
    }

    fn encode_tables(&self) -> ReencodeResult<TableSection> {
        let mut section = TableSection::new();
        for table in &self.merged.tables {
            let mut translator = self.translator_for(table);
            translator.parse_table(&mut section, table.definition.clone())?;
        }
        Ok(section)
    }

    fn encode_memories(&self) -> MemorySection {
        let mut section = MemorySection::new();
        for &memory in &self.merged.memories {
            section.memory(memory.into());
        }
        section
    }

    fn encode_tags(&self) -> ReencodeResult<TagSection> {
        let mut section = TagSection::new();
        for tag in &self.merged.tags {
            section.tag(self.translator_for(tag).tag_type(tag.definition)?);
        }
        Ok(section)
    }

    fn encode_globals(&self) -> ReencodeResult<GlobalSection> {
        let mut section = GlobalSection::new();
        for global in &self.required_globals {
            let mut translator = self.translator_for(global);
            translator.parse_global(&mut section, global.definition.clone())?;
        }
        Ok(section)
    }

    fn encode_exports(&self, exports: &[CoreItem]) -> ExportSection {
        let mut section = ExportSection::new();
        for (position, &item) in exports.iter().enumerate() {
            section.export(
                &position.to_string(),
                item.sort().into(),
                self.get_output_index(item),
            );
        }
        section
    }

    fn encode_elements(&self) -> ReencodeResult<ElementSection> {
        let mut section = ElementSection::new();
        for element in &self.merged.elements {
            let mut translator = self.translator_for(element);
            translator.parse_element(&mut section, element.definition.clone())?;
        }
        let referenced_functions = self.reachability.referenced_functions.iter();
        let indices = referenced_functions.map(|&item| self.get_output_index(item));
        section.declared(Elements::Functions(indices.collect()));
        Ok(section)
    }

    fn encode_code(&self) -> ReencodeResult<CodeSection> {
        let mut section = CodeSection::new();
        for function in &self.reachable_functions {
            let mut translator = self.translator_for(function);
            translator.parse_function_body(&mut section, function.definition.body.clone())?;
        }
        Ok(section)
    }

    fn encode_data(&self) -> ReencodeResult<DataSection> {
        let mut section = DataSection::new();
        for segment in &self.merged.data {
            let mut translator = self.translator_for(segment);
            translator.parse_data(&mut section, segment.definition.clone())?;
        }
        Ok(section)
    }

    fn encode_names(&self) -> NameSection {
        let mut names = NameMap::new();
        for (index, function) in (0..).zip(&self.function_items) {
            if let Some(name) = self.merged.function_names.get(function) {
                names.append(index, name);
            }
        }
        let mut section = NameSection::new();
        section.functions(&names);
        section
    }
}

/// Translates the indices of one merged instance into those of the output module.
struct IndexTranslator<'a> {
    encoder: &'a ModuleEncoder<'a>,
    instance: &'a MergedInstance,
}

impl IndexTranslator<'_> {
    fn translate_index(&self, sort: CoreSort, index: u32) -> u32 {
        let item = self.instance.index_spaces.resolve_index(sort, index);
        self.encoder.get_output_index(item)
    }
}

impl Reencode for IndexTranslator<'_> {
    type Error = Infallible;

    fn function_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.translate_index(CoreSort::Function, index))
    }

    fn table_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.translate_index(CoreSort::Table, index))
    }

    fn memory_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.translate_index(CoreSort::Memory, index))
    }

    fn global_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.translate_index(CoreSort::Global, index))
    }

    fn tag_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.translate_index(CoreSort::Tag, index))
    }

    fn type_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.instance.first_type_index + index)
    }

    fn element_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.instance.first_element_index + index)
    }

    fn data_index(&mut self, index: u32) -> ReencodeResult<u32> {
        Ok(self.instance.first_data_index + index)
    }

    /// Inlines constant globals. Wasmtime initializes a table lazily, and maps a memory's image,
    /// only if the offsets of their segments are literal constants.
    fn instruction<'a>(&mut self, operator: Operator<'a>) -> ReencodeResult<Instruction<'a>> {
        if let Operator::GlobalGet { global_index } = operator {
            let global = self
                .instance
                .index_spaces
                .resolve_index(CoreSort::Global, global_index);
            if let Some(value) = self.encoder.reachability.get_constant_value(global) {
                return Ok(Instruction::I32Const(value));
            }
        }
        utils::instruction(self, operator)
    }
}
