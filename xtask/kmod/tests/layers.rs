//! The layers of `kmod/src` use each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use those after it.
const LAYERS: [&str; 4] = ["interface", "generator", "noise", "os"];

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let expand = |path: PathBuf| {
        if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        }
    };
    paths.flat_map(expand).collect()
}

/// The lines of code that name a layer in `above`, or that reach the crate's root by a path which
/// this test cannot follow. The file's module is `depth` levels below that root.
fn violations<'a>(text: &'a str, above: &[&str], depth: usize) -> Vec<&'a str> {
    let upward = above.iter().map(|layer| format!("crate::{layer}"));
    let banned: Vec<_> = upward
        .chain(["crate::{".into(), "super::".repeat(depth)])
        .collect();
    text.lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .filter(|line| banned.iter().any(|path| line.contains(path)))
        .collect()
}

#[test]
fn no_layer_uses_one_above_it() {
    let root = xtask_tools::checkout().join("kmod/src");
    for file in files(&root)
        .iter()
        .filter(|file| !file.ends_with("lrng.rs"))
    {
        let name = file.strip_prefix(&root).unwrap();
        let layer = LAYERS.iter().position(|layer| name.starts_with(layer));
        let layer = layer.unwrap_or_else(|| panic!("{name:?} is in no layer"));
        let depth = name.iter().count() - usize::from(name.ends_with("mod.rs"));
        let text = fs::read_to_string(file).unwrap();
        assert_eq!(
            violations(&text, &LAYERS[..layer], depth),
            [""; 0],
            "in {name:?}"
        );
    }
}

#[test]
fn each_way_of_pointing_up_is_found() {
    let text =
        "use crate::generator::Event;\nuse crate::{generator, os};\nuse super::super::generator;";
    assert_eq!(violations(text, &LAYERS[..2], 2).len(), 3);
    assert!(violations("use crate::os;\nuse super::Event;", &LAYERS[..2], 2).is_empty());
}
