//! The releases of the libraries that hand a config to DeepSpeed.

use super::pins::Allowed;
use super::{Basis, Releases};
use crate::launch::LaunchOptions;
use crate::libraries::accelerate::{self, ACCELERATE};
use crate::libraries::deepspeed::{Host, HostReleases, Target};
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
