//! Links components that are written in the text format, and runs them.

use wasmparser::{ElementKind, Operator, Parser, Payload};
use wasmtime::{
    Engine, Store,
    component::{Component, Linker},
};

use super::link_component;

const LIBRARIES: &str = include_str!("libraries.wat");

const INSTANCE_WITH_START: &str = r#"
    (core module $starts (func $f (export "f")) (start $f))
    (core instance $early (instantiate $starts))"#;

const PLAIN_INSTANCE: &str = r#"
    (core module $plain (func (export "f") (param i32)))
    (core instance $plain (instantiate $plain))"#;

/// `$deferred` cannot be merged, and `$last` overwrites the byte that it initializes.
const OVERLAPPING_DATA_SEGMENTS: &str = r#"
    (core module $memory (memory (export "m") 1))
    (core instance $memory (instantiate $memory))
    (import "text" (func $text (result string)))
    (core func $text (canon lower (func $text) (memory (core memory $memory "m"))))
    (core module $deferred
      (import "" "f" (func (param i32)))
      (import "m" "m" (memory 1))
      (data (i32.const 0) "A"))
    (core instance (instantiate $deferred
      (with "" (instance (export "f" (func $text))))
      (with "m" (instance $memory))))
    (core module $last (import "m" "m" (memory 1)) (data (i32.const 0) "B"))
    (core instance (instantiate $last (with "m" (instance $memory))))"#;

fn link_text(text: &str) -> anyhow::Result<Vec<u8>> {
    link_component(&wat::parse_str(text).unwrap())
}

/// Calls each of `export_names` in order, in one instance, and returns the results.
fn call_exports(component: &[u8], export_names: &[&str]) -> wasmtime::Result<Vec<u32>> {
    let engine = Engine::default();
    let mut linker = Linker::new(&engine);
    linker.root().func_wrap("seven", |_, ()| Ok((7_u32,)))?;
    linker
        .root()
        .func_wrap("greeting", |_, ()| Ok(("hello".to_owned(),)))?;
    let mut store = Store::new(&engine, ());
    let instance = linker.instantiate(&mut store, &Component::new(&engine, component)?)?;
    let mut results = Vec::new();
    for &name in export_names {
        let function = instance.get_typed_func::<(), (u32,)>(&mut store, name)?;
        results.push(function.call(&mut store, ())?.0);
    }
    Ok(results)
}

fn parse_payloads(component: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::new(0).parse_all(component).map(Result::unwrap)
}

fn count_modules(component: &[u8]) -> usize {
    parse_payloads(component)
        .filter(|payload| matches!(payload, Payload::ModuleSection { .. }))
        .count()
}

#[track_caller]
fn assert_link_error(definitions: &[&str], expected_message: &str) {
    let error = link_text(&format!("(component {})", definitions.join(" "))).unwrap_err();
    let message = format!("{error:#}");
    assert!(message.contains(expected_message), "{message}");
}

#[test]
fn linking_preserves_behaviour() {
    let export_names = [
        "count",
        "indirect",
        "count",
        "stored",
        "reference",
        "passive",
        "greeting-length",
    ];
    let expected = [11, 12 + 7, 13, 0x022a, 200 + 64, 0x63 + 7, 5];
    let original = wat::parse_str(LIBRARIES).unwrap();
    let linked_once = link_component(&original).unwrap();
    let linked_twice = link_component(&linked_once).unwrap();
    for component in [original, linked_once, linked_twice] {
        assert_eq!(call_exports(&component, &export_names).unwrap(), expected);
    }
}

#[test]
fn only_the_fixup_and_start_modules_are_deferred() {
    assert_eq!(count_modules(&link_text(LIBRARIES).unwrap()), 3);
}

#[test]
fn element_offsets_are_literals_and_constant_globals_are_removed() {
    let component = link_text(LIBRARIES).unwrap();
    let mut offsets = Vec::new();
    let mut global_count = 0;
    for payload in parse_payloads(&component) {
        match payload {
            Payload::ElementSection(section) => {
                for element in section {
                    if let ElementKind::Active { offset_expr, .. } = element.unwrap().kind {
                        offsets.push(offset_expr.get_operators_reader().read().unwrap());
                    }
                }
            }
            Payload::GlobalSection(section) => global_count += section.count(),
            _ => {}
        }
    }
    assert_eq!(offsets, [1, 3, 0].map(|value| Operator::I32Const { value }));
    // The mutable counter and the `i64` global.
    assert_eq!(global_count, 2);
}

#[test]
fn a_global_is_not_inlined_if_its_setter_is_exported() {
    let text = LIBRARIES.replace(
        r#""relocate") (global.set"#,
        r#""relocate") (result i32) (i32.const 0) (global.set"#,
    );
    let unclosed_text = text.trim_end().strip_suffix(')').unwrap();
    let export =
        r#"(func (export "relocate") (result u32) (canon lift (core func $first "relocate")))"#;
    let component = link_text(&format!("{unclosed_text} {export})")).unwrap();
    let results = call_exports(&component, &["stored", "relocate", "stored"]).unwrap();
    assert_eq!(results, [0x022a, 0, 0]);
}

#[test]
fn backtraces_keep_function_names() {
    let trap = call_exports(&link_text(LIBRARIES).unwrap(), &["always-trap"]).unwrap_err();
    assert!(format!("{trap:?}").contains("!always-trap"), "{trap:?}");
}

#[test]
fn nested_components_are_linked() {
    let outer = format!(
        r#"(component
             (import "greeting" (func $greeting (result string)))
             (import "seven" (func $seven (result u32)))
             {LIBRARIES}
             (instance $inner (instantiate 0
               (with "greeting" (func $greeting))
               (with "seven" (func $seven))))
             (export "indirect" (func $inner "indirect")))"#
    );
    let component = link_text(&outer).unwrap();
    assert_eq!(count_modules(&component), 3);
    assert_eq!(call_exports(&component, &["indirect"]).unwrap(), [11 + 7]);
}

#[test]
fn rejects_modules_that_depend_on_the_instantiation_order() {
    assert_link_error(
        &[INSTANCE_WITH_START, PLAIN_INSTANCE],
        "the instantiation order",
    );
    assert_link_error(&[OVERLAPPING_DATA_SEGMENTS], "the instantiation order");
}

#[test]
fn rejects_core_modules_that_cross_a_component_boundary() {
    let expected_message = "a core module is imported, exported or passed as an argument";
    let export = r#"(export "module" (core module $plain))"#;
    let import = r#"(import "module" (core module))"#;
    assert_link_error(&[PLAIN_INSTANCE, export], expected_message);
    assert_link_error(
        &[PLAIN_INSTANCE, &format!("(instance {export})")],
        expected_message,
    );
    assert_link_error(&[import, PLAIN_INSTANCE], expected_message);

    let nested_component = "(component (core instance (instantiate $plain)))";
    assert_link_error(
        &[PLAIN_INSTANCE, nested_component],
        "a core module is shared",
    );
}

#[test]
fn rejects_exports_of_a_deferred_instance() {
    let lift = r#"(func (canon lift (core func $early "f")))"#;
    assert_link_error(
        &[INSTANCE_WITH_START, lift],
        "`f` comes from a module that cannot",
    );
}

#[test]
fn rejects_resources_with_a_destructor() {
    let resource = r#"(type (resource (rep i32) (dtor (core func $plain "f"))))"#;
    assert_link_error(&[PLAIN_INSTANCE, resource], "has a destructor");
}
