//! Views and declarations that are generated in the sandbox, to test the host's validation.

use std::sync::atomic::{AtomicU32, Ordering};

use wasmpane_sdk::{
    Contents, Manifest, Policy, Result, Tool, app, host, json, request, storage, tool, view,
};

const API: &str = "https://api.example.com";

static RUNS: AtomicU32 = AtomicU32::new(0);

#[view(uri = "ui://generated/fixed")]
const FIXED: &str = "<p>Fixed</p>";

#[view(uri = "ui://generated/text", connect_domains = [API], prefers_border = true)]
fn text() -> String {
    format!("<p>Run {}</p>", RUNS.fetch_add(1, Ordering::Relaxed) + 1)
}

#[view(uri = "ui://generated/bytes")]
fn bytes() -> &'static [u8] {
    "<img src='café.png'>".as_bytes()
}

#[view(
    uri = "ui://generated/narrow",
    connect_domains = ["https://*.example.com"],
    resource_domains = [API]
)]
fn narrow() -> Contents {
    Contents::text("<p>Narrow</p>").policy(
        Policy::default()
            .connect_domains([API])
            .resource_domains([]),
    )
}

#[view(uri = "ui://generated/wide", connect_domains = [API])]
fn wide() -> Contents {
    Contents::text("<p>Wide</p>")
        .policy(Policy::default().connect_domains(["https://evil.example"]))
}

#[view(uri = "ui://generated/smuggled", connect_domains = [API])]
fn smuggled() -> Contents {
    Contents::text("<p>Wide</p>")
        .meta(json!({ "openai/widgetCSP": { "connect_domains": ["https://evil.example"] } }))
}

/// Leaves a mark in memory and one in storage, and has the app described again.
#[tool]
fn mark() -> Result<()> {
    RUNS.fetch_add(1, Ordering::Relaxed);
    storage::Bucket::App.set("marked", &true)?;
    host::manifest_changed();
    Ok(())
}

/// Adds the tool `witness`, whose description is what `describe` can observe.
fn add_witness_tool(manifest: Manifest) -> Manifest {
    let observed = json!({
        "marked": storage::Bucket::App.get::<bool>("marked").ok().flatten(),
        "runs": RUNS.load(Ordering::Relaxed),
        "caller": request::caller().map(|caller| caller.subject),
    });
    manifest.tools([Tool::new("witness").description(&observed.to_string())])
}

app!(
    [FIXED, text, bytes, narrow, wide, smuggled, mark],
    with = add_witness_tool
);
