//! Settings of a launcher that something else silently replaces.

use crate::check::rules::prelude::*;
use crate::finding::Known;
use crate::launch::{Invocation, LauncherKind, VISIBLE_DEVICES};
use crate::libraries::deepspeed::runner::{self, HostFile};
use crate::libraries::{accelerate, torchrun};
use crate::text::brief;

rule! {
    /// A setting for the launcher never takes effect.
    ///
    /// The last of two values for one flag wins. DeepSpeed drops `CUDA_VISIBLE_DEVICES` when `--num_gpus` or
    /// `--include` is given, and Accelerate replaces it with `gpu_ids`. A variable that is set on a line of its own
    /// but not exported reaches no command. `--standalone` replaces `--rdzv_endpoint`. Before Accelerate 1.5, a key in a
    /// section of the launcher file wins over its flag.
    "launcher-overridden", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    let flags = &invocation.launcher_flags;
    for flag in
        flags.values.iter().filter(|flag| flag.origin.path.name().starts_with('-') && flag.name != "env")
    {
        let last = flags.get(&flag.name)?;
        if let Some((_, wins)) = flag.value.value().zip(last.value.value()).filter(|(own, wins)| own != wins)
        {
            out.warning(|| {
                Finding::about(flag.origin.clone(), |key| {
                    format!("{key} is given again, and the later {wins} wins")
                })
                .also(last.origin.clone(), "the later value")
            });
        }
    }
    if let Some(settings) =
        invocation.start.settings.as_ref().filter(|_| invocation.launcher == LauncherKind::Torchrun)
        && settings.is_on(torchrun::keys::STANDALONE)
        && settings.text(torchrun::keys::RDZV_ENDPOINT).is_some_and(|endpoint| !endpoint.is_empty())
    {
        out.warning(|| {
            settings.about(torchrun::keys::RDZV_ENDPOINT, |key| {
                format!("--standalone replaces the address in {key} with its own")
            })
        });
    }
    if let Some(launcher) = &launch.accelerate {
        for (id, flag) in &launcher.outweighed_flags {
            let (first, kept) = (accelerate::changes::FLAGS_OUTWEIGH_SECTIONS, launcher.written(*id)?);
            out.warning(|| {
                Finding::about(flag.clone(), |key| {
                    format!("before Accelerate {first}, the file's {kept} wins over {key}")
                })
                .also(launcher.origin(*id), "the value that counts")
            });
        }
    }
    check_unexported(invocation, out);
    check_visible_devices(launch, invocation, out)
}

fn check_unexported(invocation: &Invocation, out: &mut Findings) -> Option<()> {
    let place = invocation.command.unexported(VISIBLE_DEVICES).filter(|_| !invocation.placement.is_broken)?;
    // A script that reads the variable has a use of its own for it.
    let text = &place.source.text;
    if !text.contains(&format!("${VISIBLE_DEVICES}")) && !text.contains(&format!("${{{VISIBLE_DEVICES}")) {
        out.warning(|| {
            let is_plain =
                place.text().starts_with(VISIBLE_DEVICES) && text[..place.span.start].ends_with('\n');
            let fix = Fix::replace_text(place, format!("export {}", place.text()), "export it", false);
            Finding::about(Origin::in_script(place.clone(), VISIBLE_DEVICES), |key| {
                format!("{key} is not exported, so the launch does not see it and takes any GPU")
            })
            .with(is_plain.then_some(fix))
        });
    }
    Some(())
}

fn check_visible_devices(launch: &Launch, invocation: &Invocation, out: &mut Findings) -> Option<()> {
    let Known::Is(visible, origin) = invocation.visible_devices()? else { return None };
    let (picked_by, picked) = match (&launch.accelerate, &invocation.start.host_file) {
        (Some(launcher), _) => {
            let ids = launcher.choice(accelerate::keys::GPU_IDS).filter(|ids| *ids != "all")?;
            (launcher.origin(accelerate::keys::GPU_IDS), ids.to_owned())
        }
        (None, Some(HostFile::Unnamed | HostFile::Missing)) if invocation.start.refusal.is_none() => {
            let flags = invocation.start.settings.as_ref()?;
            let (id, slots) = runner::picked_gpus(flags)?;
            (flags.origin(id), Vec::from_iter(slots.iter().map(u32::to_string)).join(","))
        }
        _ => return None,
    };
    if !picked.split(',').all(|id| visible.split(',').any(|shown| shown.trim() == id.trim())) {
        out.warning(|| {
            let (picked, visible) = (brief(&picked), brief(&visible));
            Finding::about(picked_by, |key| {
                format!(
                    "{key} replaces CUDA_VISIBLE_DEVICES, so the job runs on the GPUs {picked}, not {visible}"
                )
            })
            .also(origin, "the value that is dropped")
        });
    }
    Some(())
}
