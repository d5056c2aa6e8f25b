//! Caches compiled functions between builds of an app. An edit changes few functions, and none if
//! the app runs in an interpreter.

use std::borrow::Cow;
use std::num::NonZero;

use lru::LruCache;
use parking_lot::Mutex;
use wasmtime::CacheStore;

/// A Python app, the largest that the SDKs build, has a quarter of this.
const MAX_FUNCTIONS: NonZero<usize> = NonZero::new(1 << 16).unwrap();

/// Machine code, keyed by a hash of all the inputs of its compilation.
#[derive(Debug)]
pub(super) struct FunctionCache {
    functions: Mutex<LruCache<Vec<u8>, Vec<u8>>>,
}

impl Default for FunctionCache {
    fn default() -> Self {
        Self {
            functions: Mutex::new(LruCache::new(MAX_FUNCTIONS)),
        }
    }
}

impl CacheStore for FunctionCache {
    fn get(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        self.functions.lock().get(key).cloned().map(Cow::Owned)
    }

    fn insert(&self, key: &[u8], code: Vec<u8>) -> bool {
        self.functions.lock().put(key.to_vec(), code);
        true
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use wasmtime::{Config, Engine, Instance, Module, Store};

    use super::*;

    /// Compiles and runs a module that has 200 constant functions, and one that adds `addend` to
    /// `data_byte`, which is in a data segment.
    fn compile_and_add(engine: &Engine, data_byte: u8, addend: u8) -> wasmtime::Result<i32> {
        let constant_functions: String = (0..200)
            .map(|value| format!("(func (result i32) (i32.const {value}))"))
            .collect();
        let text = format!(
            r#"{constant_functions}
               (memory 1)
               (data (i32.const 0) "\{data_byte:02x}")
               (func (export "sum") (result i32)
                 (i32.add (i32.load8_u (i32.const 0)) (i32.const {addend})))"#
        );
        let module = Module::new(engine, wat::parse_str(text)?)?;
        let mut store = Store::new(engine, ());
        let instance = Instance::new(&mut store, &module, &[])?;
        let function = instance.get_typed_func::<(), i32>(&mut store, "sum")?;
        function.call(&mut store, ())
    }

    #[test]
    fn an_edit_takes_effect_and_reuses_the_other_functions() -> wasmtime::Result<()> {
        let cache = Arc::new(FunctionCache::default());
        let mut config = Config::new();
        // Some keys differ between compilations, and more of them with parallel compilation.
        config.parallel_compilation(false);
        config.enable_incremental_compilation(cache.clone())?;
        let engine = Engine::new(&config)?;

        assert_eq!(compile_and_add(&engine, 1, 10)?, 11);
        let first_count = cache.functions.lock().len();
        assert_eq!(compile_and_add(&engine, 2, 10)?, 12);
        assert_eq!(compile_and_add(&engine, 2, 20)?, 22);
        let last_count = cache.functions.lock().len();
        assert!(
            first_count > 200 && last_count < first_count + 50,
            "{first_count}, then {last_count}"
        );
        Ok(())
    }
}
