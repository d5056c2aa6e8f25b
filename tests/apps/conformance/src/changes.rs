//! Lists and a resource that change while the server runs.

use wasmpane_sdk::storage::Bucket;
use wasmpane_sdk::{
    Arguments, Message, Prompt, Reply, Result, Tool, dynamic, host, resource, tool,
};

const WATCHED: &str = "test://watched-resource";

/// Adds the tool `extra`, or removes it.
#[tool(name = "test_trigger_tool_change")]
pub fn toggle_tool() -> Result<bool> {
    toggle_flag("tool")
}

/// Adds the prompt `extra`, or removes it.
#[tool(name = "test_trigger_prompt_change")]
pub fn toggle_prompt() -> Result<bool> {
    toggle_flag("prompt")
}

#[dynamic(tools = list_extra_tool)]
pub fn call_extra(name: &str, _arguments: &str) -> Result<Reply> {
    Ok(Reply::new([name]))
}

#[dynamic(prompts = list_extra_prompt)]
pub fn get_extra(name: &str, _arguments: &Arguments) -> Result<Vec<Message>> {
    Ok(vec![Message::user(name)])
}

fn list_extra_tool() -> Option<Tool> {
    is_enabled("tool").then(|| Tool::new("extra").description("Is added and removed."))
}

fn list_extra_prompt() -> Option<Prompt> {
    is_enabled("prompt").then(|| Prompt::new("extra").description("Is added and removed."))
}

fn toggle_flag(key: &str) -> Result<bool> {
    Bucket::App.update(key, |on: &mut bool| *on = !*on)?;
    host::manifest_changed();
    Ok(is_enabled(key))
}

fn is_enabled(key: &str) -> bool {
    Bucket::App.get(key) == Ok(Some(true))
}

/// Changes the watched resource.
#[tool]
pub fn touch() -> Result<()> {
    Bucket::App.update("touches", |touches: &mut u64| *touches += 1)?;
    host::resource_changed(WATCHED);
    Ok(())
}

/// How often `touch` was called.
#[resource(uri = WATCHED, mime_type = "text/plain")]
pub fn watched() -> Result<String> {
    Ok(Bucket::App.get::<u64>("touches")?.unwrap_or(0).to_string())
}
