//! The variables by which LLaMA-Factory and ms-swift start their processes.

use crate::check::rules::prelude::*;
use crate::finding::Known;
use crate::launch::{Invocation, LauncherKind};
use crate::libraries::recipes::Framework;
use crate::text::counted;

rule! {
    /// The variables of `llamafactory-cli` or `swift` do not give a working set of processes.
    ///
    /// Both commands hand `NPROC_PER_NODE`, `NNODES`, `NODE_RANK` and `MASTER_ADDR` to torchrun. Each process needs
    /// a GPU of its own, and ms-swift needs the same number of GPUs for each. On several nodes, each needs a rank below
    /// `NNODES`. LLaMA-Factory skips torchrun on one GPU unless `FORCE_TORCHRUN` is set, and `NNODES` is then ignored.
    "recipe-processes", Launch(check)
}

fn check(launch: &Launch, _: &CheckOptions, out: &mut Findings) -> Option<()> {
    let invocation = launch.invocation.as_ref()?;
    let LauncherKind::Framework(framework @ (Framework::LlamaFactory | Framework::Swift)) =
        invocation.launcher
    else {
        return None;
    };
    let count = |name| match invocation.count_in(name) {
        Some(Known::Is(count, origin)) => Some((count, origin)),
        _ => None,
    };
    if let Some((nodes, origin)) = count("NNODES") {
        check_nodes(invocation, nodes, &origin, count("NODE_RANK"), out);
    }
    let (gpus, _) = launch.gpus_and_processes().filter(|_| invocation.is_distributed() == Some(true))?;
    let (processes, origin) = count("NPROC_PER_NODE").filter(|(count, _)| *count > 0)?;
    let fault = match gpus % processes {
        _ if processes > gpus => "some have none",
        1.. if framework == Framework::Swift => "ms-swift cannot share them out evenly",
        _ => return None,
    };
    let listed = invocation.listed_gpus().origin()?.clone();
    out.error(|| {
        Finding::about(origin, |key| {
            format!("{key} starts {processes} processes on {}, so {fault}", counted(gpus, "GPU"))
        })
        .also(listed, "the GPUs are listed here")
    });
    Some(())
}

fn check_nodes(
    invocation: &Invocation,
    nodes: i64,
    origin: &Origin,
    rank: Option<(i64, Origin)>,
    out: &mut Findings,
) {
    let is_unset = |name| invocation.count_in(name).is_none();
    match (invocation.is_distributed(), rank) {
        (Some(false), _) if nodes > 1 => {
            out.warning(|| {
                Finding::about(origin.clone(), |key| {
                    format!(
                        "{key} is {nodes}, but each node trains alone, since one GPU \
                         gets no torchrun; set FORCE_TORCHRUN=1"
                    )
                })
            });
        }
        (_, Some((rank, at))) if rank >= nodes && is_unset("RDZV_ID") => {
            out.error(|| {
                Finding::about(at, |key| {
                    format!("ranks count from 0, so {} cannot have the {key} {rank}", counted(nodes, "node"))
                })
                .also(origin.clone(), "the nodes are counted here")
            });
        }
        _ if nodes > 1 && is_unset("MASTER_ADDR") => {
            out.warning(|| {
                Finding::about(origin.clone(), |key| {
                    format!(
                        "{key} is {nodes} and MASTER_ADDR is not exported, so unless the cluster sets \
                         it, each node waits for the others at its own address"
                    )
                })
            });
        }
        _ => {}
    }
}
