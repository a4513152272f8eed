//! Launchers that start on more or fewer nodes than they expect.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::finding::Known;
use crate::launch::{Invocation, LauncherKind};
use crate::libraries::slurm::Step;
use crate::text::counted;

rule! {
    /// Slurm starts more or fewer launchers than the launch expects.
    ///
    /// A batch script runs once, on the first node. torchrun and Accelerate must run once on every node, so they need
    /// `srun` with one task for each. With too few, they wait for each other until they time out. With too many, the
    /// extra ones collide or train on their own. The `deepspeed` command reaches its nodes by itself, and runs once.
    "node-count", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation =
        launch.invocation.as_ref().filter(|invocation| invocation.placement.mpi_ranks.is_none())?;
    let placement = &invocation.placement;
    let Some(rendezvous) = &invocation.start.rendezvous else {
        return check_repeated_deepspeed(invocation, out);
    };
    let Known::Is((least, most), origin) = &rendezvous.launchers else { return None };
    let (least, most, name) = (*least, *most, invocation.launcher.name());
    let origin = if origin.source().is_some() { origin.clone() } else { invocation.origin() };
    let about = |message: String, count: &Known<i64>| {
        let finding = Finding::new(origin.clone(), message);
        count
            .origin()
            .into_iter()
            .fold(finding, |finding, at| finding.also(at.clone(), "Slurm's count comes from here"))
    };
    match (&placement.step, &placement.job) {
        (Some(step), _) if step.tasks.value().is_some_and(|tasks| *tasks > most) => {
            let (tasks, is_stacked) = (step.tasks.value()?, is_stacked(step));
            let outcome = match (most, is_stacked) {
                (1, false) => "so each trains on its own",
                (1, true) => "so they compete for the same GPUs; give srun one task for each node",
                (_, false) => "so the others find no place",
                (_, true) => "so the others find no place; give srun one task for each node",
            };
            let fails = most > 1 && (is_stacked || rendezvous.rank.is_some())
                || is_stacked && rendezvous.has_fixed_port;
            let message = format!(
                "srun starts {name} {tasks} times, but it expects {}, {outcome}",
                counted(most, "node")
            );
            out.add(certainly(invocation, fails), || about(message, &step.tasks));
        }
        _ if placement.has_company => {}
        (Some(step), _) if step.tasks.value().is_some_and(|tasks| *tasks < least) => {
            let started = counted(step.tasks.value()?, "task");
            let message = format!("{name} waits for {least} nodes, but srun starts only {started}");
            // Where no line gives the nodes, the command line of sbatch may.
            let is_stated = step.tasks.origin().is_some_and(Origin::is_in_script);
            out.add(certainly(invocation, is_stated), || about(message, &step.tasks));
        }
        (None, Some(job)) if least > 1 => {
            let message = match job.nodes.value() {
                Some(1) => {
                    format!("{name} waits for {least} nodes, but the job has one, and no srun starts others")
                }
                _ => format!("{name} waits for {least} nodes, but without srun it runs on the first alone"),
            };
            let has_several = job.nodes.value().is_some_and(|nodes| *nodes > 1);
            out.add(certainly(invocation, has_several), || about(message, &job.nodes));
        }
        (_, Some(job)) if job.nodes.value().is_some_and(|nodes| *nodes > most) => {
            let message = format!("the job books {} nodes, but {name} uses {most}", job.nodes.value()?);
            out.warning(|| about(message, &job.nodes));
        }
        _ => {}
    }
    Some(())
}

/// Whether some node gets several tasks.
fn is_stacked(step: &Step) -> bool {
    step.tasks.value().zip(step.nodes.value()).is_some_and(|(tasks, nodes)| tasks > nodes)
}

fn check_repeated_deepspeed(invocation: &Invocation, out: &mut Findings) -> Option<()> {
    let step =
        invocation.placement.step.as_ref().filter(|_| invocation.launcher == LauncherKind::DeepSpeed)?;
    let tasks = step
        .tasks
        .value()
        .filter(|tasks| **tasks > 1 && invocation.launcher_flags.may_have_more.is_none())?;
    out.warning(|| {
        let message =
            format!("srun starts deepspeed {tasks} times, and without --no_ssh each starts a whole training");
        Finding::new(step.origin.clone(), message)
    });
    Some(())
}
