//! The processes that a launcher starts, and the GPUs that they have.

use super::{Invocation, LauncherKind};
use crate::finding::{Known, Origin, Reason};
use crate::launch::deepspeed_config::read_from;
use crate::launch::{FileProblem, Launch, LaunchOptions, Processes};
use crate::libraries::accelerate::Launcher;
use crate::libraries::argparse::ProblemKind;
use crate::libraries::deepspeed::runner::{self, HostFile, Refusal};
use crate::libraries::torchrun::{self, Rendezvous};
use crate::schema::{Schema, Settings};
use crate::shell::Word;

pub const VISIBLE_DEVICES: &str = "CUDA_VISIBLE_DEVICES";

/// What one run of a launcher does.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The flags that this launcher knows.
    pub schema: Option<&'static Schema>,
    /// The flags of torchrun or DeepSpeed, with their defaults.
    pub settings: Option<Settings>,
    /// The processes on its own node, if it starts them whatever GPUs there are.
    pub local_processes: Option<Known<i64>>,
    /// How it meets other launchers, if it leaves the other nodes to them.
    pub rendezvous: Option<Rendezvous>,
    pub host_file: Option<HostFile>,
    pub refusal: Option<Refusal>,
}

/// A word that is the value of the variable or flag `name`.
pub(super) fn text_of(word: &Word, name: &str) -> Known<String> {
    match &word.text {
        Ok(text) => Known::Is(text.clone(), Origin::in_script(word.place.clone(), name)),
        Err(unknown) => Known::unknown(unknown.reason.as_str()),
    }
}

impl Invocation {
    /// The value of a variable of the command's environment, if it is set.
    pub(super) fn text_in(&self, name: &str) -> Option<Known<String>> {
        self.command.exported(name).map(|word| text_of(word, name))
    }

    /// The value of `CUDA_VISIBLE_DEVICES`, if it is set.
    pub fn visible_devices(&self) -> Option<Known<String>> {
        self.text_in(VISIBLE_DEVICES)
    }

    /// How many GPUs `CUDA_VISIBLE_DEVICES` lists. A list that hides them all is no count.
    pub fn visible_gpus(&self) -> Option<(i64, Origin)> {
        let Known::Is(text, origin) = self.visible_devices()? else { return None };
        let ids = Vec::from_iter(text.trim_end_matches(',').split(',').map(str::trim));
        let is_id = |id: &&str| id.parse::<u16>().is_ok() || id.starts_with("GPU-");
        ids.iter().all(is_id).then_some((ids.len() as i64, origin))
    }

    /// How many GPUs Slurm gives the command.
    pub fn allocated_gpus(&self) -> Option<(i64, Origin)> {
        let job = self.placement.job.as_deref();
        match self
            .placement
            .step
            .as_ref()
            .map_or_else(|| job?.gpus_per_node(), |step| step.gpus_per_task(job))?
        {
            Known::Is(count, origin) => Some((count, origin)),
            _ => None,
        }
    }

    /// The GPUs that a launcher finds on its node.
    fn found_gpus(&self) -> Option<Known<i64>> {
        let is_exact = self.placement.job.as_ref().is_none_or(|job| !job.is_exclusive());
        let set_by_script =
            self.command.exported(VISIBLE_DEVICES).is_some_and(|word| !word.place.span.is_empty());
        let allocated = || self.allocated_gpus().filter(|_| is_exact && !set_by_script);
        self.visible_gpus().or_else(allocated).map(|(count, origin)| Known::Is(count, origin.derived()))
    }

    /// Why the launcher may have flags that are not known, or meant ones that it does not get.
    pub(super) fn hidden_flags(&self) -> Option<Reason> {
        let flags = &self.launcher_flags;
        let refused = flags
            .problems
            .iter()
            .find(|problem| matches!(problem.kind, ProblemKind::Unknown { .. } | ProblemKind::Ambiguous(_)));
        let refused = refused.map(|problem| format!("the launcher refuses {}", problem.origin).into());
        flags.may_have_more.clone().or(refused)
    }

    /// The launcher's flags. Those that may be hidden among unknown words are unknown, not at their defaults.
    fn bound_flags(&self, schema: &'static Schema) -> Settings {
        let mut settings = Settings::empty(schema, (), self.origin().holder);
        self.launcher_flags.bind_into(&mut settings);
        let has_count = ["nproc_per_node", "num_gpus", "include"]
            .iter()
            .any(|name| self.launcher_flags.get(name).is_some());
        // A word in the program's place may hold the launcher's flags as well.
        let in_program = self.launcher_flags.rest.first().and_then(|word| word.text.as_ref().err());
        let in_program =
            in_program.filter(|unknown| unknown.may_split && !unknown.suffix.ends_with(".py") && !has_count);
        if let Some(reason) = self.hidden_flags().or(in_program.map(|unknown| unknown.reason.as_str().into()))
        {
            for key in schema.keys().filter(|key| key.facts.get("flags").is_some()) {
                if !settings.has(key.id) {
                    settings.set_known(key.id, Known::Unknown(reason.clone()), self.origin());
                }
            }
        }
        settings
    }
}

