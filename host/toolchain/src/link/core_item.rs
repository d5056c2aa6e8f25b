//! Identifies core functions, tables, memories, globals and tags independently of any one module's
//! indices.

use wasm_encoder::{ExportKind, reencode};
use wasmparser::ExternalKind;

/// The result of a [`reencode::Reencode`] method.
pub(super) type ReencodeResult<T> = Result<T, reencode::Error>;

/// A kind of item that core modules import and export. Each sort has its own index space.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum CoreSort {
    Function,
    Table,
    Memory,
    Global,
    Tag,
}

const SORT_COUNT: usize = 5;

impl From<ExternalKind> for CoreSort {
    fn from(kind: ExternalKind) -> Self {
        match kind {
            ExternalKind::Func | ExternalKind::FuncExact => Self::Function,
            ExternalKind::Table => Self::Table,
            ExternalKind::Memory => Self::Memory,
            ExternalKind::Global => Self::Global,
            ExternalKind::Tag => Self::Tag,
        }
    }
}

impl From<CoreSort> for ExportKind {
    fn from(sort: CoreSort) -> Self {
        match sort {
            CoreSort::Function => Self::Func,
            CoreSort::Table => Self::Table,
            CoreSort::Memory => Self::Memory,
            CoreSort::Global => Self::Global,
            CoreSort::Tag => Self::Tag,
        }
    }
}

/// The definition that an index refers to, after all imports and aliases are resolved.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum CoreItem {
    /// An item that a merged instance defines, by its position among all such items of its sort.
    Defined(CoreSort, usize),
    /// A core function that the component defines with `canon`, such as a lowered host import, by
    /// its position among those functions.
    Canonical(usize),
}

impl CoreItem {
    pub(super) fn sort(self) -> CoreSort {
        match self {
            Self::Defined(sort, _) => sort,
            Self::Canonical(_) => CoreSort::Function,
        }
    }
}

/// Maps the core indices of one module instance or component to items.
#[derive(Default)]
pub(super) struct IndexSpaces([Vec<CoreItem>; SORT_COUNT]);

impl IndexSpaces {
    /// Assigns the next index of `sort` to `item`.
    pub(super) fn push_item(&mut self, sort: CoreSort, item: CoreItem) {
        self.0[sort as usize].push(item);
    }

    /// Assigns the next `count` indices of `sort` to the definitions from `first_position` on.
    pub(super) fn push_definitions(&mut self, sort: CoreSort, first_position: usize, count: u32) {
        for position in first_position..first_position + count as usize {
            self.push_item(sort, CoreItem::Defined(sort, position));
        }
    }

    pub(super) fn resolve_index(&self, sort: CoreSort, index: u32) -> CoreItem {
        self.0[sort as usize][index as usize]
    }
}
