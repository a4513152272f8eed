//! Checks many files and folders as one command does.

mod threads;

use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::project::{Flags, Patterns, Projects, Target, incomplete_budget};
use super::{ChangedFile, Report, check_input, drop_repeats, fix_file, render};
use crate::error::{Error, Result};
use crate::finding::Severity;
use crate::launch::FileKind;
use crate::launch::discover::{self, Verdict};
use crate::system;
pub use threads::Caller;
use threads::Workers;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fixing {
    #[default]
    Off,
    /// The changes are worked out and not written.
    Preview,
    Write,
}

#[derive(Debug, Default)]
pub struct Request {
    /// Files to check, and folders to search.
    pub paths: Vec<PathBuf>,
    /// The names of the texts that the flags hold in place of files.
    pub pasted: Vec<PathBuf>,
    pub flags: Flags,
    /// Patterns of files that a search leaves out, counted from the current folder.
    pub exclude: Vec<String>,
    /// A named file is taken only if a search would take it.
    pub only_configs: bool,
    pub fixing: Fixing,
    pub unsafe_fixes: bool,
    /// A warning fails too.
    pub strict: bool,
}

#[derive(Debug, Default)]
pub struct Survey {
    /// Each fault is in one of them.
    pub reports: Vec<Report>,
    /// The files that hold training settings but are of a kind that is not checked.
    pub passed_over: Vec<(PathBuf, &'static str)>,
    /// Why a file or a folder could not be looked at.
    pub errors: Vec<Error>,
    /// A line for each fix that was written.
    pub applied: Vec<String>,
    /// For a preview: each file, with its masked text before and after.
    pub changes: Vec<(PathBuf, String, String)>,
    is_strict: bool,
}

/// A file that may be checked.
struct Candidate {
    path: PathBuf,
    /// It is checked whatever it holds.
    is_demanded: bool,
    /// Which of the request's paths it was found under, if that is a folder.
    folder: Option<usize>,
}

struct Checked {
    report: Report,
    applied: Vec<String>,
    changed: Vec<ChangedFile>,
}

impl Survey {
    /// Checks all that is asked for, unless the caller is interrupted.
    pub fn of(request: &Request, caller: &dyn Caller) -> Result<Self> {
        if request.fixing == Fixing::Write && !request.pasted.is_empty() {
            return Err(Error::config(
                "",
                "--fix needs a file to write; --diff shows the fixes of pasted text",
            ));
        }
        let mut survey = Self { is_strict: request.strict, ..Self::default() };
        let mut projects = Projects::new(&request.flags);
        let (candidates, mut empty_folders) = survey.list(request, &mut projects)?;

        let workers = Workers::on_all_cores(caller);
        let verdicts = workers.map(&candidates, |file| match file.folder {
            _ if file.is_demanded => Verdict::Check,
            Some(_) => discover::judge(&file.path),
            None => discover::judge_named(&file.path),
        });
        let mut jobs = Vec::new();
        for (file, verdict) in candidates.iter().zip(verdicts) {
            match verdict {
                Verdict::Check | Verdict::Script => {
                    jobs.push((file, verdict, projects.target_of(&file.path)?))
                }
                Verdict::PassOver(kind) if file.folder.is_some() => {
                    survey.passed_over.push((file.path.clone(), kind))
                }
                Verdict::PassOver(_) | Verdict::Unrelated => {}
            }
        }
        // Two launches may name one config, so files are written one after the other.
        let workers = if request.fixing == Fixing::Write { workers.alone() } else { workers };
        let outcomes =
            workers.map(&jobs, |(file, verdict, target)| check(&file.path, *verdict, target, request));
        for ((file, ..), outcome) in jobs.iter().zip(outcomes) {
            let Some(outcome) = outcome.transpose() else { continue };
            empty_folders.retain(|folder| Some(*folder) != file.folder);
            match outcome {
                Ok(checked) => survey.add(checked),
                Err(error) => survey.errors.push(error),
            }
        }
        // Of two folders that hold the same files, only the first has been credited with them.
        let holds_report = |folder: &Path| {
            let folder = system::normalised(folder);
            survey
                .reports
                .iter()
                .flat_map(|report| &report.file)
                .any(|file| system::normalised(file).starts_with(&folder))
        };
        let empty = empty_folders
            .into_iter()
            .map(|index| &request.paths[index])
            .filter(|folder| !holds_report(folder));
        let cause = "there is no launch script, recipe, or DeepSpeed or Accelerate config in this folder";
        let errors: Vec<_> = empty.map(|folder| Error::config("", cause).in_file(folder, None)).collect();
        survey.errors.extend(errors);
        // Only a script or a recipe can state the model and the length that the flags leave out.
        let may_state = |report: &Report| matches!(report.kind, FileKind::Script | FileKind::Recipe(_));
        let is_open = |target: &Target| target.gpu.is_some() && !target.sizing.is_complete();
        if jobs.iter().any(|(.., target)| is_open(target))
            && !survey.reports.iter().any(may_state)
            && survey.errors.is_empty()
        {
            return Err(incomplete_budget());
        }
        drop_repeats(&mut survey.reports);
        Ok(survey)
    }

