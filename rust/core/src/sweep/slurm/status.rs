//! What has become of the runs of a job folder.

use std::path::Path;

use foldhash::HashMap;

use super::{OTHER_RELEASE, SUBMIT, SUBMITTED, finished_under};
use crate::error::{Error, Result};
use crate::identity::RunId;
use crate::map;
use crate::sweep::folder::MANIFEST;
use crate::sweep::record::Record;
use crate::system::{output, queue};
use crate::value::{Map, Value};

const VERSION: i64 = 1;
/// In the order in which they are shown.
const STATES: [&str; 7] = ["done", "running", "waiting", "failed", "changed", "unsubmitted", "unknown"];
/// Slurm's states of a task that holds its nodes.
const ACTIVE: [&str; 5] = ["RUNNING", "CONFIGURING", "COMPLETING", "SIGNALING", "STAGE_OUT"];

/// The queue of each cluster, which is asked for when it is first needed. The local one has no name.
#[derive(Default)]
struct Queues(HashMap<String, Result<HashMap<String, String>, String>>);

impl Queues {
    /// Slurm's state of a task such as `12_3` or `12_3@cluster`. `None` if it has left the queue.
    fn state_of(&mut self, task: &str) -> Result<Option<String>, String> {
        let (task, cluster) = task.split_once('@').unwrap_or((task, ""));
        let tasks = self.0.entry(cluster.to_owned()).or_insert_with(|| queue::tasks(cluster));
        tasks.as_ref().map(|tasks| tasks.get(task).cloned()).map_err(Clone::clone)
    }
}

/// The state of each run that the folder's `submit.sh` lists, as `trainconf status --format json` prints it.
pub fn status(folder: &Path) -> Result<Map> {
    let Some(script) = output::text_of(&folder.join(SUBMIT)) else {
        let cause = format!("there is no {SUBMIT} here; name a folder that `trainconf sweep --slurm` wrote");
        return Err(Error::config("", cause).in_file(folder, None));
    };
    let submitted = output::text_of(&folder.join(SUBMITTED)).unwrap_or_default();
    let pairs = script.split_whitespace().filter_map(|word| word.strip_prefix('[')?.split_once("]="));
    let former_id: HashMap<_, _> = pairs.filter(|(id, _)| RunId::is_spelt_by(id)).collect();
    let present_id: HashMap<_, _> = former_id.iter().map(|(id, former)| (*former, *id)).collect();
    let mut tasks_of: HashMap<&str, Vec<&str>> = HashMap::default();
    for (task, id) in submitted.lines().filter_map(|line| line.split_once(' ')) {
        tasks_of.entry(present_id.get(id).unwrap_or(&id)).or_default().push(task);
    }
    let record = Record::read(&folder.join(MANIFEST))?;
    let lines: HashMap<_, _> =
        record.iter().flat_map(|record| &record.runs).map(|run| (&*run.id, run)).collect();

    let (mut queues, mut runs, mut queue_error) = (Queues::default(), Vec::new(), None);
    let listed = script.split_whitespace().map(|word| word.split_once(':').unwrap_or((word, "")));
    for (id, command) in listed.filter(|(id, _)| RunId::is_spelt_by(id)) {
        let tasks = tasks_of.get(id).map_or(&[][..], Vec::as_slice);
        let finished_as = former_id.get(id).filter(|former| finished_under(folder, former).is_some());
        let state = state_of(folder, finished_as.unwrap_or(&id), command, tasks, &mut queues).unwrap_or_else(
            |cause| {
                queue_error = Some(cause);
                "unknown"
            },
        );
        let log = tasks
            .last()
            .map(|task| folder.join(format!("logs/{}.log", task.split('@').next().unwrap_or(task))));
        runs.push(map! {
            "id" => id,
            "state" => state,
            "task" => tasks.last().copied(),
            "log" => log.filter(|log| output::exists(log)).map(|log| log.display().to_string()),
            "values" => lines.get(id).map(|run| run.values()).unwrap_or_default(),
        });
    }
    let count =
        |state| runs.iter().filter(|run| run.get("state").and_then(Value::as_text) == Some(state)).count();
    Ok(map! {
        "version" => VERSION,
        "counts" => STATES.into_iter().map(|state| (state.to_owned(), Value::Int(count(state) as i64))).collect::<Map>(),
        "queue_error" => queue_error,
        "runs" => runs.into_iter().map(Value::from).collect::<Vec<_>>(),
    })
}

/// It decides as submit.bash does, which must work on machines without trainconf.
fn state_of(
    folder: &Path,
    id: &str,
    command: &str,
    tasks: &[&str],
    queues: &mut Queues,
) -> Result<&'static str, String> {
    let is_done = || finished_under(folder, id).is_some_and(|digest| digest.is_empty() || digest == command);
    if is_done() {
        return Ok("done");
    }
    let states = tasks.iter().map(|task| queues.state_of(task)).collect::<Result<Vec<_>, _>>()?;
    let states: Vec<_> = states.into_iter().flatten().collect();
    Ok(if states.iter().any(|state| ACTIVE.contains(&state.as_str())) {
        "running"
    } else if !states.is_empty() {
        "waiting"
    } else if is_done() {
        // The task ended while the queue was being asked for.
        "done"
    } else if finished_under(folder, id).is_some() || output::exists(&folder.join(OTHER_RELEASE).join(id)) {
        "changed"
    } else if tasks.is_empty() {
        "unsubmitted"
    } else {
        "failed"
    })
}
