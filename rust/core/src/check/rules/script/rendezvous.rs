//! Launchers on several nodes that cannot find each other.

use super::certainly;
use crate::check::rules::prelude::*;
use crate::finding::Known;
use crate::launch::{Invocation, LauncherKind};
use crate::libraries::torchrun::Rendezvous;
use crate::text::counted;

rule! {
    /// The launchers of a job on several nodes never meet.
    ///
    /// All need the address of one node, which `localhost` and `--standalone` are not. Unless `--rdzv_backend c10d`
    /// hands the ranks out, each also needs a rank of its own. `srun torchrun --node_rank $SLURM_NODEID` gives every
    /// node 0, because the batch script expands the variable before `srun` starts the tasks. Let each task expand it,
    /// as in `srun bash -c 'torchrun --node_rank $SLURM_NODEID ...'`. LLaMA-Factory and ms-swift take the same from
    /// `NNODES`, `NODE_RANK` and `MASTER_ADDR`.
    "rendezvous", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    let rendezvous = invocation.start.rendezvous.as_ref()?;
    let (least, most) = *rendezvous.launchers.value()?;
    let is_spread = invocation
        .placement
        .step
        .as_ref()
        .and_then(|step| step.nodes.value())
        .is_some_and(|nodes| *nodes > 1);
    // A file that could not be read may export PET_ variables, which stand in for absent flags.
    let is_settled =
        |origin: &Origin| origin.source().is_some() || !invocation.command.may_have_more_variables();
    if least > 1
        && let Some(flag) = &rendezvous.standalone
    {
        out.add(certainly(invocation, true), || {
            Finding::about(flag.clone(), |key| {
                format!("with {key} each node meets only itself, and waits in vain for {least} nodes")
            })
        });
        return Some(());
    }
    if let Some(address) = rendezvous.address.origin().filter(|_| least > 1 && rendezvous.is_at_loopback()) {
        // Started by hand, the first node may well name itself.
        if is_spread || address.source().is_none() && is_settled(address) {
            let (flag, is_given) = (rendezvous.address_flag, address.source().is_some());
            let cause = if is_given {
                format!("with the address in {}", address.subject())
            } else {
                format!("without {flag}")
            };
            let message = format!("{cause} each of the {least} nodes looks for the others on localhost");
            out.add(certainly(invocation, is_spread && is_settled(address)), || {
                Finding::new(shown(address, invocation), message)
            });
        }
    }
    let Known::Is(rank, origin) = rendezvous.rank.as_ref()? else { return None };
    let is_repeated = invocation
        .placement
        .step
        .as_ref()
        .and_then(|step| step.tasks.value())
        .is_some_and(|tasks| (2..=most).contains(tasks));
    if is_repeated && *rank >= 0 {
        out.add(certainly(invocation, is_settled(origin)), || {
            same_rank(invocation, rendezvous, *rank, origin)
        });
    } else if !(0..most).contains(rank) && invocation.launcher != LauncherKind::Accelerate {
        let message =
            format!("{} must be from 0 to {} for {}", rendezvous.rank_flag, most - 1, counted(most, "node"));
        out.add(certainly(invocation, most > 1 || rendezvous.has_fixed_port), || {
            Finding::new(shown(origin, invocation), message)
        });
    }
    Some(())
}

fn shown(origin: &Origin, invocation: &Invocation) -> Origin {
    if origin.source().is_some() { origin.clone() } else { invocation.origin() }
}

fn same_rank(invocation: &Invocation, rendezvous: &Rendezvous, rank: i64, origin: &Origin) -> Finding {
    let words = invocation.command.words.iter().chain(invocation.command.exported(rendezvous.rank_flag));
    let known_words = words.filter(|word| word.known().is_some());
    let early = known_words
        .flat_map(|word| word.expansions())
        .find(|read| matches!(read.name.as_str(), "SLURM_NODEID" | "SLURM_PROCID"));
    let flag = rendezvous.rank_flag;
    let message = match early.filter(|_| origin.is_in_script()) {
        Some(read) => format!(
            "the batch script expands ${} before srun starts the tasks, so every node claims rank {rank} \
             as its {flag}; let each task expand it, as in srun bash -c '...'",
            read.name
        ),
        None if !flag.starts_with('-') => {
            format!("every task of srun claims rank {rank}; give each its own {flag}")
        }
        None => format!(
            "every task of srun claims rank {rank}; give each its own {flag}, or pass --rdzv_backend c10d"
        ),
    };
    Finding::new(shown(origin, invocation), message)
}
