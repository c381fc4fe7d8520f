//! Checks that a pool's classes form a tree in which every rate can be kept.

use anyhow::{Context, Result, ensure};

use super::check_name;
use super::file;
use super::lines::Lines;
use crate::shaper::{Class, Shape};

pub(super) const MAX_CLASSES: usize = 256;
const MAX_DEPTH: usize = 8;

pub(super) fn shape(pool: &file::Pool, lines: &Lines) -> Result<Shape> {
    let (rate, burst) = (
        pool.rate.map(|rate| rate.0),
        pool.burst.map(|burst| burst.0),
    );
    let mut shape = Shape {
        rate,
        burst,
        classes: Vec::new(),
    };
    for class in &pool.class {
        lines.check(&class.name, |name| {
            ensure!(
                shape.classes.len() < MAX_CLASSES,
                "a pool has at most {MAX_CLASSES} classes"
            );
            ensure!(
                shape.class_named(name).is_none(),
                "there is a class {name:?} already"
            );
            check_name(name)
        })?;
        shape.classes.push(Class {
            name: class.name.get_ref().clone(),
            parent: None,
            rate: class.rate.get_ref().0,
            ceil: class.ceil.as_ref().map(|ceil| ceil.get_ref().0),
            burst: class.burst.map(|burst| burst.0),
        });
    }
    for (index, class) in pool.class.iter().enumerate() {
        shape.classes[index].parent = lines.check_any(&class.parent, |name| {
            shape
                .class_named(name)
                .with_context(|| format!("the pool has no class {name:?}"))
        })?;
    }
    for (index, class) in pool.class.iter().enumerate() {
        lines.check_any(&class.parent, |_| {
            let too_deep = shape.lineage(Some(index)).nth(MAX_DEPTH).is_some();
            ensure!(
                !too_deep,
                "the parents form a circle, or are more than {MAX_DEPTH} deep"
            );
            Ok(())
        })?;
    }
    for (index, class) in pool.class.iter().enumerate() {
        let Class {
            parent, rate, ceil, ..
        } = shape.classes[index];
        let above = shape
            .lineage(parent)
            .find_map(|class| shape.classes[class].ceil)
            .or(shape.rate);
        lines.check_any(&class.ceil, |&file::Bytes(ceil)| {
            ensure!(ceil >= rate, "the ceiling {ceil} is below the rate {rate}");
            let above = above.unwrap_or(ceil);
            ensure!(
                ceil <= above,
                "the ceiling {ceil} is above the parent's, which is {above}"
            );
            Ok(())
        })?;
        lines.check(&class.rate, |_| {
            let siblings = shape.classes[..=index]
                .iter()
                .filter(|class| class.parent == parent);
            let sum: u64 = siblings.map(|class| class.rate).sum();
            let (whose, total) = match parent {
                Some(parent) => ("parent", shape.classes[parent].rate),
                None => ("pool", shape.rate.unwrap_or(sum)),
            };
            ensure!(
                sum <= total,
                "the rates add up to {sum}, and the {whose}'s rate is {total}"
            );
            Ok(())
        })?;
        shape.classes[index].ceil = ceil.or(above);
    }
    Ok(shape)
}
