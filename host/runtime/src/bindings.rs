//! The types and traits that wasmtime generates from `wit/app.wit`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "full-app",
    imports: { "wasmpane:app/storage": async, "wasmpane:app/http": async },
    exports: { default: async },
});

pub(crate) use self::wasmpane::app::{
    declarations, host, http, input, replies, request, routing, storage,
};
