//! Carries out the commands of the control socket.

use anyhow::{Context, Result, bail, ensure};

use super::admin::Requester;
use super::apply::Change;
use super::{Pool, Server, unix_time};
use crate::control::Command;
use crate::source::Supply;

impl Server {
    pub(super) fn execute(&mut self, command: Command, requester: &Requester) -> Result<()> {
        requester.check()?;
        match command {
            Command::Report => {}
            Command::Start(name) => {
                let waker = self.handle.waker.clone();
                let pool = self.pool_named(&name)?;
                if pool.supply.is_none() {
                    let supply = Supply::start(&name, &pool.spec.recipe, waker)?;
                    requester.confirm()?;
                    pool.supply = Some(supply);
                    log::info!("pool {name:?} started");
                }
            }
            Command::Stop(name) => {
                let pool = self.pool_named(&name)?;
                requester.confirm()?;
                pool.supply = None;
                log::info!("pool {name:?} stopped");
            }
            Command::Reload => {
                let reloaded = self.reload(requester);
                self.reload_problem = reloaded.as_ref().err().map(|error| format!("{error:#}"));
                reloaded.inspect_err(|error| {
                    log::warn!("the configuration stays as it was: {error:#}")
                })?;
                self.loaded_at = unix_time();
                log::info!("the configuration was reloaded");
            }
            Command::Attach(attachment) => {
                let name = &attachment.name;
                let mut attached = self.attachments.list.iter();
                ensure!(
                    !attached.any(|old| old.name == *name && *old != attachment),
                    "guest {name:?} is attached already, with other settings: pass --replace"
                );
                self.execute(Command::Replace(attachment), requester)?;
            }
            Command::Replace(attachment) => {
                let name = attachment.name.clone();
                let mut attachments = self.attachments.without(&name);
                attachments.list.push(attachment);
                self.apply(
                    self.config.clone(),
                    attachments,
                    Change::Attach(&name),
                    requester,
                )?;
                log::info!("guest {name:?} attached");
            }
            Command::Detach(name) => {
                if let Some(guest) = self.config.guests.named(&name) {
                    let is_attached = self.attachments.list.iter().any(|a| a.name == name);
                    ensure!(
                        is_attached,
                        "guest {name:?} is not attached: see {}",
                        guest.place
                    );
                }
                let attachments = self.attachments.without(&name);
                if attachments == self.attachments {
                    bail!("there is no guest {name:?}");
                }
                self.apply(self.config.clone(), attachments, Change::Detach, requester)?;
                log::info!("guest {name:?} detached");
            }
        }
        Ok(())
    }

    fn reload(&mut self, requester: &Requester) -> Result<()> {
        // The control socket comes back even if the file is bad, so that `lrng pool` can say so.
        if let Some(control) = &mut self.control {
            control.restore(self.poll.registry())?;
        }
        let config = self.config.reread()?;
        self.apply(config, self.attachments.clone(), Change::Load, requester)
    }

    fn pool_named(&mut self, name: &str) -> Result<&mut Pool> {
        let pool = self.pools.iter_mut().find(|pool| pool.spec.name == name);
        pool.with_context(|| format!("there is no pool {name:?}"))
    }
}
