//! The `deepspeed` command: which hosts and GPUs it picks.
//!
//! Upstream: `main` in launcher/runner.py.

use crate::finding::{Known, Origin, Reason};
use crate::schema::{KeyId, Library, Settings};
use crate::text::brief;

pub mod keys {
    crate::schema::named_keys! {
        HOSTFILE = "hostfile",
        INCLUDE = "include",
        EXCLUDE = "exclude",
        NUM_NODES = "num_nodes",
        NUM_GPUS = "num_gpus",
        MASTER_ADDR = "master_addr",
        NODE_RANK = "node_rank",
        NO_SSH = "no_ssh",
        MODULE = "module",
    }
}

pub static RUNNER: Library = Library::new(
    "deepspeed",
    "DeepSpeed",
    [include_str!("../../../data/deepspeed/launcher.json"), "{}"],
    keys::NAMED,
);

/// What stands behind `--hostfile`.
#[derive(Clone, Debug)]
pub enum HostFile {
    /// None is named. DeepSpeed then tries /job/hostfile, which only a few platforms supply.
    Unnamed,
    Missing,
    Text(String),
    Unknown(Reason),
}

/// What the command starts.
#[derive(Clone, Debug)]
pub struct Resources {
    pub nodes: Known<i64>,
    pub world_size: Known<i64>,
}

/// Why the command stops before it starts anything.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub origin: Origin,
    pub cause: String,
    /// False if a host file that the platform supplies would save it.
    pub is_certain: bool,
}

/// Hosts with their GPUs. `None` stands for all that the host has, however many.
type Pool<'a> = Vec<(&'a str, Option<Vec<u32>>)>;

/// No machine has more GPUs, and listing each of a far larger number would take long.
const MOST_SLOTS: u32 = 4096;

/// `visible` is `CUDA_VISIBLE_DEVICES`, and `gpus` how many of them this machine shows.
pub fn resources(
    flags: &Settings,
    file: &HostFile,
    visible: Option<&Known<String>>,
    gpus: Option<Known<i64>>,
) -> Result<Resources, Refusal> {
    let refuse = |id, reason: String| {
        let origin = flags.origin(id);
        let cause = format!("DeepSpeed refuses {} {reason}", origin.subject());
        Refusal { origin, cause, is_certain: true }
    };
    let is_count_given = |id: &KeyId| flags.int(*id).is_some_and(|count| count >= 0);
    let count_flag = [keys::NUM_GPUS, keys::NUM_NODES].into_iter().find(is_count_given);
    let is_filter_given = |id: &KeyId| flags.text(*id).is_some_and(|text| !text.is_empty());
    let filters = Vec::from_iter([keys::INCLUDE, keys::EXCLUDE].into_iter().filter(is_filter_given));
    match (filters.as_slice(), count_flag) {
        ([first, second], _) => {
            return Err(refuse(*second, format!("beside {}", flags.origin(*first))));
        }
        ([filter], Some(count)) => {
            return Err(refuse(count, format!("beside {}", flags.origin(*filter))));
        }
        _ => {}
    }
    let (num_nodes, num_gpus) = (positive(flags, keys::NUM_NODES), positive(flags, keys::NUM_GPUS));
    let is_local = matches!(file, HostFile::Unnamed | HostFile::Missing);
    let unless_supplied = |refusal| Refusal { is_certain: !matches!(file, HostFile::Unnamed), ..refusal };
    match flags.int(keys::NUM_NODES) {
        Some(2..) if is_local => {
            let cause = "above 1, since it finds no host file that lists the nodes";
            return Err(unless_supplied(refuse(keys::NUM_NODES, cause.into())));
        }
        Some(0..)
            if is_local
                && num_gpus.is_none()
                && visible.and_then(Known::value).is_some_and(|ids| !ids.is_empty()) =>
        {
            let cause = "beside CUDA_VISIBLE_DEVICES, which it turns into --include";
            return Err(refuse(keys::NUM_NODES, cause.into()));
        }
        _ => {}
    }
    let mut pool = match file {
        HostFile::Text(text) => {
            Some(hosts(text).map_err(|cause| refuse(keys::HOSTFILE, format!("because {cause}")))?)
        }
        HostFile::Unknown(_) => None,
        _ => Some(vec![("localhost", None)]),
    };
    if let [id] = filters[..] {
        let filter = filter(flags.text(id).unwrap_or_default())
            .map_err(|cause| refuse(id, format!("because {cause}")))?;
        pool = match pool {
            Some(pool) => Some(
                filtered(pool, &filter, id == keys::INCLUDE)
                    .map_err(|cause| unless_supplied(refuse(id, format!("because {cause}"))))?,
            ),
            None => Some(filter).filter(|_| id == keys::INCLUDE),
        };
    }
    let unknown_filter =
        [keys::INCLUDE, keys::EXCLUDE].into_iter().find_map(|id| flags.known(id).reason().cloned());
    let decided_by = flags.origin(filters.first().copied().unwrap_or(keys::HOSTFILE));
    let nodes = match (&pool, num_nodes, file) {
        (_, Some(Known::Unknown(reason)), _) => Known::Unknown(reason),
        (Some(_), _, HostFile::Text(_)) if unknown_filter.is_some() => {
            Known::unknown("the filter is not known")
        }
        (Some(pool), Some(Known::Is(count, origin)), _) => Known::Is(count.min(pool.len() as i64), origin),
        (Some(pool), ..) => Known::Is(pool.len() as i64, decided_by.clone()),
        (None, Some(count), _) => count,
        (None, _, HostFile::Unknown(reason)) => Known::Unknown(reason.clone()),
        (None, ..) => Known::Bad,
    };
    let every_gpu = || Known::unknown("DeepSpeed starts a process for each GPU that it finds");
    let world_size = match (&nodes, num_gpus, unknown_filter) {
        (Known::Is(nodes, _), Some(count), _) => count.convert(|count| count.checked_mul(*nodes)),
        (Known::Is(..), None, Some(reason)) => Known::Unknown(reason),
        (Known::Is(..), None, None) if is_local && filters.is_empty() => gpus.unwrap_or_else(every_gpu),
        (Known::Is(nodes, _), None, None) => {
            let slots = |pool: Pool| {
                pool.iter()
                    .take(*nodes as usize)
                    .map(|(_, slots)| Some(slots.as_ref()?.len() as i64))
                    .sum::<Option<i64>>()
            };
            pool.and_then(slots)
                .filter(|all| *all > 0)
                .map_or_else(every_gpu, |all| Known::Is(all, decided_by))
        }
        (other, ..) => other.clone(),
    };
    Ok(Resources { nodes, world_size })
}

