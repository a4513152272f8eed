//! `accelerate launch`: its file, with its flags laid over it.

use super::Invocation;
use crate::finding::{Holder, Known, Reason, Unchecked};
use crate::launch::deepspeed_config::read_from;
use crate::launch::kind::DEEPSPEED_KEYS;
use crate::launch::parsed_file::parse_as_meant;
use crate::launch::{FileKind, FileProblem, Launch, LaunchOptions, NamedFile, ParsedFile};
use crate::libraries::accelerate::{ACCELERATE, Launcher, keys, when};
use crate::libraries::argparse::FlagValue;
use crate::libraries::deepspeed::Host;
use crate::schema::KeyId;
use crate::value::Map;

/// The arguments whose absence rules draw conclusions from. A file or a word that is not known may hold them.
const DECISIVE: [KeyId; 11] = [
    keys::DISTRIBUTED_TYPE,
    keys::NUM_PROCESSES,
    keys::MACHINE_RANK,
    keys::MAIN_PROCESS_IP,
    keys::MAIN_PROCESS_PORT,
    keys::DEEPSPEED_HOSTFILE,
    keys::DEEPSPEED_MULTINODE_LAUNCHER,
    keys::DEEPSPEED_CONFIG_FILE,
    keys::ZERO_STAGE,
    keys::FSDP_VERSION,
    keys::GPU_IDS,
];

impl Launch {
    pub(super) fn start_by_flags_of_accelerate(
        &mut self,
        invocation: &mut Invocation,
        options: &LaunchOptions,
    ) -> Launcher {
        let launcher = self.accelerate_launcher(invocation, options);
        self.count_accelerate_processes(&launcher, options);
        let is_settled = launcher.settles_machines();
        if !is_settled {
            self.processes.nodes = Known::unknown("Accelerate's file may set num_machines");
        }
        if let Some(reason) =
            invocation.hidden_flags().filter(|_| invocation.launcher_flags.get("num_processes").is_none())
        {
            if options.world_size.is_none() {
                self.processes.world_size = Known::Unknown(reason.clone());
            }
            self.processes.nodes = Known::Unknown(reason);
            return launcher;
        }
        if launcher.holds(when::DISTRIBUTED) && is_settled && !launcher.is_filtered() {
            let share = |all: i64| Some(all / launcher.machines()?);
            let all =
                launcher.asked_processes().map(|all| Known::Is(all, launcher.origin(keys::NUM_PROCESSES)));
            invocation.start.local_processes = all.map(|all| all.convert(share));
        }
        invocation.start.rendezvous = launcher.rendezvous().filter(|_| is_settled && launcher.has_all_flags);
        launcher
    }

    fn accelerate_launcher(&mut self, invocation: &Invocation, options: &LaunchOptions) -> Launcher {
        let flags = &invocation.launcher_flags;
        let file =
            flags.get("config_file").and_then(|flag| self.read_launcher_file(flag, invocation, options));
        let mut launcher = match file.as_ref().and_then(|file| Some((file, file.config.as_ref()?))) {
            Some((file, config)) => self.bind_launcher(file.holder.clone(), config, Some(file), options),
            None => self.bind_launcher(Holder::Library(ACCELERATE.title), &Map::default(), None, options),
        };
        self.files.extend(file);
        for FlagValue { name, value, origin } in &flags.values {
            if let Some(key) = launcher.schema.find(name) {
                launcher.set_flag(key.id, value.clone(), origin.clone());
            }
        }
        launcher.has_all_flags = invocation.hidden_flags().is_none();
        let unread: Option<Reason> = match flags.get("config_file") {
            _ if !launcher.config.is_empty() => None,
            Some(_) => Some("the file of --config_file could not be read".into()),
            None if flags.get("cpu").is_some() => None,
            None => {
                let reason = "without --config_file it is the one that `accelerate config` wrote";
                self.unchecked.push(Unchecked::new("Accelerate's own file", reason));
                Some("Accelerate's default file is not known".into())
            }
        };
        if let Some(reason) = unread {
            for id in DECISIVE {
                // A stage on the command line shows that no DeepSpeed file is meant.
                let is_settled = id == keys::DEEPSPEED_CONFIG_FILE && flags.get("zero_stage").is_some();
                if !launcher.has(id) && !is_settled && launcher.schema.keys().any(|key| key.id == id) {
                    launcher.set_flag(id, Known::Unknown(reason.clone()), invocation.origin().derived());
                }
            }
        }
        launcher
    }

    fn read_launcher_file(
        &mut self,
        flag: &FlagValue,
        invocation: &Invocation,
        options: &LaunchOptions,
    ) -> Option<ParsedFile> {
        let (name, folder) = self.file_named_by(flag, invocation)?;
        let schema = self.releases.deepspeed.release.schema;
        let parsed = read_from(name, &[folder], options).and_then(|source| {
            let meant = parse_as_meant(&source);
            let has = |key: &str| meant.as_ref().is_ok_and(|meant| meant.config.get(key).is_some());
            if !has("distributed_type") && DEEPSPEED_KEYS.iter().any(|key| has(key)) {
                return Err(FileProblem::IsDeepSpeed);
            }
            ParsedFile::new(source, meant, FileKind::Launcher, Host::Accelerate, schema)
                .map_err(|error| FileProblem::Unreadable(error.to_string()))
        });
        let unusable = |problem| NamedFile { named_at: flag.origin.clone(), name: name.to_owned(), problem };
        parsed.map_err(|problem| self.unusable_files.push(unusable(problem))).ok()
    }
}
