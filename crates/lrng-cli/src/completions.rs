//! `lrng completions`: a shell's completion script, from the definitions that parse the arguments.

use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;

use crate::output::{Output, Request};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lrng completions bash > ~/.local/share/bash-completion/completions/lrng
  lrng completions fish > ~/.config/fish/completions/lrng.fish")]
pub struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    // The generator panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(
        args.shell,
        &mut crate::Command::command(),
        "lrng",
        &mut script,
    );
    Output::standard(Request::text(false))?.write(|out| Ok(out.write_all(&script)?))?;
    Ok(ExitCode::SUCCESS)
}
