//! `wasmpane:app/declarations` and `wasmpane:app/replies`, which have types but no functions.

use wasmtime::component::{HasData, Linker};

use crate::bindings::{declarations, replies};

struct TypeOnlyHost;

impl HasData for TypeOnlyHost {
    type Data<'a> = TypeOnlyHost;
}

impl declarations::Host for TypeOnlyHost {}
impl replies::Host for TypeOnlyHost {}

pub(crate) fn add_to_linker<T: 'static>(linker: &mut Linker<T>) -> wasmtime::Result<()> {
    declarations::add_to_linker::<T, TypeOnlyHost>(linker, |_| TypeOnlyHost)?;
    replies::add_to_linker::<T, TypeOnlyHost>(linker, |_| TypeOnlyHost)
}
