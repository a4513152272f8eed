//! Commands that only start another command.

use crate::shell::Word;

/// What a wrapper does to the command that it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    /// It keeps the variables, but has other files or another folder.
    OtherFiles,
    /// It has the same files, but not the variables.
    OtherVariables,
    /// It has neither, like a container of Docker's.
    Isolated,
    /// A shell on another machine runs the words as text.
    Remote,
    /// It is started several times.
    Mpi,
}

struct Wrapper {
    /// Its names, with a space between them. The other lists are written alike.
    names: &'static str,
    /// One of these words must come first, if there are any.
    verbs: &'static str,
    /// The flags that take a value. Others may too, if what follows them is no command.
    valued: &'static str,
    /// How many words stand between its flags and the command, such as an image or a duration.
    operands: usize,
    effect: Effect,
}

const fn wrapper(
    names: &'static str,
    verbs: &'static str,
    valued: &'static str,
    operands: usize,
    effect: Effect,
) -> Wrapper {
    Wrapper { names, verbs, valued, operands, effect }
}

const WRAPPERS: [Wrapper; 13] = [
    wrapper("env", "", "-u --unset -C --chdir", 0, Effect::None),
    wrapper(
        "nohup setsid time nice ionice stdbuf unbuffer numactl proxychains proxychains4",
        "",
        "",
        0,
        Effect::None,
    ),
    wrapper("timeout", "", "-s --signal -k --kill-after", 1, Effect::None),
    wrapper("taskset", "", "", 1, Effect::None),
    wrapper(
        "uv poetry pdm pipenv hatch pixi rye",
        "run",
        "--with --extra --group -p --python",
        0,
        Effect::None,
    ),
    wrapper("conda mamba micromamba", "run", "-n --name -p --prefix", 0, Effect::None),
    wrapper("nsys", "profile", "", 0, Effect::None),
    wrapper("sudo", "", "-u -g", 0, Effect::OtherVariables),
    wrapper(
        "singularity apptainer",
        "exec run",
        "-B --bind --env --env-file -H --home -o --overlay --pwd --cwd -W --workdir --mount --no-mount -S --scratch",
        1,
        Effect::OtherFiles,
    ),
    wrapper("singularity_wrapper apptainer_wrapper", "exec", "", 0, Effect::OtherFiles),
    wrapper("docker podman nvidia-docker", "run exec", "", 1, Effect::Isolated),
    wrapper("ssh", "", "-o -p -i -l -F -J", 1, Effect::Remote),
    wrapper("mpirun mpiexec horovodrun", "", "-n -np --np -x -H", 0, Effect::Mpi),
];

/// Flags that start the command in another folder.
const FOLDER_FLAGS: [&str; 4] = ["--chdir", "--directory", "--cwd", "--wdir"];

pub(super) struct Wrapped<'a> {
    pub name: String,
    pub effect: Effect,
    /// The wrapper's own flags and operands.
    pub own: &'a [Word],
    /// What it sets or removes. `Err` is why the value is not known.
    pub variables: Vec<(String, Result<String, String>)>,
    pub command: &'a [Word],
}

/// The name of a command's program, without its folder.
pub(super) fn program_name(words: &[Word]) -> String {
    let path = words.first().map(|word| word.text_with("?")).unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default().to_owned()
}

fn lists(list: &str, word: &str) -> bool {
    !word.is_empty() && list.split(' ').any(|each| each == word)
}

/// Whether these words evidently start a command that could lead to a launch.
pub(super) fn starts_command(words: &[Word]) -> bool {
    let name = program_name(words);
    lists("srun bash sh zsh python", name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
        || name.ends_with(".sh")
        || WRAPPERS.iter().any(|wrapper| lists(wrapper.names, &name))
        || super::launchers::is_launcher(words)
}

/// The command that a wrapper starts, if these words are one.
pub(super) fn unwrap(words: &[Word]) -> Option<Wrapped<'_>> {
    let name = program_name(words);
    let wrapper = WRAPPERS.iter().find(|wrapper| lists(wrapper.names, &name))?;
    let (mut effect, mut variables) = (wrapper.effect, Vec::new());
    let (mut at, mut needs_verb, mut operands) = (1, !wrapper.verbs.is_empty(), wrapper.operands);
    loop {
        let word = words.get(at)?;
        let text = word.text.as_ref().map_or_else(|unknown| unknown.prefix.as_str(), String::as_str);
        let assignment = text.split_once('=').filter(|_| matches!(name.as_str(), "env" | "sudo"));
        if text.starts_with('-') {
            let flag = text.split('=').next().unwrap_or_default();
            match (name.as_str(), flag) {
                ("env", "-" | "-i" | "--ignore-environment" | "-u" | "--unset") => {
                    effect = Effect::OtherVariables
                }
                ("env", "-C") => effect = Effect::OtherFiles,
                ("sudo", "-E" | "--preserve-env") => effect = Effect::None,
                (_, "--cleanenv" | "--containall" | "-e" | "-C" | "--env" | "--env-file")
                    if effect == Effect::OtherFiles =>
                {
                    effect = Effect::Isolated;
                }
                _ if effect == Effect::None && FOLDER_FLAGS.contains(&flag) => effect = Effect::OtherFiles,
                _ => {}
            }
            at += usize::from(lists(wrapper.valued, text));
        } else if needs_verb {
            lists(wrapper.verbs, text).then_some(())?;
            needs_verb = false;
        } else if let Some((variable, _)) = assignment {
            variables.push((
                variable.to_owned(),
                word.after(variable.len() + 1).text.map_err(|unknown| unknown.reason),
            ));
        } else if text == "install" {
            // What follows are packages, which may be named like launchers.
            return None;
        } else if operands > 0 {
            operands -= 1;
        } else if effect == Effect::Remote || starts_command(&words[at..]) || text.ends_with(".py") {
            return Some(Wrapped { name, effect, own: &words[1..at], variables, command: &words[at..] });
        } else {
            // Any other word is the value of a flag, or else a command that leads to no launch.
            let follows_flag = |back: usize| words[at.saturating_sub(back)].text_with("").starts_with('-');
            let may_be_value =
                follows_flag(1) || word.known().is_none() || matches!(effect, Effect::Isolated | Effect::Mpi);
            (may_be_value || wrapper.operands > 0 && follows_flag(2)).then_some(())?;
        }
        at += 1;
    }
}
