//! Asserts that a component packed from `app.json`, when run by wasmtime, matches that file.
#![no_main]

use std::{fs, sync::LazyLock};

use libfuzzer_sys::{
    arbitrary::{Result, Unstructured},
    fuzz_target,
};
use serde_json::{Value, json};
use wasmpane::toolchain::pack_app;
use wasmpane_fuzz::{SeedFile, generate_text, iter_children};
use wasmtime::{
    Config, Engine, OptLevel, Store,
    component::{Component, Instance, Linker, Val},
};

const HANDLER_INTERFACE: &str = "wasmpane:app/handler@0.1.0";

static SEEDS: LazyLock<SeedFile> =
    LazyLock::new(|| SeedFile::parse(include_str!("../seeds/app_json.json")));
static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = Config::new();
    config
        .cranelift_opt_level(OptLevel::None)
        .parallel_compilation(false);
    Engine::new(&config).expect("the engine configuration is valid")
});

fuzz_target!(|bytes: &[u8]| {
    // An error means only that the input was too short.
    let _ = fuzz_packed_app(&mut Unstructured::new(bytes));
});

fn fuzz_packed_app(input: &mut Unstructured<'_>) -> Result<()> {
    let app_json = SEEDS.generate_document(input)?;
    let html = format!(
        "<p>{}",
        generate_text(input, &["\"", "\\", "\0", "é", "\r\n"], 6)?
    );
    let source = AppSource {
        app_json,
        html,
        data: input.arbitrary()?,
    };
    if source.may_read_outside_directory() {
        return Ok(());
    }

    let directory = source.write_directory();
    let mut app = match pack_app(directory.path()) {
        Ok(component) => AppInstance::new(&component),
        Err(error) => {
            assert!(format!("{error:#}").contains("app.json"), "{error:#}");
            assert!(
                !SEEDS.documents.contains(&source.app_json),
                "a seed is invalid: {error:#}"
            );
            return Ok(());
        }
    };
    let manifest = app.call_handler("describe", &[]);
    assert_tools_match(&source, &manifest, &mut app);
    assert_resources_match(&source, &manifest, &mut app);
    Ok(())
}

/// The files of the app to pack.
struct AppSource<'a> {
    app_json: Value,
    /// The contents of `view.html`.
    html: String,
    /// The contents of `data.bin`.
    data: &'a [u8],
}

impl AppSource<'_> {
    fn list_resource_files(&self) -> [(&str, &[u8]); 2] {
        [("view.html", self.html.as_bytes()), ("data.bin", self.data)]
    }

    /// The fuzzer must not read files that it did not create.
    fn may_read_outside_directory(&self) -> bool {
        iter_children(&self.app_json["resources"])
            .filter_map(|resource| resource["file"].as_str())
            .any(|path| path.contains(['/', '\\']))
    }

    fn write_directory(&self) -> tempfile::TempDir {
        let directory = tempfile::tempdir().expect("a temporary directory can be created");
        let app_json = self.app_json.to_string();
        for (name, contents) in self
            .list_resource_files()
            .into_iter()
            .chain([("app.json", app_json.as_bytes())])
        {
            fs::write(directory.path().join(name), contents).expect("the file can be written");
        }
        directory
    }
}

fn assert_tools_match(source: &AppSource<'_>, manifest: &Value, app: &mut AppInstance) {
    let declared_tools = &source.app_json["tools"];
    let packed_tools = &manifest["tools"];
    assert_eq!(
        iter_children(packed_tools).count(),
        iter_children(declared_tools).count()
    );
    for (declared, packed) in iter_children(declared_tools).zip(iter_children(packed_tools)) {
        assert_eq!(packed["listing"]["name"], declared["name"]);
        assert_eq!(packed["listing"]["description"], declared["description"]);
        assert_eq!(packed["view"], declared["_meta"]["ui"]["resourceUri"]);
        if !declared["inputSchema"].is_null() {
            assert_eq!(
                packed["input-schema"],
                encode_unless_null(&declared["inputSchema"])
            );
        }

        let arguments = json!({ "text": source.html });
        let result = app.call_handler(
            "call-tool",
            &[
                to_string_val(&declared["name"]),
                Val::String(arguments.to_string()),
            ],
        );
        // A tool without a declared result returns its arguments.
        let expected = match &declared["result"] {
            Value::Null => &arguments,
            declared_result => &declared_result["structuredContent"],
        };
        assert_eq!(
            result["structured"],
            encode_unless_null(expected),
            "{}",
            source.app_json
        );
        assert_eq!(result["is-error"], declared["result"]["isError"] == true);
    }
}

