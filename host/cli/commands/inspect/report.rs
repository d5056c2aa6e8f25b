//! The facts that `inspect` shows. Their serialized form is the output of `--json`.

use serde::Serialize;
use serde_json::Value;
use wasmpane_mcp::catalog::LoadedApp;
use wasmpane_model::manifest::raw::RawNeeds;
use wasmpane_server::{InProcessClient, Origin};

use super::suggested_config::suggest_app_table;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct AppReport<'a> {
    pub(super) name: &'a str,
    pub(super) title: Option<&'a str>,
    pub(super) version: &'a str,
    pub(super) digest: String,
    instructions: Option<&'a str>,
    pub(super) tools: Vec<Value>,
    pub(super) resources: Vec<Value>,
    pub(super) resource_templates: Vec<Value>,
    pub(super) prompts: Vec<Value>,
    pub(super) needs: &'a RawNeeds,
    pub(super) view_origins: &'a [Origin],
    pub(super) configuration: String,
}

impl<'a> AppReport<'a> {
    /// The lists come from `client`, so they are exactly what an MCP client would see.
    pub(super) async fn from_app(
        app: &'a LoadedApp,
        client: &InProcessClient,
    ) -> anyhow::Result<Self> {
        let manifest = app.raw_manifest();
        Ok(Self {
            name: &app.id.name,
            title: manifest.title.as_deref(),
            version: &manifest.version,
            digest: format!("sha256:{}", app.digest()),
            instructions: manifest.instructions.as_deref(),
            tools: client.list_tools().await?,
            resources: client.list_all_pages("resources/list", "resources").await?,
            resource_templates: client
                .list_all_pages("resources/templates/list", "resourceTemplates")
                .await?,
            prompts: client.list_all_pages("prompts/list", "prompts").await?,
            needs: &app.needs,
            view_origins: &app.view_origins,
            configuration: suggest_app_table(app),
        })
    }
}
