//! The `wasmpane` command.
//!
//! This is the only part of the host that changes process-wide state: the allocator, resource
//! limits, signal handlers and the `tracing` subscriber.

mod commands;
mod logging;
mod options;
mod process;
mod startup;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs MCP Apps shipped as .wasm files, each in a sandbox, as one MCP server.
#[derive(Parser)]
#[command(version)]
struct CommandLine {
    #[command(subcommand)]
    command: TopLevelCommand,
}

#[derive(Subcommand)]
enum TopLevelCommand {
    Serve(commands::serve::ServeArgs),
    Token(commands::token::TokenArgs),
    #[cfg(feature = "toolchain")]
    Dev(commands::dev::DevArgs),
    #[cfg(feature = "toolchain")]
    New(commands::new::NewArgs),
    #[cfg(feature = "toolchain")]
    Build(commands::build::BuildArgs),
    #[cfg(feature = "toolchain")]
    Pack(commands::pack::PackArgs),
    #[cfg(feature = "toolchain")]
    Check(commands::check::CheckArgs),
    Inspect(commands::inspect::InspectArgs),
    Call(commands::call::CallArgs),
    #[cfg(feature = "oci")]
    Push(commands::push::PushArgs),
    #[cfg(feature = "oci")]
    Pull(commands::pull::PullArgs),
    Deploy(commands::deploy::DeployArgs),
    Tenant(commands::tenant::TenantArgs),
    Key(commands::key::KeyArgs),
    Data(commands::data::DataArgs),
    #[command(hide = true)]
    Compile(commands::compile::CompileArgs),
    Completions(commands::completions::CompletionsArgs),
}

fn main() -> ExitCode {
    match run_command(CommandLine::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[tokio::main]
async fn run_command(command: TopLevelCommand) -> anyhow::Result<()> {
    match command {
        TopLevelCommand::Serve(args) => commands::serve::serve_apps(args).await,
        TopLevelCommand::Token(args) => commands::token::print_token(&args),
        #[cfg(feature = "toolchain")]
        TopLevelCommand::Dev(args) => commands::dev::preview_apps(args).await,
        #[cfg(feature = "toolchain")]
        TopLevelCommand::New(args) => commands::new::create_project(&args),
        #[cfg(feature = "toolchain")]
        TopLevelCommand::Build(args) => commands::build::build_project(args).await,
        #[cfg(feature = "toolchain")]
        TopLevelCommand::Pack(args) => commands::pack::pack_directory(args),
        #[cfg(feature = "toolchain")]
        TopLevelCommand::Check(args) => commands::check::check_apps(args).await,
        TopLevelCommand::Inspect(args) => commands::inspect::inspect_apps(args).await,
        TopLevelCommand::Call(args) => commands::call::call_app(args).await,
        #[cfg(feature = "oci")]
        TopLevelCommand::Push(args) => commands::push::push_app(args).await,
        #[cfg(feature = "oci")]
        TopLevelCommand::Pull(args) => commands::pull::pull_app(args).await,
        TopLevelCommand::Deploy(args) => commands::deploy::manage_deployments(args).await,
        TopLevelCommand::Tenant(args) => commands::tenant::manage_tenants(args).await,
        TopLevelCommand::Key(args) => commands::key::manage_keys(args).await,
        TopLevelCommand::Data(args) => commands::data::manage_data(args).await,
        TopLevelCommand::Compile(args) => commands::compile::compile_upload(&args),
        TopLevelCommand::Completions(args) => {
            commands::completions::print_completions(&args, CommandLine::command())
        }
    }
}
