//! The recipe of a launch: a file that is checked alone, or one that a command names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::deepspeed_config::read_from;
use super::parsed_file::{Parsed, parse_as_meant};
use super::{Basis, DeepSpeedConfig, FileKind, FileProblem, Launch, LaunchOptions, NamedFile, ParsedFile};
use crate::error::Result;
use crate::finding::{Holder, Origin, Unchecked};
use crate::libraries::argparse::FlagValue;
use crate::libraries::deepspeed::{DEEPSPEED, Host};
use crate::libraries::recipes::{DeepSpeedChoice, Framework, Given, Recipe, as_omegaconf_reads};
use crate::libraries::transformers::{Arguments, ArgumentsFrom, TRANSFORMERS};
use crate::libraries::trl;
use crate::requirements::Wanted;
use crate::source::Source;
use crate::value::Map;

impl Launch {
    /// The launch of a recipe whose command is not known.
    pub(super) fn of_recipe_file(
        framework: Framework,
        source: Arc<Source>,
        meant: Parsed,
        options: &LaunchOptions,
    ) -> Result<Self> {
        let mut launch = Self::from_options(options);
        let here = crate::system::absolute(Path::new(""))?;
        let shown =
            |folder: PathBuf| folder.strip_prefix(&here).map_or_else(|_| folder.clone(), Path::to_owned);
        let folders: Vec<_> = options.likely_folders(&source.path)?.map(shown).collect();
        let mut recipe = launch.new_recipe(framework, Origin::default(), options);
        let file = parsed_as_recipe(source, meant, &recipe)?;
        if let Some(config) = &file.config {
            recipe.infer_command(config);
        }
        launch.read_into(&mut recipe, file);
        launch.finish_lone(recipe, &folders, options);
        Ok(launch)
    }

    /// The launch of a recipe that the caller passes as a mapping.
    pub(super) fn of_recipe(framework: Framework, config: &Map, options: &LaunchOptions) -> Self {
        let mut launch = Self::from_options(options);
        let mut recipe = launch.new_recipe(framework, Origin::default(), options);
        recipe.infer_command(config);
        recipe.set_all(config, &Origin::default());
        launch.finish_lone(recipe, &[options.cwd.clone().unwrap_or_default()], options);
        launch
    }

    fn finish_lone(&mut self, recipe: Recipe, folders: &[PathBuf], options: &LaunchOptions) {
        if recipe.framework == Framework::Trl {
            let values = recipe.given.iter().cloned().map(|Given { name, value, origin }| FlagValue {
                name,
                value,
                origin,
            });
            self.trl = trl::Arguments::of_unknown_program(
                values.collect(),
                self.releases.choose(&trl::TRL, options).schema,
            )
            .map(Box::new);
        }
        self.take_recipe(recipe);
        let fsdp_file = self.trainer.as_ref().and_then(|trainer| trainer.given("fsdp_config")?.as_text());
        let holds_it =
            |folder: &&PathBuf| fsdp_file.is_some_and(|name| options.system.is_file(&folder.join(name)));
        self.follow_trainer_files(folders.iter().find(holds_it).unwrap_or(&folders[0]), options);
        self.follow_recipe_deepspeed(&folders.iter().map(PathBuf::as_path).collect::<Vec<_>>(), options);
    }

    /// An empty recipe for the releases that the options lead to.
    pub fn blank_recipe(framework: Framework, options: &LaunchOptions) -> Recipe {
        Self::from_options(options).new_recipe(framework, Origin::default(), options)
    }

    /// An empty recipe for the releases of this launch. `origin` stands for it until it has a file.
    pub(super) fn new_recipe(
        &mut self,
        framework: Framework,
        origin: Origin,
        options: &LaunchOptions,
    ) -> Recipe {
        let release = framework.library().map(|library| self.releases.choose(library, options));
        let supported = release.and_then(|release| {
            Wanted::of_specifiers(release.schema.row("requires", TRANSFORMERS.package).text("range")?)
        });
        if let Some((wanted, library)) = supported.zip(framework.library()) {
            self.releases.narrow(&TRANSFORMERS, wanted, library, options);
        }
        let trainer_schema = self.releases.choose(&TRANSFORMERS, options).schema;
        let mut recipe =
            Recipe::new(framework, release.map(|release| release.schema), trainer_schema, origin);
        recipe.has_settled_release = self.releases.others.iter().any(|chosen| {
            chosen.release.schema.library.title == framework.title()
                && chosen.basis != Basis::Newest
                && chosen.release.is_known()
        });
        recipe
    }

    /// Sets the keys of a file in a recipe, over any that it has.
    pub(super) fn read_into(&mut self, recipe: &mut Recipe, file: ParsedFile) {
        recipe.origin = Origin::top(file.holder.clone());
        match &file.config {
            Some(config) => recipe.set_all(config, &recipe.origin.clone()),
            None => recipe.may_have_more = Some("the recipe cannot be parsed".into()),
        }
        self.files.insert(0, file);
    }

