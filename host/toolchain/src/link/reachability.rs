//! Finds the reachable functions of a merged module, and from them its constant globals.

use std::collections::HashSet;

use wasmparser::{Element, ElementItems, Operator, OperatorsReader, TableInit};

use super::{
    core_item::{CoreItem, CoreSort},
    merged_module::MergedModule,
};

pub(super) struct ReachabilityAnalysis<'a> {
    module: &'a MergedModule<'a>,
    /// The functions that can be called, and the globals that are exported or can be set.
    reachable: HashSet<CoreItem>,
    /// The positions of the reachable functions whose bodies are not yet scanned.
    worklist: Vec<usize>,
    /// The operands of `ref.func`, which a module must declare in an element segment.
    pub(super) referenced_functions: Vec<CoreItem>,
}

impl<'a> ReachabilityAnalysis<'a> {
    /// Analyzes `module`. The roots are `exports`, the element segments, and the initializers of
    /// tables and globals.
    pub(super) fn from_exports(
        module: &'a MergedModule<'a>,
        exports: &[CoreItem],
    ) -> wasmparser::Result<Self> {
        let mut analysis = Self {
            module,
            reachable: HashSet::new(),
            worklist: Vec::new(),
            referenced_functions: Vec::new(),
        };
        for &item in exports {
            analysis.mark_reachable(item);
        }
        for element in &module.elements {
            analysis.scan_element(element.instance_index, &element.definition)?;
        }
        for table in &module.tables {
            if let TableInit::Expr(initializer) = &table.definition.init {
                analysis.scan_code(table.instance_index, initializer.get_operators_reader())?;
            }
        }
        for global in &module.globals {
            let code = global.definition.init_expr.get_operators_reader();
            analysis.scan_code(global.instance_index, code)?;
        }
        while let Some(position) = analysis.worklist.pop() {
            let function = &module.functions[position];
            let code = function.definition.body.get_operators_reader()?;
            analysis.scan_code(function.instance_index, code)?;
        }
        Ok(analysis)
    }

    pub(super) fn is_function_reachable(&self, function: CoreItem) -> bool {
        self.reachable.contains(&function)
    }

    /// Whether `global` must be kept, because a constant cannot replace all of its uses.
    pub(super) fn is_global_required(&self, global: CoreItem) -> bool {
        self.reachable.contains(&global) || self.get_constant_value(global).is_none()
    }

    /// Returns the value of an `i32` global that never changes.
    ///
    /// The globals that hold a shared library's addresses are mutable, but the only code that sets
    /// them ran before the compiler took its snapshot and is now unreachable.
    pub(super) fn get_constant_value(&self, item: CoreItem) -> Option<i32> {
        let CoreItem::Defined(CoreSort::Global, position) = item else {
            return None;
        };
        let global = &self.module.globals[position];
        if global.definition.ty.mutable && self.reachable.contains(&item) {
            return None;
        }
        let mut initializer = global.definition.init_expr.get_operators_reader();
        let first_operator = initializer.read().ok()?;
        if !initializer.is_end_then_eof() {
            return None;
        }
        match first_operator {
            Operator::I32Const { value } => Some(value),
            Operator::GlobalGet { global_index } => {
                let spaces = &self.module.instances[global.instance_index].index_spaces;
                self.get_constant_value(spaces.resolve_index(CoreSort::Global, global_index))
            }
            _ => None,
        }
    }

    fn scan_element(&mut self, instance_index: usize, element: &Element) -> wasmparser::Result<()> {
        let spaces = &self.module.instances[instance_index].index_spaces;
        match element.items.clone() {
            ElementItems::Functions(function_indices) => {
                for function_index in function_indices {
                    self.mark_reachable(spaces.resolve_index(CoreSort::Function, function_index?));
                }
            }
            ElementItems::Expressions(_, expressions) => {
                for expression in expressions {
                    self.scan_code(instance_index, expression?.get_operators_reader())?;
                }
            }
        }
        Ok(())
    }

    /// Marks the functions that `code` calls or references, and the globals that it sets.
    fn scan_code(
        &mut self,
        instance_index: usize,
        code: OperatorsReader,
    ) -> wasmparser::Result<()> {
        let spaces = &self.module.instances[instance_index].index_spaces;
        for operator in code {
            match operator? {
                Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                    self.mark_reachable(spaces.resolve_index(CoreSort::Function, function_index));
                }
                Operator::RefFunc { function_index } => {
                    let function = spaces.resolve_index(CoreSort::Function, function_index);
                    self.mark_reachable(function);
                    self.referenced_functions.push(function);
                }
                Operator::GlobalSet { global_index } => {
                    self.mark_reachable(spaces.resolve_index(CoreSort::Global, global_index));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn mark_reachable(&mut self, item: CoreItem) {
        let is_new = self.reachable.insert(item);
        if is_new && let CoreItem::Defined(CoreSort::Function, position) = item {
            self.worklist.push(position);
        }
    }
}
