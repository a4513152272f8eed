//! The options of `sbatch` and `srun`. A site's plugins add more, so an unknown one is no fault.

use crate::finding::{Known, Origin, Place, Reason};
use crate::shell::Word;

/// The long options that take no value, or take one only after `=`.
const SWITCHES: &str = "compress contiguous disable-status exact exclusive external-launcher get-user-env help hold \
    ignore-pbs immediate kill-on-bad-exit label multi-prog nice no-allocate no-kill no-requeue overcommit overlap \
    oversubscribe parsable preserve-env propagate pty quiet quit-on-interrupt reboot requeue resv-ports send-libs \
    spread-job test-only unbuffered usage use-min-nodes verbose version";
const SHORT_SWITCHES: &str = "EHIKOQVXZhklsuv";
const SHORT_NAMES: [(char, &str); 9] = [
    ('N', "nodes"),
    ('n', "ntasks"),
    ('c', "cpus-per-task"),
    ('G', "gpus"),
    ('D', "chdir"),
    ('J', "job-name"),
    ('a', "array"),
    ('w', "nodelist"),
    ('F', "nodefile"),
];
/// The options whose value must start with a number.
pub(super) const COUNTS: [&str; 4] = ["nodes", "ntasks", "ntasks-per-node", "cpus-per-task"];

/// One word of a command or of an `#SBATCH` line.
pub(super) struct Token {
    /// The whole text, or as much of its start as is known.
    pub text: String,
    pub unknown: Option<Reason>,
    pub place: Place,
}

/// What a job or a step asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// By long name, in the order written.
    pub(super) options: Vec<(String, Known<String>)>,
    /// Why there may be more options than these.
    pub(super) may_have_more: Option<Reason>,
}

impl Request {
    /// Reads the words after `srun`, and gives the command that it starts. `is_command` tells that from the value
    /// of an option which only a plugin knows.
    pub fn of_srun(words: &[Word], is_command: impl Fn(&[Word]) -> bool) -> (Self, &[Word]) {
        let token = |word: &Word| Token {
            text: word.text.as_ref().map_or_else(|unknown| unknown.prefix.clone(), String::clone),
            unknown: word.text.as_ref().err().map(|unknown| unknown.reason.as_str().into()),
            place: word.place.clone(),
        };
        let (mut request, tokens) = (Self::default(), Vec::from_iter(words.iter().map(token)));
        let used = request.read(&tokens, |at| is_command(&words[at..]));
        (request, &words[used..])
    }

    /// Reads options up to the first word that is none, and says how many tokens they take.
    pub(super) fn read(&mut self, tokens: &[Token], is_command: impl Fn(usize) -> bool) -> usize {
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let Some(Spelling { name, attached, takes_value }) = Spelling::of(token) else {
                match &token.unknown {
                    Some(reason) if !is_command(at) => self.may_have_more = Some(reason.clone()),
                    _ => return at + usize::from(token.text == "--"),
                }
                at += 1;
                continue;
            };
            at += 1;
            let next =
                tokens.get(at).filter(|next| takes_value && !next.text.starts_with('-') && !is_command(at));
            let (holder, text) = match (attached, next) {
                (None, Some(next)) => {
                    at += 1;
                    (next, next.text.as_str())
                }
                _ => (token, attached.unwrap_or_default()),
            };
            let name = if name == "tasks-per-node" { "ntasks-per-node" } else { name };
            if !COUNTS.contains(&name) && COUNTS.iter().any(|count| name.len() > 1 && count.starts_with(name))
            {
                self.may_have_more = Some(format!("--{name} is a shortened option").into());
            }
            let origin = Origin::in_script(holder.place.clone(), &format!("--{name}"));
            let value =
                holder.unknown.clone().map_or_else(|| Known::Is(text.to_owned(), origin), Known::Unknown);
            self.options.push((name.to_owned(), value));
        }
        at
    }

    /// The last value of an option.
    pub fn text(&self, name: &str) -> Option<&Known<String>> {
        self.options.iter().rev().find(|(each, _)| each == name).map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.text(name).is_some()
    }

    /// Whether the tasks run in a container that a plugin or Slurm itself starts.
    pub fn has_container(&self) -> bool {
        self.options.iter().any(|(name, _)| name.starts_with("container") || name == "environment")
    }

    /// An option's number, or an unknown if the option may be among the words that are not known.
    pub(super) fn count(&self, name: &str) -> Option<Known<i64>> {
        let Some(value) = self.text(name) else { return self.may_have_more.clone().map(Known::Unknown) };
        // A range with equal ends is a number, and a GPU's type may stand before its count.
        let number = |text: String| {
            let text = text.rsplit(':').next()?;
            let (least, most) = text.split_once('-').unwrap_or((text, text));
            least.parse::<i64>().ok().filter(|count| least == most && *count > 0)
        };
        Some(match value.clone().convert(number) {
            Known::Bad => Known::unknown(format!("--{name} gives no single number")),
            count => count,
        })
    }

    /// The GPUs that `--gpus-per-node` or `--gres` asks for.
    pub(super) fn gpus_per_node(&self) -> Option<Known<i64>> {
        let Some(resources) = self.text("gres").filter(|_| !self.has("gpus-per-node")) else {
            return self.count("gpus-per-node");
        };
        let gpus = |text: String| {
            let counts = text.split(',').filter(|each| each.split(':').next() == Some("gpu")).map(|each| {
                let last = each.rsplit(':').next()?;
                if last.starts_with(char::is_alphabetic) { Some(1) } else { last.parse::<u16>().ok() }
            });
            counts.map(|count| count.map(i64::from)).sum::<Option<i64>>().filter(|count| *count > 0)
        };
        Some(resources.clone().convert(gpus)).filter(|count| !matches!(count, Known::Bad))
    }
}

/// How one option is written.
struct Spelling<'a> {
    name: &'a str,
    attached: Option<&'a str>,
    takes_value: bool,
}

impl<'a> Spelling<'a> {
    fn of(token: &'a Token) -> Option<Self> {
        if let Some(long) = token.text.strip_prefix("--") {
            let (name, attached) =
                long.split_once('=').map_or((long, None), |(name, value)| (name, Some(value)));
            let takes_value = SWITCHES.split(' ').all(|switch| switch != name);
            return (!name.is_empty()).then_some(Self { name, attached, takes_value });
        }
        // Switches may share one dash with each other and with a last option that takes a value.
        let letters =
            token.text.strip_prefix('-')?.trim_start_matches(|letter| SHORT_SWITCHES.contains(letter));
        let Some(letter) = letters.chars().next().filter(char::is_ascii_alphabetic) else {
            return Some(Self { name: "", attached: None, takes_value: false });
        };
        let name = SHORT_NAMES.iter().find(|(short, _)| *short == letter).map_or("", |(_, long)| long);
        let attached = Some(&letters[1..]).filter(|rest| !rest.is_empty() || token.unknown.is_some());
        Some(Self { name, attached, takes_value: true })
    }
}
