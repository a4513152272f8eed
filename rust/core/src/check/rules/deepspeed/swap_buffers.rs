//! Buffers for NVMe that cannot hold what passes through them.

use super::prelude::*;

/// Only a tensor of a megabyte or more is swapped. In fp32, that is this many elements.
const SMALLEST_SWAPPED: i64 = 1 << 18;
/// Direct I/O moves multiples of this many bytes, in each thread.
const SECTOR: i64 = 512;

rule! {
    /// The buffers for NVMe are too few or too small.
    ///
    /// A step of an optimizer on NVMe holds a buffer for the weights, one for the gradients and one for each state:
    /// four for Adam. `pipeline_read` and `pipeline_write` each hold as many again once the weights of a rank fill more
    /// than one sub-group, which is a warning. Parameters on NVMe need a buffer for each tensor that a layer reads.
    ///
    /// The fast checkpoint writer fails at the first save unless `io_buffer_size` is a multiple of 512 bytes for each
    /// I/O thread and each half of a double buffer.
    "swap-buffers", DeepSpeed(check)
}

fn check(s: &Settings, out: &mut Findings) -> Option<()> {
    if s.has(keys::WRITER_BUFFER_SIZE) {
        check_writer(s, out);
    }
    if s.swaps(keys::PARAM_DEVICE) {
        check_parameters(s, out);
    }
    if s.swaps(keys::OPTIMIZER_DEVICE) {
        check_optimizer(s, out);
    }
    Some(())
}

fn check_optimizer(s: &Settings, out: &mut Findings) -> Option<()> {
    let id = keys::OPTIMIZER_BUFFER_COUNT;
    let count = s.int(id)?;
    let states = s.optimizer().and_then(|optimizer| match optimizer.class?.name {
        "DeepSpeedCPUAdam" | "DeepSpeedCPULion" | "Adam" | "AdamW" => Some(2),
        "DeepSpeedCPUAdagrad" => Some(1),
        _ => None,
    });
    // Most optimizers that a script brings have two states, but any optimizer needs the other two buffers.
    let (least, usual) = (2 + states.unwrap_or(0), 2 + states.unwrap_or(2));
    let sets = 1 + i64::from(s.is_on(keys::PIPELINE_READ)) + i64::from(s.is_on(keys::PIPELINE_WRITE));
    if count < usual {
        out.add(Severity::error_if(count < least), || {
            let optimizer = if states.is_some() { "this optimizer" } else { "Adam" };
            s.about(id, |key| {
                format!("{key} is {count}, but a step of {optimizer} on NVMe needs {usual} buffers")
            })
            .choose(usual * sets)
        });
    } else if count < usual * sets {
        out.warning(|| {
            s.about(id, |key| {
                format!(
                    "{key} is {count}, but pipelined swapping needs {} buffers, \
                     unless a rank's weights fit one sub-group",
                    usual * sets
                )
            })
            .choose(usual * sets)
        });
    }
    Some(())
}

fn check_parameters(s: &Settings, out: &mut Findings) {
    if let Some(count @ ..2) = s.int(keys::PARAM_BUFFER_COUNT) {
        out.add(Severity::error_if(count == 0), || {
            s.about(keys::PARAM_BUFFER_COUNT, |key| {
                format!("{key} is {count}, but each tensor that is read from NVMe at one time needs a buffer")
            })
            .removable(false)
        });
    }
    if s.int(keys::PARAM_BUFFER_SIZE).is_some_and(|size| size < SMALLEST_SWAPPED) {
        out.error(|| {
            s.about(keys::PARAM_BUFFER_SIZE, |key| {
                format!(
                    "{key} holds no tensor that is swapped; a buffer must hold a \
                     rank's share of the largest one"
                )
            })
            .removable(false)
        });
    }
}

fn check_writer(s: &Settings, out: &mut Findings) -> Option<()> {
    let halves = 1 + i64::from(s.flag(keys::WRITER_DOUBLE_BUFFER)?);
    let unit = s.int(keys::AIO_THREADS)?.checked_mul(SECTOR * halves)?;
    if s.text(keys::WRITER_TYPE)? == "FAST" && s.int(keys::WRITER_BUFFER_SIZE)?.checked_rem(unit)? != 0 {
        out.warning(|| {
            s.about(keys::WRITER_BUFFER_SIZE, |key| {
                format!("saving fails unless {key} is a multiple of {unit}")
            })
            .removable(false)
        });
    }
    Some(())
}
