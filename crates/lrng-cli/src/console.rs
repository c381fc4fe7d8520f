//! Standard output and standard error, for reports and messages.
//!
//! The print macros panic if a write fails, and the standard library's handles give up on a
//! descriptor that another program has made non-blocking. Here such a descriptor is waited for, a
//! failed write of output is an error, and a message that cannot be written is dropped.

use std::fmt::{self, Display};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::interrupt;

/// Standard output, unbuffered.
pub fn out() -> impl Write {
    struct Named;
    impl Write for Named {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Blocking(io::stdout()).write(bytes).map_err(|error| {
                let message = format!("cannot write standard output: {error}");
                io::Error::new(error.kind(), message)
            })
        }

        /// One system call for the whole text, rather than one for each of its parts.
        fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> io::Result<()> {
            self.write_all(text.to_string().as_bytes())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    Named
}

/// Standard error, unbuffered.
fn errors() -> impl Write {
    Blocking(io::stderr())
}

/// Writes a line to standard error, after the program's name.
pub fn say(message: impl Display) {
    // There is nowhere left to report a failure.
    _ = errors().write_all(format!("lrng: {message}\n").as_bytes());
}

pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

/// Shows what clap has in place of a command: the help, the version or a usage error.
pub fn show_usage(usage: &clap::Error) -> anyhow::Result<ExitCode> {
    let text = |colours| match colours {
        ColorChoice::Never => usage.render().to_string(),
        _ => usage.render().ansi().to_string(),
    };
    if usage.use_stderr() {
        _ = errors().write_all(text(AutoStream::choice(&io::stderr())).as_bytes());
        return Ok(ExitCode::from(2));
    }
    match out().write_all(text(AutoStream::choice(&io::stdout())).as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

/// Reads or writes a descriptor as if it were blocking. Its flags are shared with other programs,
/// so they are left as they are.
pub struct Blocking<F>(pub F);

impl<F: AsFd> Blocking<F> {
    fn retry(
        &self,
        ready: PollFlags,
        mut call: impl FnMut(BorrowedFd<'_>) -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            match call(self.0.as_fd()) {
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => match poll(&mut [PollFd::new(&self.0, ready)], None) {
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(error) => return Err(error.into()),
                },
                done => return Ok(done?),
            }
        }
    }
}

impl<F: AsFd> Read for Blocking<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(PollFlags::IN, |fd| rustix::io::read(fd, &mut *buffer))
    }
}

impl<F: AsFd> Write for Blocking<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        interrupt::may_stall(|| self.retry(PollFlags::OUT, |fd| rustix::io::write(fd, bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
