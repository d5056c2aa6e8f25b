//! Decides where validation runs, charges its memory, and reports a guest's invalid replies.
//!
//! Validating large JSON can take seconds, and a hundred times the memory of its text. Cheap
//! validation runs inline and borrows its input. Expensive validation runs on a blocking thread,
//! which needs owned data, and is billed to the app.

use std::sync::Arc;

use wasmpane_model::reply::{ContentBlock, ResourceContents, ToolResult, estimate_parsing_cost};
use wasmpane_model::{Caller, LedgerReservation, ToolSchema, sanitize_text};
use wasmpane_runtime::CallError;

use crate::catalog::{EndpointIndex, LoadedApp, ResolvedItem};
use crate::memory_estimate::estimate_tree_bytes;

/// The highest estimated cost, in steps, of validation that runs on the request's own task.
const MAX_INLINE_COST: usize = 1 << 22;
/// The highest estimated memory of validation that runs on the request's own task. Allocating more
/// takes about as long as [`MAX_INLINE_COST`] steps.
const MAX_INLINE_MEMORY_BYTES: usize = 8 << 20;
/// The memory for parsing a shorter text is not charged. It is at most a few MiB for each thread.
const MAX_UNCHARGED_JSON_BYTES: usize = 8 << 10;
/// An error can quote a whole reply. Only this much of it is masked and reported.
const MAX_EXCERPT_BYTES: usize = 16 << 10;

/// The estimated resources of one validation.
#[derive(Clone, Copy, Default)]
pub(super) struct ValidationCost {
    steps: usize,
    /// Texts are parsed one at a time, so this is the memory for the largest.
    memory_bytes: usize,
}

impl ValidationCost {
    /// Returns the cost of validating `json` against `schema`.
    pub(super) fn from_schema(schema: &ToolSchema, json: &str) -> Self {
        let mut cost = Self::from_steps(schema.estimate_cost(json));
        cost.add_json(Some(json));
        cost
    }

    /// Returns the cost of parsing `json` into a tree.
    pub(super) fn from_json(json: &str) -> Self {
        let mut cost = Self::from_steps(estimate_parsing_cost(json));
        cost.add_json(Some(json));
        cost
    }

    /// Returns the cost of validating `result`, whose tool has `output_schema`.
    pub(super) fn from_tool_result(
        result: &ToolResult,
        output_schema: Option<&ToolSchema>,
    ) -> Self {
        let schema_steps = match (output_schema, &result.structured) {
            (Some(schema), Some(structured)) => schema.estimate_cost(structured),
            _ => 0,
        };
        let mut cost = Self::from_steps(schema_steps.saturating_add(result.estimate_cost()));
        cost.add_json(result.structured.as_deref());
        cost.add_json(result.meta.as_deref());
        for block in &result.content {
            cost.add_block_json(block);
        }
        cost
    }

    /// Returns the cost of validating the content of a prompt's messages.
    pub(super) fn from_blocks<'a>(blocks: impl Iterator<Item = &'a ContentBlock>) -> Self {
        let mut cost = Self::default();
        for block in blocks {
            cost.steps += block.estimate_cost();
            cost.add_block_json(block);
        }
        cost
    }

    /// Returns the cost of validating the contents of a resource.
    pub(super) fn from_contents(contents: &[ResourceContents]) -> Self {
        let mut cost = Self::default();
        for item in contents {
            cost.steps += item.estimate_cost();
            cost.add_contents_json(item);
        }
        cost
    }

    /// Returns this cost with `steps` of other work added.
    pub(super) fn with_steps(mut self, steps: usize) -> Self {
        self.steps = self.steps.saturating_add(steps);
        self
    }

    /// Returns whether the validation is cheap enough for the request's own task.
    pub(super) fn is_inline(&self) -> bool {
        self.steps <= MAX_INLINE_COST && self.memory_bytes <= MAX_INLINE_MEMORY_BYTES
    }

    /// Charges the validation's memory to `caller` of `app`. Returns `None` if it is negligible.
    pub(super) fn reserve_memory(
        &self,
        app: &LoadedApp,
        caller: &Caller,
    ) -> Result<Option<LedgerReservation>, CallError> {
        if self.memory_bytes == 0 {
            return Ok(None);
        }
        let owner = app.resource_owner().with_caller(caller);
        app.reserve_memory(owner, self.memory_bytes).map(Some)
    }

    fn from_steps(steps: usize) -> Self {
        Self {
            steps,
            memory_bytes: 0,
        }
    }

    fn add_json(&mut self, json: Option<&str>) {
        if let Some(json) = json
            && json.len() > MAX_UNCHARGED_JSON_BYTES
        {
            self.memory_bytes = self.memory_bytes.max(estimate_tree_bytes(json));
        }
    }

    fn add_block_json(&mut self, block: &ContentBlock) {
        match block {
            ContentBlock::Text(_) | ContentBlock::Image(_) | ContentBlock::Audio(_) => {}
            ContentBlock::Embedded(contents) => self.add_contents_json(contents),
            ContentBlock::Other(json) => self.add_json(Some(json)),
        }
    }

    fn add_contents_json(&mut self, contents: &ResourceContents) {
        self.add_json(contents.meta.as_deref());
        if let Some(policy) = &contents.policy {
            self.add_json(policy.extra.as_deref());
        }
    }
}

