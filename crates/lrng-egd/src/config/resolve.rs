//! Turns the file's tables into a [`Config`]. Every error names a line.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use lrng_core::drng::DrngKind;
use lrng_core::{Policy, Profile};
use toml::Spanned;

use super::file;
use super::lines::Lines;
use super::{CONNECTIONS, Config, Guest, Guests, MAX_CONNECTIONS, MAX_POOLS, Pool};
use super::{check_name, check_reach, classes};
use crate::net::Access;
use crate::source::{Origin, Outside, Recipe};
use crate::{Endpoint, Mode};

pub(super) fn parse(text: &str, file: &Path, dir: &Path) -> Result<Config> {
    let lines = Lines::new(file, text)?;
    let tables = lines.tables()?;
    ensure!(
        !tables.pool.is_empty(),
        "{}: there is no [[pool]]",
        lines.place(0..0)
    );
    let metrics = lines.check_any(&tables.metrics, |address| {
        check_reach(address, tables.allow_remote)?;
        address.relative_to(dir)
    })?;
    let metrics = metrics.zip(tables.metrics.map(|address| lines.place(address.span())));
    let (pools, guests) = (Vec::new(), Guests::default());
    let mut config = Config {
        file: None,
        dir: dir.into(),
        state_dir: None,
        metrics,
        pools,
        guests,
    };
    for pool in &tables.pool {
        lines.check(&pool.name, |name| {
            ensure!(
                config.pools.len() < MAX_POOLS,
                "there are more than {MAX_POOLS} pools"
            );
            ensure!(
                config.pool(Some(name)).is_err(),
                "there is a pool {name:?} already"
            );
            check_name(name)
        })?;
        let allow_remote = pool.allow_remote.unwrap_or(tables.allow_remote);
        config.pools.push(Pool {
            name: pool.name.get_ref().clone(),
            place: lines.place(pool.name.span()),
            recipe: recipe(pool, allow_remote, dir, &lines)?,
            shape: classes::shape(pool, &lines)?,
            access: access(Access::default(), &pool.owner, pool.mode, &lines)?,
            allow_remote,
        });
        for guest in &pool.guest {
            add_guest(&mut config, guest, &lines)?;
        }
    }
    Ok(config)
}

fn recipe(pool: &file::Pool, allow_remote: bool, dir: &Path, lines: &Lines) -> Result<Recipe> {
    let origin = lines.check_any(&pool.source, |text| {
        let Some(origin) = Origin::parse(text, Recipe::OWN_SOURCE)? else {
            return Ok(None);
        };
        let origin = origin.relative_to(dir)?;
        if let Origin::Server(address) = &origin {
            check_reach(address, allow_remote)?;
        }
        Ok(Some(origin))
    })?;
    let origin = origin.flatten();
    let rate = lines.check_any(&pool.entropy_rate, |rate| {
        ensure!(
            origin.is_some(),
            "`entropy_rate` needs a device or an EGD server as the source"
        );
        Ok(rate.0)
    })?;
    let outside = origin.map(|origin| (origin, rate.unwrap_or(Outside::DEFAULT_RATE)));

    if let Some(flag) = pool.passthrough.as_ref().filter(|flag| *flag.get_ref()) {
        for setting in [&pool.profile, &pool.drng] {
            lines.check_any::<_, ()>(setting, |_| bail!("a passthrough pool has no generator"))?;
        }
        let needs = "`passthrough` needs a device or an EGD server as the source";
        let (origin, rate) = lines.check(flag, |_| outside.context(needs))?;
        return Ok(Recipe::Passed(origin, rate));
    }
    let profile = lines.check_any(&pool.profile, |name| {
        let profile = Profile::from_name(name.trim()).filter(|found| found.is_for_userspace());
        profile.context("the profiles are standard, independent and sp800-90c")
    })?;
    let profile = profile.unwrap_or_default();
    let drng = lines.check_any(&pool.drng, |name| {
        if name.trim().eq_ignore_ascii_case("auto") {
            return Ok(None);
        }
        let drng = DrngKind::from_name(name.trim());
        let drng = drng.with_context(|| format!("there is no DRNG {name:?}"))?;
        Policy::new(profile).check_drng(drng)?;
        Ok(Some(drng))
    })?;
    Ok(Recipe::Generated {
        profile,
        drng: drng.flatten(),
        outside,
    })
}

fn access(
    base: Access,
    owner: &Option<Spanned<String>>,
    mode: Option<Mode>,
    lines: &Lines,
) -> Result<Access> {
    let owned = lines.check_any(owner, |owner| base.with(Some(owner), None))?;
    owned.unwrap_or(base).with(None, mode)
}

/// Adds a guest to the last pool.
fn add_guest(config: &mut Config, guest: &file::Guest, lines: &Lines) -> Result<()> {
    let place = lines.place(guest.name.span());
    let index = config.pools.len() - 1;
    let pool = &config.pools[index];
    lines.check(&guest.name, |name| check_name(name))?;
    let (address, endpoint): (_, fn(_) -> _) = match (&guest.listen, &guest.connect) {
        (Some(address), None) => (address, Endpoint::Listen),
        (None, Some(address)) => (address, Endpoint::Connect),
        _ => bail!("{place}: a guest has either `listen` or `connect`"),
    };
    let allow_remote = guest.allow_remote.unwrap_or(pool.allow_remote);
    let trusted = lines.check_any(&guest.trusted, |&trusted| {
        ensure!(
            !(trusted && pool.recipe.is_passthrough()),
            "a passthrough pool takes no entropy from guests"
        );
        Ok(trusted)
    })?;
    let connections = lines.check_any(&guest.max_connections, |&count| {
        ensure!(
            (1..=MAX_CONNECTIONS).contains(&count),
            "write 1 to {MAX_CONNECTIONS} connections"
        );
        Ok(count)
    })?;
    let resolved = Guest {
        name: guest.name.get_ref().clone(),
        place: lines.place(address.span()),
        pool: index,
        class: lines
            .check_any(&guest.class, |name| pool.class(Some(name)))?
            .flatten(),
        endpoint: lines.check(address, |at| {
            config.locate(endpoint(at.clone()), allow_remote)
        })?,
        access: access(pool.access, &guest.owner, guest.mode, lines)?,
        qemu: guest.qemu.unwrap_or(false),
        trusted: trusted.unwrap_or(false),
        max_connections: connections.unwrap_or(CONNECTIONS),
        attached: false,
    };
    let is_namesake = config.guests.named(&resolved.name).is_some();
    let blamed = if is_namesake {
        place
    } else {
        resolved.place.clone()
    };
    config.add(resolved).context(blamed)
}
