//! The echo tool on act's SDK.

use act_sdk::prelude::*;

#[act_component]
mod component {
    use super::*;

    #[act_tool(description = "Returns the text that it is given.", read_only)]
    fn echo(text: String) -> ActResult<String> {
        Ok(text)
    }
}
