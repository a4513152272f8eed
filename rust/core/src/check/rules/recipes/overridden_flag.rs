//! Flags that lose to a recipe.

use crate::check::rules::prelude::*;

rule! {
    /// A flag has no effect, because the recipe sets the same key.
    ///
    /// The releases of ms-swift that take `--config` put the file's settings after the flags, where they win.
    "recipe-overrides-flag", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    for (flag, key) in &launch.recipe.as_ref()?.overridden {
        out.warning(|| {
            Finding::about(flag.clone(), |key| {
                format!("{key} is lost: with --config, the recipe's value wins")
            })
            .also(key.clone(), "this value is used")
        });
    }
    Some(())
}