    /// Reads the recipe that a command names. One that cannot be used leaves the recipe open.
    pub(super) fn read_recipe_file(
        &mut self,
        recipe: &mut Recipe,
        named_at: &Origin,
        (name, folder): (&str, &Path),
        options: &LaunchOptions,
    ) {
        let parsed = read_from(name, &[folder], options).and_then(|source| {
            let meant = parse_as_meant(&source);
            parsed_as_recipe(source, meant, recipe)
                .map_err(|error| FileProblem::Unreadable(error.to_string()))
        });
        match parsed {
            Ok(file) => self.read_into(recipe, file),
            Err(problem) => {
                recipe.may_have_more = Some("the recipe cannot be read".into());
                self.unusable_files.push(NamedFile {
                    named_at: named_at.clone(),
                    name: name.to_owned(),
                    problem,
                });
            }
        }
    }

    /// Lays a recipe under the Trainer's arguments that the launch has so far.
    pub(super) fn take_recipe(&mut self, recipe: Recipe) {
        if recipe.is_for_megatron() {
            self.unchecked.push(Unchecked::new(
                "the recipe's settings",
                "they are for Megatron, whose arguments are not known",
            ));
        } else {
            let empty = || {
                Arguments::empty(recipe.trainer_schema, ArgumentsFrom::Flags, recipe.origin.holder.clone())
            };
            recipe.lay_under(self.trainer.get_or_insert_with(|| Box::new(empty())));
        }
        self.recipe = Some(Box::new(recipe));
    }

    /// The known values of the recipe, those of the Trainer's arguments as the Trainer gets them.
    pub(super) fn recipe_arguments(&self) -> Map {
        let given = self.recipe.iter().flat_map(|recipe| &recipe.given);
        given
            .filter_map(|given| {
                let written = given.value.value()?;
                let converted =
                    self.trainer.as_ref().filter(|_| written.as_text().is_some()).and_then(|trainer| {
                        trainer
                            .written(trainer.schema.find(&given.name)?.id)
                            .filter(|value| value.as_text().is_none() && !value.is_null())
                    });
                Some((given.name.clone(), converted.unwrap_or(written).clone()))
            })
            .collect()
    }

    /// Reads the FSDP config and the model's config that the recipe names.
    pub(super) fn follow_trainer_files(&mut self, folder: &Path, options: &LaunchOptions) {
        self.follow_fsdp_config(folder, options);
        let names = ["model_name_or_path", "base_model", "model"];
        let model =
            self.recipe.as_ref().and_then(|recipe| names.iter().find_map(|name| recipe.value(name)).cloned());
        if let Some(name) = model.as_ref().and_then(|model| model.as_text()) {
            self.follow_model(name, folder, options);
        }
    }

    /// Takes the DeepSpeed config that the recipe names, holds or picks among its framework's own.
    pub(super) fn follow_recipe_deepspeed(&mut self, folders: &[&Path], options: &LaunchOptions) {
        let Some(recipe) = self.recipe.take() else { return };
        match recipe.deepspeed() {
            Some((DeepSpeedChoice::Named(name), origin)) => {
                let target = self.target(Host::Transformers, options);
                self.follow_deepspeed_file(
                    origin.clone(),
                    name,
                    folders,
                    target,
                    |_| Host::Transformers.alone(),
                    options,
                );
            }
            Some((DeepSpeedChoice::Section(config), origin)) => {
                let target = self.target(Host::Transformers, options);
                let holder = Holder::Inline(Arc::new(origin.clone()));
                self.deepspeed = Some(DeepSpeedConfig::bound(holder, config, [target].into_iter()));
                self.choose_torch(options);
            }
            Some((DeepSpeedChoice::Preset(config), origin)) => {
                let target = self.target(Host::Transformers, options);
                let bound = DeepSpeedConfig::bound(
                    Holder::Library(recipe.framework.title()),
                    &config,
                    [target].into_iter(),
                );
                self.deepspeed = Some(DeepSpeedConfig { built_from: Some(origin.clone()), ..bound });
            }
            None => {}
        }
        self.recipe = Some(recipe);
    }
}

/// Parses a recipe as the release of its framework does.
fn parsed_as_recipe(source: Arc<Source>, meant: Parsed, recipe: &Recipe) -> Result<ParsedFile> {
    let kind = FileKind::Recipe(recipe.framework);
    let mut file = ParsedFile::new(source, meant, kind, Host::Transformers, DEEPSPEED.newest().schema)?;
    if recipe.release_has("reads_with_omegaconf") && !file.is_json() {
        let meant = file.meant.as_ref().ok().map(|meant| meant.config.clone().into());
        let read = file.config.take().map(|config| as_omegaconf_reads(&config.into(), meant.as_ref()));
        file.config = read.and_then(|read| read.as_map().cloned());
        file.refuses_repeats = Some("OmegaConf");
    }
    Ok(file)
}
