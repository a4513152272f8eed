//! The packages of a Python environment, going by the names of its metadata folders.

use std::path::{Path, PathBuf};

use super::pins::Pin;
use crate::finding::Origin;
use crate::requirements::{Wanted, package_name};
use crate::system::System;

/// `folder` is the environment's own, or its `site-packages`.
pub(super) fn pins(folder: &Path, system: &dyn System) -> Vec<Pin> {
    let pythons = system.names_in(&folder.join("lib")).into_iter().filter(|name| name.starts_with("python"));
    let libraries: Vec<PathBuf> =
        pythons.map(|name| folder.join("lib").join(name)).chain([folder.join("Lib")]).collect();
    let sites = libraries
        .iter()
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)));
    let origin = Origin::caller("versions").child(folder.to_string_lossy());
    let pin = |name: String| {
        let stem = name.strip_suffix(".dist-info").or(name.strip_suffix(".egg-info"))?;
        let mut parts = stem.split('-');
        let (package, wanted) = (package_name(parts.next()?), Wanted::of_version_or_range(parts.next()?)?);
        Some(Pin { package, wanted, origin: origin.clone() })
    };
    sites.chain([folder.to_owned()]).flat_map(|site| system.names_in(&site)).filter_map(pin).collect()
}
