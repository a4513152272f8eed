//! The packages of a Python environment, going by the names of its metadata folders.

use std::path::{Path, PathBuf};

use foldhash::HashMap;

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
    let pin = |(package, version): (String, String)| {
        Some(Pin { package, wanted: Wanted::of_version_or_range(&version)?, origin: origin.clone() })
    };
    sites.chain([folder.to_owned()]).flat_map(|site| packages_in(&site, system)).filter_map(pin).collect()
}

/// The version of each package on a Python's `sys.path`. Of two copies the first counts, as it does for an import.
pub fn installed_on(search_path: &[PathBuf], system: &dyn System) -> HashMap<String, String> {
    search_path.iter().rev().flat_map(|folder| packages_in(&folder.join("."), system)).collect()
}

fn packages_in(site: &Path, system: &dyn System) -> Vec<(String, String)> {
    let package = |name: String| {
        let stem = [".dist-info", ".egg-info", ".egg"].iter().find_map(|ending| name.strip_suffix(ending))?;
        let mut parts = stem.split('-');
        let package = package_name(parts.next()?);
        // `setup.py develop` leaves the version out of the folder's name.
        let inside = || {
            let metadata = system.read(&site.join(&name).join("PKG-INFO")).ok()?;
            metadata.text.lines().find_map(|line| Some(line.strip_prefix("Version:")?.trim().to_owned()))
        };
        Some((package, parts.next().map(str::to_owned).or_else(inside)?))
    };
    system.names_in(site).into_iter().filter_map(package).collect()
}