/// Charges the compiled schemas of the tool `item` to its app, unless an earlier call has. This
/// precedes the call, so that a tool whose result could not be validated has no side effects.
pub(super) fn reserve_schema_memory(item: ResolvedItem<'_>) -> Result<(), CallError> {
    let app = item.app();
    let tool = item.tool();
    let reserve = |size_bytes| app.reserve_memory(app.resource_owner(), size_bytes);
    tool.input_schema.reserve_compiled_memory(reserve)?;
    match &tool.output_schema {
        Some(schema) => schema.reserve_compiled_memory(reserve),
        None => Ok(()),
    }
}

/// Runs `validate` for `item` inline if `cost` is low, and otherwise on a blocking thread.
///
/// Fails with a [`CallError`], and does not run `validate`, if the memory in `cost` exceeds the
/// share of `caller`.
pub(super) async fn run_validation<T: Send + 'static>(
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    caller: &Caller,
    cost: ValidationCost,
    validate: impl FnOnce(&EndpointIndex, ResolvedItem<'_>) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    if cost.is_inline() {
        let _reservation = cost.reserve_memory(item.app(), caller)?;
        return validate(endpoint, item);
    }
    Box::pin(run_blocking_validation(
        endpoint, item, caller, cost, validate,
    ))
    .await?
}

/// Runs `validate` on a blocking thread, where `item` is resolved again from a clone of `endpoint`.
/// Fails if the memory in `cost` exceeds the share of `caller`.
///
/// Call this directly if `validate` needs a copy of borrowed input, so that the inline case does
/// not pay for the copy. Box the future to keep the caller's future small.
pub(super) async fn run_blocking_validation<T: Send + 'static>(
    endpoint: &Arc<EndpointIndex>,
    item: ResolvedItem<'_>,
    caller: &Caller,
    cost: ValidationCost,
    validate: impl FnOnce(&EndpointIndex, ResolvedItem<'_>) -> T + Send + 'static,
) -> Result<T, CallError> {
    let endpoint = Arc::clone(endpoint);
    let index = item.item_index();
    let caller = caller.clone();
    // The thread reserves the memory, so a request that waits for a thread holds none, and a
    // cancelled one stays charged until its validation ends.
    let task = move || {
        let item = endpoint.get_item(index);
        let _reservation = cost.reserve_memory(item.app(), &caller)?;
        Ok(validate(&endpoint, item))
    };
    item.app().sandboxed.run_blocking(task).await
}

/// Logs that `app` returned an invalid reply for the tool, prompt or resource `subject`. Returns
/// the message for the caller, without the app's secrets.
pub(super) fn report_invalid_reply(
    app: &LoadedApp,
    subject: &str,
    error: &anyhow::Error,
) -> String {
    if let Some(cause) = error.downcast_ref::<CallError>() {
        return format!(
            "the app {} replied, but its reply cannot be validated: {cause}",
            app.id.name
        );
    }
    let message = format!("the app {} gave an invalid reply: {error:#}", app.id.name);
    let masker = app.sandboxed.secret_masker();
    let message = sanitize_text(masker.mask_excerpt(&message, MAX_EXCERPT_BYTES));
    tracing::warn!(
        target: "wasmpane::mcp",
        tenant = %app.id.tenant,
        app = %app.id.name,
        subject,
        "{message}"
    );
    message
}
