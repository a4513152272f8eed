//! The releases of all the packages that conflicts are known of.

use super::pins::{Allowed, highest_edge};
use super::{Basis, Versions};
use crate::finding::{Origin, Unchecked};
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::conflicts::{PACKAGES, Package, Pinned, Stack};
use crate::schema::Version;
use crate::version::WrittenVersion;

impl Versions {
    /// The packages that are installed or listed, and what could not be read of them.
    pub fn stack(&self, options: &LaunchOptions) -> (Stack, Vec<Unchecked>) {
        let pins = self.pins(options);
        let from_source = PACKAGES.iter().filter(|package| {
            pins.iter().all(|pin| pin.package != *package) && self.first_pin(package.name, options).is_some()
        });
        let unchecked = from_source.map(|package| Unchecked::new(package.name, "its pin names no release"));
        let unchecked = self.unread(options).into_iter().chain(unchecked).collect();
        (Stack::new(pins), unchecked)
    }

    fn pins(&self, options: &LaunchOptions) -> Vec<Pinned> {
        PACKAGES.iter().filter_map(|package| self.pinned(package, options)).collect()
    }

    fn pinned(&self, package: &'static Package, options: &LaunchOptions) -> Option<Pinned> {
        if let Some(named) =
            options.deepspeed.filter(|_| package.name == "deepspeed" && !options.deepspeed_is_installed)
        {
            let pin = Pinned::new(package, vec![named.asked], Some(Origin::caller("deepspeed")))?;
            return Some(Pinned { is_preview: named.is_preview, ..pin });
        }
        match self.allowed(package.name, options) {
            // Nobody can tell what a repository or a folder holds.
            (Allowed::Any, _, Some(_)) => None,
            (Allowed::Any, _, None) => {
                let origin = self.first_pin(package.name, options)?;
                Pinned::new(package, package.installable().collect(), Some(origin))
            }
            (Allowed::OneOf(texts), _, origin) => {
                let is_preview = !WrittenVersion::parse(texts.last()?)?.is_final;
                let allowed = texts.iter().filter_map(|text| Version::parse(text)).collect();
                Some(Pinned { is_preview, ..Pinned::new(package, allowed, origin)? })
            }
            (Allowed::Within(ranges), _, origin) => {
                let inside = |release: &Version| ranges.iter().all(|range| range.allows(*release));
                let mut allowed: Vec<_> = package.installable().filter(inside).collect();
                if allowed.is_empty() {
                    allowed.extend(highest_edge(&Vec::from_iter(&ranges)));
                }
                Pinned::new(package, allowed, origin)
            }
        }
    }
}

impl Launch {
    /// The releases that the launch runs on together. There are none for a lone config, unless the caller gives them.
    ///
    /// `is_used` says which packages the launch needs. One of those that nothing lists may be at any release.
    pub fn stack(&self, options: &LaunchOptions, is_used: impl Fn(&Package) -> bool) -> Stack {
        let versions = &self.releases.versions;
        if versions.is_default_for_lone_config() {
            return Stack::default();
        }
        // What is installed here never meets what the project pins, so only one of the two is judged.
        let rests_on = |basis| self.releases_in_use().any(|chosen| chosen.basis == basis);
        let versions = versions.of_one_source(rests_on(Basis::Installed) && !rests_on(Basis::Pinned));
        let mut pins = versions.pins(options);
        if !versions.is_for_script_or_recipe() {
            let newest = |pin: Pinned| Pinned { allowed: vec![pin.release], ..pin };
            return Stack { pins: Stack::new(pins).pins.into_iter().map(newest).collect() };
        }
        if !pins.is_empty() && !versions.starts_with_installed() {
            let is_unlisted = |package: &&Package| {
                pins.iter().all(|pin| pin.package != *package)
                    && versions.first_pin(package.name, options).is_none()
            };
            let unlisted: Vec<_> = PACKAGES.iter().filter(|each| is_used(each)).filter(is_unlisted).collect();
            pins.extend(
                unlisted.into_iter().filter_map(|each| Pinned::new(each, each.installable().collect(), None)),
            );
            pins.sort_by_key(|pin| PACKAGES.iter().position(|package| package == pin.package));
        }
        Stack::new(pins)
    }
}
