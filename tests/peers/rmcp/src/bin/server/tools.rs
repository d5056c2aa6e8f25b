//! The work of the test apps `echo-rust` and `workload`, in native code.

use rmcp::{
    Json,
    handler::server::wrapper::Parameters,
    schemars::{self, JsonSchema},
    tool, tool_router,
};
use serde::{Deserialize, Serialize};

use crate::PeerServer;

#[path = "../../../../../apps/workload/src/work.rs"]
mod work;

#[derive(Deserialize, JsonSchema)]
struct EchoArguments {
    text: String,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Item {
    id: u32,
    name: String,
    score: f64,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Items {
    items: Vec<Item>,
}

#[derive(Deserialize, JsonSchema)]
struct PrimesArguments {
    below: u32,
}

#[tool_router(vis = "pub(crate)")]
impl PeerServer {
    #[tool(description = "Returns the text that it is given.")]
    fn echo(Parameters(EchoArguments { text }): Parameters<EchoArguments>) -> String {
        text
    }

    #[tool(description = "Returns the items that it is given.")]
    fn mirror(Parameters(items): Parameters<Items>) -> Json<Items> {
        Json(items)
    }

    #[tool(description = "Counts the primes below a number, by trial division.")]
    fn primes(Parameters(PrimesArguments { below }): Parameters<PrimesArguments>) -> String {
        work::count_primes(below).to_string()
    }
}

pub(crate) fn generate_view(uri: &str) -> Option<String> {
    Some(work::generate_page(match uri {
        "ui://workload/10k" => 10_000,
        "ui://workload/400k" => 400_000,
        "ui://workload/4m" => 4_000_000,
        _ => return None,
    }))
}
