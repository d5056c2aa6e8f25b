//! Expands each attribute into the annotated item and its `Handler` constant.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Ident, Item, ItemConst, ItemFn, ReturnType, Visibility};

use crate::options::{AttributeOption, AttributeOptions, create_error};
use crate::parameters::{
    HandlerParameter, JsonArguments, extract_parameters, generate_json_arguments,
    generate_text_arguments,
};

pub(crate) fn expand_tool(
    mut options: AttributeOptions,
    mut item: ItemFn,
) -> syn::Result<TokenStream> {
    let parameters = extract_parameters(&mut item.sig)?;
    let JsonArguments {
        type_definition,
        call_arguments,
    } = generate_json_arguments(&parameters)?;
    let function = &item.sig.ident;
    let name = options.take_name(function);
    let builder_calls = options.into_builder_calls(&item.attrs);
    let return_type = match &item.sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, return_type) => quote!(#return_type),
    };
    let handler = quote! {
        #type_definition
        ::wasmpane_sdk::Handler::tool(
            #name,
            |app| app.tools([
                ::wasmpane_sdk::Tool::typed::<ToolArguments, #return_type>(#name) #builder_calls
            ]),
            |_, json| ::wasmpane_sdk::call_with(json, |arguments: ToolArguments| {
                self::#function(#call_arguments)
            }),
        )
    };
    Ok(attach_function_handler(&item, handler))
}

pub(crate) fn expand_view(options: AttributeOptions, item: Item) -> syn::Result<TokenStream> {
    match &item {
        Item::Const(item) => expand_fixed_view(options, item),
        Item::Fn(item) if item.sig.inputs.is_empty() => expand_generated_view(options, item),
        _ => Err(create_error(
            "a view must be a `const` of HTML, or a function with no parameters that returns HTML",
        )),
    }
}

fn expand_fixed_view(mut options: AttributeOptions, item: &ItemConst) -> syn::Result<TokenStream> {
    let constant = &item.ident;
    let default_name = Ident::new(&constant.to_string().to_lowercase(), constant.span());
    let uri = options.take_uri("ui://app/view")?;
    let name = options.take_name(&default_name);
    let builder_calls = options.into_builder_calls(&item.attrs);
    let handler = quote! {
        ::wasmpane_sdk::Handler::fixed(|app| {
            app.views([::wasmpane_sdk::View::new(#name, #uri).html(#constant) #builder_calls])
        })
    };
    Ok(attach_handler(item, &item.vis, constant, handler))
}

fn expand_generated_view(mut options: AttributeOptions, item: &ItemFn) -> syn::Result<TokenStream> {
    let function = &item.sig.ident;
    let uri = options.take_uri("ui://app/view")?;
    let name = options.take_name(function);
    let builder_calls = options.into_builder_calls(&item.attrs);
    let handler = quote! {
        ::wasmpane_sdk::Handler::resource(
            #uri,
            |app| app.views([::wasmpane_sdk::View::new(#name, #uri) #builder_calls]),
            |_, _| ::wasmpane_sdk::into_view(self::#function()),
        )
    };
    Ok(attach_function_handler(item, handler))
}

pub(crate) fn expand_resource(
    mut options: AttributeOptions,
    mut item: ItemFn,
) -> syn::Result<TokenStream> {
    let parameters = extract_parameters(&mut item.sig)?;
    let call_arguments = generate_text_arguments(&parameters);
    let function = &item.sig.ident;
    let uri = options.take_uri("notes://{id}")?;
    let name = options.take_name(function);
    let builder_calls = options.into_builder_calls(&item.attrs);
    let handler = quote! {
        ::wasmpane_sdk::Handler::resource(
            #uri,
            |app| app.resources([::wasmpane_sdk::Resource::new(#name, #uri) #builder_calls]),
            |_, arguments| {
                ::wasmpane_sdk::IntoContents::into_contents(self::#function(#call_arguments))
            },
        )
    };
    Ok(attach_function_handler(&item, handler))
}

pub(crate) fn expand_prompt(
    mut options: AttributeOptions,
    mut item: ItemFn,
) -> syn::Result<TokenStream> {
    let parameters = extract_parameters(&mut item.sig)?;
    let argument_calls = parameters
        .iter()
        .map(HandlerParameter::generate_prompt_argument);
    let call_arguments = generate_text_arguments(&parameters);
    let function = &item.sig.ident;
    let name = options.take_name(function);
    let builder_calls = options.into_builder_calls(&item.attrs);
    let handler = quote! {
        ::wasmpane_sdk::Handler::prompt(
            #name,
            |app| app.prompts([
                ::wasmpane_sdk::Prompt::new(#name) #(#argument_calls)* #builder_calls
            ]),
            |_, arguments| {
                ::wasmpane_sdk::IntoMessages::into_messages(self::#function(#call_arguments))
            },
        )
    };
    Ok(attach_function_handler(&item, handler))
}

pub(crate) fn expand_completion(
    options: AttributeOptions,
    item: ItemFn,
) -> syn::Result<TokenStream> {
    if !options.as_slice().is_empty() {
        return Err(create_error(
            "`#[completion]` takes no options: match on the `Completion` in the function",
        ));
    }
    let function = &item.sig.ident;
    let handler = quote!(::wasmpane_sdk::Handler::completion(self::#function));
    Ok(attach_function_handler(&item, handler))
}

pub(crate) fn expand_dynamic(options: AttributeOptions, item: ItemFn) -> syn::Result<TokenStream> {
    let [
        AttributeOption {
            key: kind,
            value: Some(list_function),
        },
    ] = options.as_slice()
    else {
        return Err(create_error(
            "`#[dynamic]` takes one option, which names the listing function: \
             `tools = list`, `resources = list` or `prompts = list`",
        ));
    };
    let function = &item.sig.ident;
    // `kind` names both a constructor of `Handler` and a method of `Manifest`.
    let handler = quote! {
        ::wasmpane_sdk::Handler::#kind(|app| app.#kind((#list_function)()), self::#function)
    };
    Ok(attach_function_handler(&item, handler))
}

fn attach_function_handler(item: &ItemFn, handler: TokenStream) -> TokenStream {
    attach_handler(item, &item.vis, &item.sig.ident, handler)
}

/// Emits `item` and a struct called `name` whose `HANDLER` constant is `handler`.
///
/// A struct with braces occupies only the type namespace, so it can share the item's name, and one
/// `use` imports both.
fn attach_handler(
    item: impl ToTokens,
    visibility: &Visibility,
    name: &Ident,
    handler: TokenStream,
) -> TokenStream {
    quote! {
        #item

        #[doc(hidden)]
        #[allow(
            non_camel_case_types,
            clippy::upper_case_acronyms,
            reason = "named after its handler"
        )]
        #visibility struct #name {}

        impl #name {
            #[doc(hidden)]
            #visibility const HANDLER: ::wasmpane_sdk::Handler = { #handler };
        }
    }
}
