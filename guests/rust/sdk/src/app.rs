//! The app's handler table: routes each request to a handler, and implements the component's
//! exports.

use crate::arguments::Arguments;
use crate::bindings::declarations;
use crate::bindings::replies::{self, Failure};
use crate::declare::Manifest;
use crate::error::{Error, Result};
use crate::handler::{Handler, HandlerFunction};
use crate::prompt::Completion;
use crate::{imports, input_state};

/// Makes the crate an app, from its handlers. Each option calls the method of [`Manifest`] with
/// that name: `app!([forecast, CARD], title = "Weather", http = ["https://api.example.com"])`.
#[macro_export]
macro_rules! app {
    ([$($handler:ty),* $(,)?] $(, $option:ident = $value:expr)* $(,)?) => {
        /// The handlers of this app.
        pub static APP: $crate::App = $crate::App::new(&[$(<$handler>::HANDLER),*], || {
            $crate::Manifest::new(env!("CARGO_PKG_VERSION"))$(.$option($value))*
        });

        #[cfg(target_family = "wasm")]
        const _: () = {
            use $crate::bindings::{declarations, handler, prompts, replies};
            type ExportResult<T> = ::std::result::Result<T, replies::Failure>;
            struct ComponentExports;

            impl handler::Guest for ComponentExports {
                fn describe() -> declarations::Manifest {
                    APP.describe()
                }
                fn call_tool(name: String, arguments: String) -> ExportResult<replies::ToolResult> {
                    APP.call_tool(&name, &arguments)
                }
                fn read_resource(
                    uri: String,
                    variables: Vec<(String, String)>,
                ) -> ExportResult<Vec<replies::Contents>> {
                    APP.read_resource(&uri, variables)
                }
            }

            impl prompts::Guest for ComponentExports {
                fn get_prompt(
                    name: String,
                    arguments: Vec<(String, String)>,
                ) -> ExportResult<Vec<replies::Message>> {
                    APP.get_prompt(&name, arguments)
                }
                fn complete(params: String) -> Vec<String> {
                    APP.complete(&params)
                }
            }

            $crate::bindings::export!(ComponentExports with_types_in $crate::bindings);
        };
    };
}

/// The type of the `APP` static that [`app!`] defines. Its methods are the exports of
/// `wit/app.wit`, so a test can call them as the host does.
pub struct App {
    handlers: &'static [Handler],
    manifest: fn() -> Manifest,
}

type StringPairs = Vec<(String, String)>;

impl App {
    #[doc(hidden)]
    pub const fn new(handlers: &'static [Handler], manifest: fn() -> Manifest) -> Self {
        Self { handlers, manifest }
    }

    /// Builds the manifest from the app's current declarations.
    pub fn describe(&self) -> declarations::Manifest {
        let mut manifest = (self.manifest)();
        for handler in self.handlers {
            manifest = (handler.declare)(manifest);
        }
        manifest.into_wit()
    }

    /// Calls the tool `name`. `arguments` is the text of a JSON object.
    pub fn call_tool(&self, name: &str, arguments: &str) -> Result<replies::ToolResult, Failure> {
        serve_request(|| {
            let call_tool = self.find_handler(name, HandlerFunction::as_tool)?;
            Ok(call_tool(name, arguments)?.0)
        })
    }

    /// Reads the generated view or data resource at `uri`. `variables` holds the values that the
    /// host matched against a URI template.
    pub fn read_resource(
        &self,
        uri: &str,
        variables: StringPairs,
    ) -> Result<Vec<replies::Contents>, Failure> {
        #[cfg(not(target_family = "wasm"))]
        let _route = imports::routing::route_read(&self.describe(), uri);
        serve_request(|| {
            let declared_uri = imports::routing::declared_uri().ok_or(Error::NotFound)?;
            let read_resource = self.find_handler(&declared_uri, HandlerFunction::as_resource)?;
            let items = read_resource(uri, &Arguments(variables))?;
            Ok(items.into_iter().map(|item| item.into_wit(uri)).collect())
        })
    }

    /// Returns the messages of the prompt `name` for `arguments`.
    pub fn get_prompt(
        &self,
        name: &str,
        arguments: StringPairs,
    ) -> Result<Vec<replies::Message>, Failure> {
        serve_request(|| {
            let get_prompt = self.find_handler(name, HandlerFunction::as_prompt)?;
            let messages = get_prompt(name, &Arguments(arguments))?;
            Ok(messages.into_iter().map(|message| message.0).collect())
        })
    }

    /// Returns the suggestions of every completion handler. `params` is the JSON text of the params
    /// of `completion/complete`.
    pub fn complete(&self, params: &str) -> Vec<String> {
        let Some(completion) = Completion::from_params(params) else {
            return Vec::new();
        };
        let mut suggestions = Vec::new();
        for handler in self.handlers {
            if let HandlerFunction::Completion(complete) = handler.function {
                suggestions.extend(complete(&completion));
            }
        }
        suggestions
    }

    /// Finds the function for the declared name or URI `key`, among the handlers that `select_kind`
    /// accepts. If none has that key, the first dynamic handler serves it.
    fn find_handler<F>(
        &self,
        key: &str,
        select_kind: impl Fn(&HandlerFunction) -> Option<F>,
    ) -> Result<F> {
        let find_by_key = |key: Option<&str>| {
            self.handlers
                .iter()
                .filter(|handler| handler.key == key)
                .find_map(|handler| select_kind(&handler.function))
        };
        find_by_key(Some(key))
            .or_else(|| find_by_key(None))
            .ok_or(Error::NotFound)
    }
}

/// Runs `handler` without the input state of the instance's previous request.
fn serve_request<T>(handler: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    input_state::reset_state();
    handler().map_err(Error::into_failure)
}
