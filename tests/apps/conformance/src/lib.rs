//! The tools, resources and prompts that the official conformance suite asks a server to have.

mod changes;
mod input_requests;
mod prompts;
mod resources;
mod tools;

const PNG: &[u8] = include_bytes!("pixel.png");

wasmpane_sdk::app!([
    tools::return_text,
    tools::return_image,
    tools::return_audio,
    tools::return_embedded_resource,
    tools::return_mixed_content,
    tools::return_error,
    tools::log_steps,
    tools::log_once,
    tools::report_progress,
    tools::full_schema,
    tools::mirrored_header,
    input_requests::request_sample,
    input_requests::elicit_account,
    input_requests::elicit_defaults,
    input_requests::elicit_choices,
    input_requests::elicit_name,
    input_requests::sample_capital,
    input_requests::list_roots,
    input_requests::keep_state,
    input_requests::request_in_parallel,
    input_requests::request_in_sequence,
    input_requests::request_by_capability,
    input_requests::check_tampered_state,
    input_requests::require_sampling,
    input_requests::elicit_after_progress,
    changes::toggle_tool,
    changes::toggle_prompt,
    changes::call_extra,
    changes::get_extra,
    changes::touch,
    changes::watched,
    resources::text,
    resources::binary,
    resources::template,
    prompts::get_simple_prompt,
    prompts::with_arguments,
    prompts::with_resource,
    prompts::with_image,
    prompts::with_elicitation,
    prompts::complete_argument,
]);