fn assert_resources_match(source: &AppSource<'_>, manifest: &Value, app: &mut AppInstance) {
    let mut packed_views = iter_children(&manifest["views"]).peekable();
    for declared in iter_children(&source.app_json["resources"]) {
        let (file_name, expected_bytes) = source
            .list_resource_files()
            .into_iter()
            .find(|(name, _)| declared["file"] == *name)
            .expect("the resource's file exists");

        if let Some(view) = packed_views.next_if(|view| view["uri"] == declared["uri"]) {
            if file_name == "view.html" {
                assert_eq!(view["html"], source.html);
            }
            let policy = &view["policy"];
            let ui_meta = &declared["_meta"]["ui"];
            assert_eq!(policy["connect-domains"], ui_meta["csp"]["connectDomains"]);
            assert_eq!(
                policy["permissions"][0] == "camera",
                ui_meta["permissions"]["camera"].is_object()
            );
        } else {
            let contents = app.call_handler(
                "read-resource",
                &[to_string_val(&declared["uri"]), Val::List(Vec::new())],
            );
            let actual_bytes = match &contents[0]["body"] {
                Value::String(text) => json!(text.as_bytes()),
                bytes => bytes.clone(),
            };
            assert_eq!(actual_bytes, json!(expected_bytes), "{}", source.app_json);
        }
    }
}

/// Returns the JSON text of `value` as a string, or null if `value` is null.
fn encode_unless_null(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        _ => Value::String(value.to_string()),
    }
}

struct AppInstance {
    store: Store<()>,
    instance: Instance,
}

impl AppInstance {
    fn new(component: &[u8]) -> Self {
        let component = Component::new(&ENGINE, component).expect("the output is a component");
        let mut store = Store::new(&ENGINE, ());
        let instance = Linker::new(&ENGINE)
            .instantiate(&mut store, &component)
            .expect("a packed app has no imports");
        Self { store, instance }
    }

    /// Calls the function `name` of the handler interface, and returns its result as JSON.
    fn call_handler(&mut self, name: &str, arguments: &[Val]) -> Value {
        let Self { store, instance } = self;
        let interface_index = instance.get_export_index(&mut *store, None, HANDLER_INTERFACE);
        let function_index = instance
            .get_export_index(&mut *store, interface_index.as_ref(), name)
            .expect("the name is exported");
        let function = instance
            .get_func(&mut *store, function_index)
            .expect("the export is a function");
        let mut results = [Val::U8(0)];
        function
            .call(store, arguments, &mut results)
            .expect("a packed app never traps");
        to_json(&results[0])
    }
}

fn to_string_val(value: &Value) -> Val {
    let text = value.as_str().expect("packing rejects other types");
    Val::String(text.into())
}

/// Converts `value` to JSON. An option, a result or a variant becomes its payload, or null.
fn to_json(value: &Val) -> Value {
    match value {
        Val::Bool(flag) => json!(flag),
        Val::U8(byte) => json!(byte),
        Val::String(text) => json!(text),
        Val::Flags(names) => json!(names),
        Val::List(items) => items.iter().map(to_json).collect(),
        Val::Record(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), to_json(field)))
            .collect(),
        Val::Option(payload)
        | Val::Variant(_, payload)
        | Val::Result(Ok(payload) | Err(payload)) => {
            payload.as_deref().map_or(Value::Null, to_json)
        }
        other => unreachable!("the WIT does not use the type of {other:?}"),
    }
}
