//! The host of a sweep whose caller names none.

use super::Axis;
use super::axis::Place;
use super::point::laid_over;
use crate::check::{Collected, check_settings, rules};
use crate::error::Result;
use crate::finding::{Finding, Severity};
use crate::libraries::deepspeed::{Host, Settings, Target};
use crate::schema::Release;
use crate::value::Map;

/// The host that `check` finds likeliest, if DeepSpeed alone cannot run the config for an `"auto"`.
///
/// Where it can, as with an `"auto"` that it drops, it stays the host, since stored run ids rest on that.
pub(super) fn inferred(base: &Map, axes: &[Axis], release: Release) -> Result<Host> {
    let mut config = base.clone();
    for axis in axes {
        for (column, place) in axis.places.iter().enumerate() {
            let Place::Config(path) = place else { continue };
            let value = axis.column(column).find(|value| !value.is_auto());
            config = laid_over(&config, path, value.unwrap_or(&axis.row(0)[column]))?;
        }
    }
    let likeliest = Host::inferred(&config, release.schema)[0];
    if likeliest == Host::DeepSpeed {
        return Ok(likeliest);
    }
    let mut found = Collected::worded();
    check_settings(&Settings::new(&config, Target::new(release, Host::DeepSpeed, None)), &mut found);
    let is_unfilled = |finding: &Finding| {
        finding.rule == rules::deepspeed::unfilled_auto::RULE.name && finding.severity == Severity::Error
    };
    Ok(if found.findings.iter().any(is_unfilled) { likeliest } else { Host::DeepSpeed })
}
