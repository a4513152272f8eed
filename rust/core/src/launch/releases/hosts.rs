//! The releases of the libraries that hand a config to DeepSpeed.

use super::pins::Allowed;
use super::{Basis, Releases};
use crate::launch::LaunchOptions;
use crate::libraries::accelerate::{self, ACCELERATE};
use crate::libraries::deepspeed::{Host, HostReleases, Target};
use crate::libraries::torchrun::TORCHRUN;
use crate::libraries::transformers::{self, TRANSFORMERS};
use crate::schema::{Library, Version};

impl Releases {
    /// The target under one host, with the releases of the libraries that its config then passes through.
    pub fn under_host(&mut self, host: Host, target: &Target, options: &LaunchOptions) -> Target {
        let mut target = Target { host, ..target.clone() };
        target.script.releases = HostReleases::default();
        if host == Host::Transformers {
            let last_change = transformers::changes::LAST_FOR_DEEPSPEED_CONFIGS;
            target.script.releases.transformers = self.of_host(&TRANSFORMERS, last_change, options);
        }
        if target.is_under_accelerate() {
            let last_change = accelerate::changes::LAST_FOR_DEEPSPEED_CONFIGS;
            target.script.releases.accelerate = self.of_host(&ACCELERATE, last_change, options);
        }
        target
    }

    /// `None` for a lone config of whose torch nothing is known. A script is tried on older releases too.
    pub(in crate::launch) fn of_torch(&mut self, options: &LaunchOptions) -> Option<Version> {
        let is_known = || !matches!(self.versions.allowed(TORCHRUN.package, options).0, Allowed::Any);
        (self.versions.is_for_script_or_recipe() || is_known()).then(|| self.choose(&TORCHRUN, options).asked)
    }

    /// `None` if the host behaves as its newest release does. That is the usual case, and it loads none of its data.
    fn of_host(
        &mut self,
        library: &'static Library,
        last_change: Version,
        options: &LaunchOptions,
    ) -> Option<Version> {
        let is_chosen = self.others.iter().any(|chosen| std::ptr::eq(chosen.library(), library));
        let is_current = || match self.versions.allowed(library.package, options) {
            (Allowed::Any, ..) => true,
            (Allowed::OneOf(texts), Basis::Installed, _) => Version::parse(&texts[0]) >= Some(last_change),
            _ => false,
        };
        (is_chosen || !is_current()).then(|| self.choose(library, options).asked)
    }
}