    /// The files in question, each once, and the folders for which it is a fault if nothing in them is checked.
    fn list(&mut self, request: &Request, projects: &mut Projects) -> Result<(Vec<Candidate>, Vec<usize>)> {
        let exclude = Patterns::new("--exclude", Path::new(""), &request.exclude)?;
        let mut is_wanted = |path: &Path| !exclude.matches(path) && !projects.excludes(path);
        let (mut candidates, mut folders) = (Vec::new(), Vec::new());
        for (index, path) in request.paths.iter().enumerate() {
            if !request.flags.options.launch.system.is_folder(path) {
                if !request.only_configs || is_wanted(path) {
                    candidates.push(Candidate {
                        path: path.clone(),
                        is_demanded: !request.only_configs,
                        folder: None,
                    });
                }
                continue;
            }
            let (files, errors) = discover::candidates_under(path);
            folders.extend((errors.is_empty() && !request.only_configs).then_some(index));
            self.errors.extend(errors);
            let wanted = files.into_iter().filter(|file| is_wanted(file));
            candidates.extend(wanted.map(|path| Candidate { path, is_demanded: false, folder: Some(index) }));
        }
        let pasted = request.pasted.iter().cloned();
        candidates.extend(pasted.map(|path| Candidate { path, is_demanded: true, folder: None }));
        let demanded = candidates.iter().filter(|file| file.is_demanded);
        let demanded: HashSet<_> = demanded.map(|file| system::normalised(&file.path)).collect();
        let mut seen = HashSet::default();
        candidates.retain_mut(|file| {
            let path = system::normalised(&file.path);
            file.is_demanded = demanded.contains(&path);
            seen.insert(path)
        });
        Ok((candidates, folders))
    }

    fn add(&mut self, Checked { report, applied, changed }: Checked) {
        for ChangedFile { before, after } in changed {
            let mask = report.mask.with_text(&before.text);
            let (old, new) = (mask.text(&before.text).into_owned(), mask.text(&after.text).into_owned());
            let file = system::normalised(&after.path);
            if !self.changes.iter().any(|(other, _, text)| *text == new && system::normalised(other) == file)
            {
                self.changes.push((after.path.clone(), old, new));
            }
        }
        self.applied.extend(applied);
        self.reports.push(report);
    }

    /// 0 if all is well, 1 for faults, and 2 if something that was asked for could not be checked.
    pub fn exit_status(&self) -> u8 {
        let of_report = |report: &Report| match report.ok() {
            false => 1,
            true => u8::from(self.is_strict && report.count(Severity::Warning) > 0),
        };
        if self.errors.is_empty() { self.reports.iter().map(of_report).max().unwrap_or(0) } else { 2 }
    }
}

/// `None` for a script that turns out to have nothing to do with training.
fn check(path: &Path, verdict: Verdict, target: &Target, request: &Request) -> Result<Option<Checked>> {
    let (input, options) = target.read(path)?;
    if verdict == Verdict::Script && !discover::is_about_training(&input) {
        return Ok(None);
    }
    let (report, applied, changed) = match request.fixing {
        Fixing::Off => (check_input(&input, &options), Vec::new(), Vec::new()),
        Fixing::Preview => (
            check_input(&input, &options),
            Vec::new(),
            fix_file(path, &options, request.unsafe_fixes)?.result,
        ),
        Fixing::Write => {
            let fixed = fix_file(path, &options, request.unsafe_fixes)?;
            fixed.write()?;
            // A fix may have removed the secret, so the mask is that of the files as they were.
            let mask = input.mask(std::iter::empty(), &options.launch);
            let lines =
                fixed.applied.iter().map(|finding| mask.text(&render::text::applied(finding)).into_owned());
            (fixed.report.clone(), lines.collect(), Vec::new())
        }
    };
    Ok(Some(Checked { report, applied, changed }))
}
