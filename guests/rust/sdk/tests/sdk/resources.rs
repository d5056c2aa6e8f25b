//! Views, resources, prompts and completion.

use wasmpane_sdk::bindings::declarations::Permissions;
use wasmpane_sdk::bindings::replies::{Body, Content, Failure};
use wasmpane_sdk::{
    Completion, Contents, Policy, app, completion, escape, json, prompt, resource, view,
};

#[view(
    uri = "ui://test/fixed",
    connect_domains = ["${api}"],
    frame_domains = [],
    camera,
    prefers_border = false
)]
const FIXED: &str = r#"<p>Hi</p><script src="wasmpane.js"></script>"#;

#[view(uri = "ui://${team}/generated")]
fn generated() -> Contents {
    Contents::text(FIXED).policy(Policy::default().connect_domains([]))
}

#[resource(uri = "notes://{id}")]
fn note(id: u32) -> Option<String> {
    (id > 0).then(|| format!("note {id}"))
}

#[resource(uri = "notes://{id}/history{?limit}")]
fn history(id: u32, limit: Option<u8>) -> String {
    format!("history {id} {limit:?}")
}

#[resource(uri = "notes://all")]
fn all() -> &'static [u8] {
    b"all"
}

#[prompt]
fn review(
    /// What to look at.
    topic: &str,
    depth: Option<u8>,
) -> String {
    format!("{topic} {depth:?}")
}

#[completion]
fn suggest(completion: &Completion) -> Vec<String> {
    completion.among(["Rust", "ruby", "C"].map(|item| {
        format!(
            "{item} {} {}",
            completion.target, completion.context["depth"]
        )
    }))
}

app!([FIXED, generated, note, history, all, review, suggest]);

fn to_owned_pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs
        .iter()
        .map(|&(name, value)| (name.into(), value.into()))
        .collect()
}

fn read_body(uri: &str, variables: &[(&str, &str)]) -> Result<Body, Failure> {
    let contents = APP.read_resource(uri, to_owned_pairs(variables))?.remove(0);
    assert_eq!(contents.uri, uri);
    Ok(contents.body)
}

#[test]
fn a_policy_distinguishes_an_empty_list_from_an_absent_one() {
    let policy = APP.describe().views.remove(0).policy;
    assert_eq!(policy.connect_domains.unwrap(), ["${api}"]);
    assert_eq!(
        (policy.frame_domains, policy.resource_domains),
        (Some(Vec::new()), None)
    );
    assert_eq!(
        (policy.permissions, policy.prefers_border),
        (Permissions::CAMERA, Some(false))
    );
}

#[test]
fn fixed_and_generated_views_get_the_helper_inlined() {
    let views = APP.describe().views;
    let html = views[0].html.clone().unwrap();
    assert!(html.starts_with("<p>Hi</p><script>") && html.contains("ui/initialize"));
    assert_eq!(views[1].html, None);
    assert_eq!(read_body("ui://blue/generated", &[]), Ok(Body::Text(html)));
}

#[test]
fn a_read_is_routed_to_the_template_that_matches() {
    assert_eq!(
        read_body("notes://all", &[]),
        Ok(Body::Bytes(b"all".into()))
    );
    assert_eq!(
        read_body("notes://7", &[("id", "7")]),
        Ok(Body::Text("note 7".into()))
    );
    assert_eq!(
        read_body("notes://7/history", &[("id", "7")]),
        Ok(Body::Text("history 7 None".into()))
    );
    let limited = read_body("notes://7/history?limit=2", &[("id", "7"), ("limit", "2")]);
    assert_eq!(limited, Ok(Body::Text("history 7 Some(2)".into())));
}

#[test]
fn a_simple_variable_does_not_match_a_query() {
    assert_eq!(
        read_body("notes://7?x=/history", &[("id", "7")]),
        Err(Failure::NotFound)
    );
}

#[test]
fn none_is_not_found_and_the_error_names_an_invalid_variable() {
    assert_eq!(
        read_body("notes://0", &[("id", "0")]),
        Err(Failure::NotFound)
    );
    assert_eq!(read_body("other://0", &[]), Err(Failure::NotFound));
    let result = read_body("notes://x", &[("id", "x")]);
    assert!(
        matches!(result, Err(Failure::Failed(message)) if message.starts_with("`id` cannot be"))
    );
}

#[test]
fn a_prompt_takes_its_arguments_from_its_parameters() {
    let arguments = APP.describe().prompts.remove(0).arguments;
    let declared: Vec<_> = arguments
        .iter()
        .map(|item| {
            (
                item.name.as_str(),
                item.description.as_deref(),
                item.required,
            )
        })
        .collect();
    assert_eq!(
        declared,
        [
            ("topic", Some("What to look at."), true),
            ("depth", None, false)
        ]
    );
    assert_eq!(
        APP.get_prompt("review", to_owned_pairs(&[("topic", "x")]))
            .unwrap()[0]
            .content,
        Content::Text("x None".into())
    );
    assert_eq!(
        APP.get_prompt("review", Vec::new()),
        Err(Failure::Failed("`topic` is required".into()))
    );
}

#[test]
fn completion_sees_the_target_and_the_other_arguments() {
    let params = json!({
        "ref": {"type": "ref/prompt", "name": "review"},
        "argument": {"name": "topic", "value": "RU"},
        "context": {"arguments": {"depth": "2"}},
    });
    assert_eq!(
        APP.complete(&params.to_string()),
        ["Rust review 2", "ruby review 2"]
    );
}

#[test]
fn escaped_text_cannot_leave_a_tag_or_an_attribute() {
    assert_eq!(
        escape(r#"<a b="c" d='&'>"#),
        "&lt;a b=&quot;c&quot; d=&#39;&amp;&#39;&gt;"
    );
}