/// The GPUs of this machine that the flags pick in place of `CUDA_VISIBLE_DEVICES`, with the flag that does so.
pub fn picked_gpus(flags: &Settings) -> Option<(KeyId, Vec<u32>)> {
    if let Some(count) = flags.int(keys::NUM_GPUS).filter(|count| *count > 0) {
        return Some((keys::NUM_GPUS, (0..MOST_SLOTS).take(count as usize).collect()));
    }
    let (_, slots) = filter(flags.text(keys::INCLUDE)?).ok()?.pop()?;
    Some((keys::INCLUDE, slots?))
}

/// A count, unless it is left at a value that means "all".
fn positive(flags: &Settings, id: KeyId) -> Option<Known<i64>> {
    Some(flags.known(id).convert(|count| count.as_whole()))
        .filter(|count| !matches!(count, Known::Is(..=0, _)))
}

fn hosts(text: &str) -> Result<Pool<'_>, String> {
    let (mut pool, mut seen) = (Pool::new(), foldhash::HashSet::default());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let entry = line.split_once(char::is_whitespace).and_then(|(host, rest)| {
            let digits =
                rest.trim_start().strip_prefix("slots=")?.split(|c: char| !c.is_ascii_digit()).next()?;
            Some((host, digits.parse::<u32>().ok()?))
        });
        let (host, slots) = entry.ok_or_else(|| {
            format!("the host file's line \"{}\" is not of the form HOST slots=N", brief(line))
        })?;
        if !seen.insert(host) {
            return Err(format!("the host file lists {} twice", brief(host)));
        }
        pool.push((host, (slots <= MOST_SLOTS).then(|| (0..slots).collect())));
    }
    if pool.is_empty() { Err("the host file lists no host".into()) } else { Ok(pool) }
}

/// Reads a filter such as `a:0,1@b`.
fn filter(text: &str) -> Result<Pool<'_>, String> {
    let mut named = Pool::new();
    for part in text.split('@') {
        let bad =
            || format!("{} must be a host with its GPUs joined by commas, as in localhost:0,1", brief(part));
        let (host, slots) = match part.split_once(':') {
            None if part.contains(',') || part.parse::<u8>().is_ok() => return Err(bad()),
            None => (part, Vec::new()),
            Some((host, slots)) => {
                let slots: Result<Vec<u32>, _> = slots.split(',').map(|slot| slot.trim().parse()).collect();
                (host, slots.map_err(|_| bad())?)
            }
        };
        let earlier = named.iter().position(|(each, _)| *each == host).and_then(|at| named.remove(at).1);
        let mut slots: Vec<u32> = earlier.into_iter().flatten().chain(slots).collect();
        slots.sort_unstable();
        slots.dedup();
        named.push((host, Some(slots).filter(|slots| !slots.is_empty())));
    }
    Ok(named)
}

fn filtered<'a>(pool: Pool<'a>, filter: &Pool, keeps: bool) -> Result<Pool<'a>, String> {
    for (host, slots) in filter {
        let Some((_, has)) = pool.iter().find(|(each, _)| each == host) else {
            return Err(format!("no host file lists {}", brief(host)));
        };
        if let Some(slot) =
            slots.iter().flatten().find(|slot| has.as_ref().is_some_and(|has| !has.contains(slot)))
        {
            return Err(format!("the host file gives {} no GPU {slot}", brief(host)));
        }
    }
    let left =
        pool.into_iter().filter_map(|(host, has)| match filter.iter().find(|(each, _)| *each == host) {
            None => (!keeps).then_some((host, has)),
            Some((_, None)) => keeps.then_some((host, has)),
            Some((_, slots)) if keeps => Some((host, slots.clone())),
            Some((_, Some(slots))) => {
                Some((host, has.map(|has| has.into_iter().filter(|slot| !slots.contains(slot)).collect())))
            }
        });
    Ok(left.filter(|(_, slots)| slots.as_ref().is_none_or(|slots| !slots.is_empty())).collect())
}
