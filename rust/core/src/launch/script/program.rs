//! The arguments of the training program.

use super::Invocation;
use crate::finding::Unchecked;
use crate::launch::{Launch, LaunchOptions};
use crate::libraries::argparse::{Flag, Parser};
use crate::libraries::deepspeed::Host;
use crate::libraries::transformers::{Arguments, ArgumentsFrom, TRANSFORMERS};

impl Launch {
    /// Reads the words after the program as the Trainer's flags, if they show that it uses the Trainer.
    pub(super) fn read_program_flags(&mut self, invocation: &mut Invocation, options: &LaunchOptions) {
        let schema = self.releases.choose(&TRANSFORMERS, options).schema;
        // The program may have flags of its own, so a short form of one of the Trainer's may be no such thing.
        let flags = schema.keys().filter_map(Flag::of_key).collect();
        let parser = Parser { flags, allows_abbreviation: false, stops_at_program: false };
        let parsed = parser.parse(invocation.launcher_flags.rest.get(1..).unwrap_or_default());
        // A program that calls DeepSpeed itself gives this flag no value.
        let names_config =
            parsed.get("deepspeed").is_some_and(|flag| !matches!(flag.value, crate::finding::Known::Bad));
        if names_config && options.host.is_none_or(|host| host == Host::Transformers) {
            let empty = || Arguments::empty(schema, ArgumentsFrom::Flags, invocation.origin().holder);
            parsed.bind_into(self.trainer.get_or_insert_with(empty));
        }
        self.unchecked.push(Unchecked::new("the program's own flags", "the program is not read"));
        invocation.program_flags = parsed;
    }

    /// Reads the DeepSpeed config that the program is given.
    pub(super) fn follow_program_files(&mut self, invocation: &Invocation, options: &LaunchOptions) {
        let Some(flag) = invocation.program_flags.get("deepspeed").filter(|_| self.trainer.is_some()) else {
            return;
        };
        if let Some((name, folder)) = self.file_named_by(flag, invocation) {
            let target = self.target(Host::Transformers, options);
            self.follow_deepspeed_file(
                flag.origin.clone(),
                name,
                &[folder],
                target,
                |_| Host::Transformers.alone(),
                options,
            );
        }
    }
}
