//! `wasmpane new`: creates a project from a template.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use wasmpane_toolchain::{AppProject, LANGUAGES, Language};

/// Start a project with a tool, a view, a test and a README
#[derive(clap::Args)]
pub(crate) struct NewArgs {
    /// The directory to create; the app is named after it
    name: PathBuf,
    /// The language to write the app in
    #[arg(long, value_parser = create_language_parser())]
    lang: Language,
}

fn create_language_parser() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(LANGUAGES.iter().map(|language| language.name))
        .try_map(|name| Language::from_name(&name).ok_or("unknown language"))
}

pub(crate) fn create_project(args: &NewArgs) -> anyhow::Result<()> {
    AppProject::create_from_template(&args.name, args.lang)?;
    println!(
        "Wrote {}. To see it run:\n\n  cd {}\n  wasmpane dev",
        args.name.join(args.lang.entry_file).display(),
        shlex::try_quote(&args.name.to_string_lossy())?
    );
    Ok(())
}