impl Launch {
    /// Counts the processes. For `accelerate launch`, gives its arguments too.
    pub(super) fn start_processes(
        &mut self,
        invocation: &mut Invocation,
        schema: Option<&'static Schema>,
        options: &LaunchOptions,
    ) -> Option<Launcher> {
        invocation.start.schema = schema;
        let counted = match (invocation.launcher, schema) {
            (LauncherKind::Accelerate, _) => {
                return Some(self.start_by_flags_of_accelerate(invocation, options));
            }
            (LauncherKind::Torchrun, Some(schema)) => start_torchrun(invocation, schema),
            (LauncherKind::DeepSpeed, Some(schema)) => self.start_deepspeed(invocation, schema, options),
            _ => start_copies(invocation),
        };
        self.processes.nodes = counted.nodes;
        if options.world_size.is_none() {
            self.processes.world_size = counted.world_size;
        }
        None
    }

    fn start_deepspeed(
        &mut self,
        invocation: &mut Invocation,
        schema: &'static Schema,
        options: &LaunchOptions,
    ) -> Processes {
        let (flags, file) = (invocation.bound_flags(schema), self.host_file(invocation, options));
        let visible = invocation.visible_devices();
        let counted = match runner::resources(&flags, &file, visible.as_ref(), invocation.found_gpus()) {
            Ok(resources) => Processes { nodes: resources.nodes, world_size: resources.world_size },
            Err(refusal) => {
                invocation.start.refusal = Some(refusal);
                let unknown = Known::unknown("DeepSpeed cannot pick its hosts");
                Processes { nodes: unknown.clone(), world_size: unknown }
            }
        };
        if flags.is_on(runner::keys::NO_SSH) {
            invocation.start.rendezvous = Some(Rendezvous {
                launchers: counted.nodes.clone().convert(|nodes| Some((nodes, nodes))),
                rank: Some(flags.known(runner::keys::NODE_RANK).convert(|rank| rank.as_whole())),
                rank_flag: "--node_rank",
                address: (flags.known(runner::keys::MASTER_ADDR))
                    .convert(|address| address.as_text().filter(|text| !text.is_empty()).map(str::to_owned)),
                address_flag: "--master_addr",
                standalone: None,
                has_fixed_port: true,
            });
        }
        (invocation.start.settings, invocation.start.host_file) = (Some(flags), Some(file));
        counted
    }

    fn host_file(&mut self, invocation: &Invocation, options: &LaunchOptions) -> HostFile {
        let Some(flag) = invocation.launcher_flags.get("hostfile") else {
            return invocation.hidden_flags().map_or(HostFile::Unnamed, HostFile::Unknown);
        };
        let name = flag.value.value().and_then(|name| name.as_text());
        // These are how people say that there is none.
        if name.is_some_and(|name| matches!(name, "" | "None" | "none" | "/dev/null")) {
            return HostFile::Unnamed;
        }
        let written = name
            .zip(invocation.command.cwd.as_ref())
            .and_then(|(name, cwd)| invocation.command.written(&cwd.join(name)));
        if let Some(text) =
            written.and_then(|file| file.content?.text.ok()).filter(|text| !text.trim().is_empty())
        {
            return HostFile::Text(text);
        }
        let unknown = HostFile::Unknown("the host file is not at hand".into());
        let Some((name, folder)) = self.file_named_by(flag, invocation) else { return unknown };
        match read_from(name, &[folder], options) {
            Ok(source) => HostFile::Text(source.text.clone()),
            Err(FileProblem::Missing)
                if invocation.is_folder_certain
                    && invocation.doubt_about_absence(name, options).is_none() =>
            {
                HostFile::Missing
            }
            Err(_) => unknown,
        }
    }
}

fn start_torchrun(invocation: &mut Invocation, schema: &'static Schema) -> Processes {
    let flags = invocation.bound_flags(schema);
    let per_node = torchrun::processes_per_node(&flags, invocation.found_gpus());
    let counted = Processes::on_each_node(torchrun::nodes(&flags), per_node.clone());
    invocation.start.rendezvous = Some(Rendezvous::of_torchrun(&flags));
    (invocation.start.local_processes, invocation.start.settings) = (Some(per_node), Some(flags));
    counted
}

/// A program without a launcher runs once, or as often as `srun` or `mpirun` starts it.
fn start_copies(invocation: &mut Invocation) -> Processes {
    let one = Known::Is(1, invocation.origin());
    let (launcher, nodes, world_size) = match (&invocation.placement.mpi_ranks, &invocation.placement.step) {
        (Some(ranks), _) => (LauncherKind::Mpirun, Known::unknown("mpirun picks the nodes"), ranks.clone()),
        (None, Some(step)) => (LauncherKind::Srun, step.nodes.clone(), step.tasks.clone()),
        (None, None) => (invocation.launcher, one.clone(), one),
    };
    invocation.launcher = launcher;
    Processes { nodes, world_size }
}
