//! Memory budgets that cannot be used.

use crate::check::rules::prelude::*;
use crate::libraries::accelerate;

rule! {
    /// A memory budget was given, and this launch has no estimate.
    ///
    /// That is so if neither you nor the launch names a model that is found and a length, for model parallelism, for
    /// methods such as DPO, and for what the libraries refuse. `estimate` refuses the same launches. The report's list
    /// of what was not checked gives the cause.
    "budget-not-checked", Launch(check)
}

fn check(launch: &Launch, options: &CheckOptions, out: &mut Findings) -> Option<()> {
    let budget = options.budget.as_ref()?;
    if budget.judge(launch, &options.launch).is_ok() {
        return None;
    }
    let launcher =
        launch.accelerate.as_ref().map(|launcher| launcher.place_for(accelerate::keys::DISTRIBUTED_TYPE));
    let whole = launch.invocation.as_ref().map(|invocation| invocation.origin()).or(launcher);
    let whole = whole.or_else(|| Some(launch.files.first()?.origin(KeyPath::root()))).unwrap_or_default();
    out.warning(|| Finding::new(whole, "this launch has no memory estimate, so it may not fit the GPU"));
    Some(())
}
