//! Reads admin request bodies, within limits on their time, their size and their total size.

use std::time::Duration;

use axum::{BoxError, body::Body};
use bytesize::ByteSize;
use http::StatusCode;
use http_body::Body as _;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::admin::error::{AdminError, AdminResult};

/// The limit for an app's configuration, and for one secret.
const MAX_TEXT_BYTES: usize = 64 << 10;
/// All uploads in memory together are limited to this many components of the maximum size.
const UPLOAD_BUDGET_IN_COMPONENTS: usize = 4;

/// Reads the bodies of all tenants' admin requests.
pub(super) struct AdminBodyReader {
    read_timeout: Duration,
    max_component_bytes: usize,
    /// One permit per KiB. An upload acquires all of its permits at once, so none can deadlock.
    upload_budget: Semaphore,
}

/// A component that was received, and its share of the upload budget.
pub(super) struct ReceivedComponent<'a> {
    pub wasm: Vec<u8>,
    /// Must be held for as long as `wasm` is in memory.
    pub budget_permit: SemaphorePermit<'a>,
}

impl AdminBodyReader {
    pub fn new(read_timeout: Duration, max_component_bytes: usize) -> Self {
        let budget = count_kibibytes(max_component_bytes) as usize * UPLOAD_BUDGET_IN_COMPONENTS;
        Self {
            read_timeout,
            max_component_bytes,
            upload_budget: Semaphore::new(budget),
        }
    }

    /// Waits for enough of the upload budget, and then reads a component.
    pub async fn read_component(&self, body: Body) -> AdminResult<ReceivedComponent<'_>> {
        let limit = self.max_component_bytes;
        let content_length = validate_content_length(&body, limit)?;
        let budget_permit = self
            .upload_budget
            .acquire_many(count_kibibytes(content_length.unwrap_or(limit)))
            .await
            .expect("the semaphore is never closed");

        // `to_bytes` would retain every chunk and then copy them all, which exceeds the budget.
        let read = async {
            let mut wasm = Vec::with_capacity(content_length.unwrap_or(0));
            let mut body = Limited::new(body, limit);
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| convert_body_error(error, limit))?;
                if let Some(chunk) = frame.data_ref() {
                    wasm.extend_from_slice(chunk);
                }
            }
            Ok(wasm)
        };
        let wasm = self.run_with_timeout(read).await?;
        Ok(ReceivedComponent {
            wasm,
            budget_permit,
        })
    }

    /// Reads up to [`MAX_TEXT_BYTES`] of UTF-8.
    pub async fn read_text(&self, body: Body) -> AdminResult<String> {
        validate_content_length(&body, MAX_TEXT_BYTES)?;
        let read = async {
            let result = axum::body::to_bytes(body, MAX_TEXT_BYTES).await;
            result.map_err(|error| convert_body_error(error.into_inner(), MAX_TEXT_BYTES))
        };
        let bytes = self.run_with_timeout(read).await?;
        String::from_utf8(bytes.into())
            .map_err(|_| AdminError::from_invalid_input("the body is not UTF-8 text"))
    }

    async fn run_with_timeout<T>(
        &self,
        read: impl Future<Output = AdminResult<T>>,
    ) -> AdminResult<T> {
        match tokio::time::timeout(self.read_timeout, read).await {
            Ok(result) => result,
            Err(_) => Err(AdminError::new(
                StatusCode::REQUEST_TIMEOUT,
                "the body did not arrive within server.client_time",
            )),
        }
    }
}

fn count_kibibytes(byte_count: usize) -> u32 {
    byte_count.div_ceil(1024).try_into().unwrap_or(u32::MAX)
}

/// Returns the length that the request declares, if any. Fails if it exceeds `limit` bytes.
fn validate_content_length(body: &Body, limit: usize) -> AdminResult<Option<usize>> {
    match body.size_hint().exact() {
        Some(length) if length > limit as u64 => Err(build_size_error(limit)),
        length => Ok(length.map(|length| length as usize)),
    }
}

fn convert_body_error(error: BoxError, limit: usize) -> AdminError {
    if error.is::<LengthLimitError>() {
        build_size_error(limit)
    } else {
        AdminError::from_invalid_input("the connection closed before the body was complete")
    }
}

fn build_size_error(limit: usize) -> AdminError {
    let limit = ByteSize(limit as u64);
    AdminError::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the body is larger than this server's limit of {limit}"),
    )
}
