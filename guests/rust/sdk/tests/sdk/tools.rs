//! Tools: schemas from types, and results from return values.

use wasmpane_sdk::bindings::declarations;
use wasmpane_sdk::bindings::replies::{self, Failure};
use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{
    Annotations, Content, Reply, Result, Role, Tool, app, data, dynamic, json, tool,
};

use crate::parse_json;

#[data]
struct Point {
    /// From the left.
    x: u32,
}

#[data]
struct Tree {
    children: Vec<Tree>,
}

/// Moves a point.
///
/// It stays on the line.
#[tool(
    read_only,
    destructive = false,
    scopes = ["draw"],
    icons = ["https://example.com/i.png"],
    title = "Shift"
)]
fn shift(
    /// Where it starts.
    from: &Point,
    by: Option<u32>,
    #[serde(default)] r#type: &str,
) -> Result<(String, Point)> {
    Ok((
        r#type.into(),
        Point {
            x: from.x.checked_add(by.unwrap_or(1)).ok_or("too far")?,
        },
    ))
}

#[tool(name = "count-nodes", app_only)]
fn size(tree: &Tree) -> usize {
    1 + tree.children.iter().map(size).sum::<usize>()
}

#[tool]
fn blocks() -> Vec<Content> {
    let for_user = Annotations {
        audience: vec![Role::User],
        ..Annotations::default()
    };
    vec![
        Content::image("image/png", [0, 255]).annotations(for_user),
        Content::link("Notes", "notes://1"),
    ]
}

fn list_saved_tools() -> Vec<Tool> {
    Bucket::App
        .scan::<String>("")
        .flatten()
        .map(|(name, _)| Tool::new(&name))
        .collect()
}

#[dynamic(tools = list_saved_tools)]
fn run_saved(name: &str, _arguments: &str) -> Result<Reply> {
    Ok(Reply::new([Bucket::App
        .get::<String>(name)?
        .ok_or(wasmpane_sdk::Error::NotFound)?]))
}

app!([run_saved, shift, size, blocks]);

fn find_tool(name: &str) -> declarations::Tool {
    APP.describe()
        .tools
        .into_iter()
        .find(|tool| tool.listing.name == name)
        .unwrap()
}

#[test]
fn schemas_come_from_types_and_doc_comments() {
    let tool = find_tool("shift");
    let x = json!({"x": {"type": "integer", "minimum": 0, "description": "From the left."}});
    let properties = json!({
        "from": {
            "type": "object",
            "properties": x,
            "required": ["x"],
            "description": "Where it starts.",
        },
        "by": {"type": ["integer", "null"], "minimum": 0},
        "type": {"type": "string", "default": ""},
    });
    assert_eq!(
        tool.listing.description.unwrap(),
        "Moves a point.\n\nIt stays on the line."
    );
    assert_eq!(
        parse_json(&tool.input_schema),
        json!({"type": "object", "properties": properties, "required": ["from"]})
    );
    assert_eq!(
        parse_json(&tool.output_schema.unwrap()),
        json!({"type": "object", "properties": x, "required": ["x"]})
    );
}

#[test]
fn only_a_recursive_type_has_a_reference() {
    let schema = parse_json(&find_tool("count-nodes").input_schema);
    assert_eq!(schema["properties"]["tree"]["type"], "object");
    assert_eq!(
        schema["$defs"]["Tree"]["properties"]["children"]["items"]["$ref"],
        "#/$defs/Tree"
    );
}

#[test]
fn options_reach_the_listing() {
    let listing = find_tool("shift").listing;
    let hints = json!({"readOnlyHint": true, "destructiveHint": false});
    assert_eq!(
        parse_json(&listing.extra.unwrap()),
        json!({"annotations": hints, "icons": [{"src": "https://example.com/i.png"}]})
    );
    assert_eq!(
        (listing.title.unwrap().as_str(), listing.scopes),
        ("Shift", vec!["draw".to_owned()])
    );
    assert_eq!(find_tool("count-nodes").visibility.unwrap(), ["app"]);
}

#[test]
fn a_pair_is_text_and_structured_content() {
    let result = APP
        .call_tool("shift", r#"{"from": {"x": 1}, "type": "a\"b"}"#)
        .unwrap();
    assert_eq!(result.content, [replies::Content::Text("a\"b".into())]);
    assert_eq!(result.structured.unwrap(), r#"{"x":2}"#);
}

#[test]
fn errors_and_numbers_out_of_range_are_failures() {
    assert_eq!(
        APP.call_tool("shift", r#"{"from": {"x": 4294967295}}"#),
        Err(Failure::Failed("too far".into()))
    );
    let overflow = APP.call_tool("shift", r#"{"from": {"x": 4294967296}}"#);
    assert!(matches!(overflow, Err(Failure::Failed(message)) if message.contains("expected u32")));
}

#[test]
fn annotated_blocks_and_links_are_encoded_as_mcp_json() {
    let content = APP.call_tool("blocks", "{}").unwrap().content;
    let [
        replies::Content::Other(image),
        replies::Content::Other(link),
    ] = &content[..]
    else {
        panic!("{content:?}")
    };
    let annotations = json!({"audience": ["user"]});
    assert_eq!(
        parse_json(image),
        json!({
            "type": "image",
            "mimeType": "image/png",
            "data": "AP8=",
            "annotations": annotations,
        })
    );
    assert_eq!(
        parse_json(link),
        json!({"type": "resource_link", "name": "Notes", "uri": "notes://1"})
    );
}

#[test]
fn a_dynamic_handler_receives_unmatched_names() {
    assert_eq!(APP.call_tool("motto", "{}"), Err(Failure::NotFound));
    Bucket::App.set("motto", "Onward").unwrap();
    assert_eq!(find_tool("motto").output_schema, None);
    assert_eq!(
        APP.call_tool("motto", "{}").unwrap().content,
        [replies::Content::Text("Onward".into())]
    );
}
