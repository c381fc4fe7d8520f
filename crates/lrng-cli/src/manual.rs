//! `lrng manual`: manual pages, from the definitions that give `--help`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_mangen::Man;

use crate::output::{self, Output, Request};

/// Write the manual pages: lrng.1, and one for each command
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  lrng manual ~/.local/share/man/man1")]
pub struct Args {
    /// Where to write them. Earlier pages there are replaced
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

pub fn run(Args { dir }: Args) -> anyhow::Result<ExitCode> {
    let _unless_filled = output::create_directory(&dir)
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    let mut lrng = crate::Command::command().disable_help_subcommand(true);
    lrng.build();
    let (mut commands, mut staged) = (vec![&lrng], Vec::new());
    while let Some(command) = commands.pop() {
        commands.extend(command.get_subcommands().filter(|it| !it.is_hide_set()));
        let page = Man::new(command.clone());
        let file = Output::open(&dir.join(page.get_filename()), Request::text(true))?;
        staged.push(file.stage(|out| Ok(page.render(out)?))?);
    }
    output::commit(staged)?;
    Ok(ExitCode::SUCCESS)
}
