//! The attribute macros of `wasmpane-sdk`. Each handler attribute keeps its item, and adds a type
//! of the same name that holds the item's `Handler` for `app!` to list.

mod handlers;
mod options;
mod parameters;

use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

/// Makes a function a tool. Its parameters are the arguments, and doc comments describe both.
///
/// Each option calls the method of `Tool` with that name:
/// `#[tool(view = "ui://x/view", read_only)]`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(handlers::expand_tool, options, item)
}

/// Makes a `const` a fixed view, or a function a view that is generated at each read.
///
/// `uri` is required. Each other option calls the method of `View` with that name.
#[proc_macro_attribute]
pub fn view(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(handlers::expand_view, options, item)
}

/// Makes a function a data resource. If its `uri` is a template, the parameters are the template's
/// variables.
///
/// Each other option calls the method of `Resource` with that name.
#[proc_macro_attribute]
pub fn resource(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(handlers::expand_resource, options, item)
}

/// Makes a function a prompt. Its parameters are the arguments, parsed with `FromStr`.
///
/// Each option calls the method of `Prompt` with that name.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(handlers::expand_prompt, options, item)
}

/// Makes a `fn(&Completion) -> Vec<String>` suggest values for the arguments of prompts and
/// templates.
#[proc_macro_attribute]
pub fn completion(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(handlers::expand_completion, options, item)
}

/// Makes a function serve `tools`, `resources` or `prompts` that another function lists at run
/// time: `#[dynamic(tools = saved_queries)]`. `Handler` gives the signatures.
#[proc_macro_attribute]
pub fn dynamic(options: TokenStream, item: TokenStream) -> TokenStream {
    expand_attribute(handlers::expand_dynamic, options, item)
}

/// Lets a type be an argument, a structured result, a form or a stored value. `serde` and
/// `schemars` attributes apply.
#[proc_macro_attribute]
pub fn data(options: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(options as syn::parse::Nothing);
    let item = parse_macro_input!(item as DeriveInput);
    let name = &item.ident;
    let (impl_generics, type_generics, where_clause) = item.generics.split_for_impl();
    let derives = parameters::generate_input_derives();
    quote! {
        #[derive(::wasmpane_sdk::serde::Serialize)]
        #derives
        #item
        impl #impl_generics ::wasmpane_sdk::Structured for #name #type_generics #where_clause {}
    }
    .into()
}

/// Parses `options` and `item`, and passes them to `expand`. An error becomes `compile_error!`.
fn expand_attribute<T: syn::parse::Parse>(
    expand: fn(options::AttributeOptions, T) -> syn::Result<proc_macro2::TokenStream>,
    options: TokenStream,
    item: TokenStream,
) -> TokenStream {
    let expanded = syn::parse(options).and_then(|options| expand(options, syn::parse(item)?));
    expanded
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
