//! Block sizes that a format cannot use.

use super::prelude::*;

rule! {
    /// A recipe under `quantization.subchannel` has sizes that do not go together.
    ///
    /// `hadamard_size` is 0 or a power of two up to `block_size`. A `block_size` of 0 means one scale for each row,
    /// which suits neither `int8` nor a Hadamard rotation. DeepSpeed checks this even while the section is off.
    "subchannel-quantization", DeepSpeedEntry(check)
}

fn check(s: &Settings, entry: &Entry, out: &mut Findings) -> Option<()> {
    if entry.key.id == keys::SUBCHANNEL_MODULES
        && s.is_on(keys::SUBCHANNEL_ENABLED)
        && !s.flag(entry.key.id)?
    {
        out.error(|| {
            s.about(entry.key.id, |key| format!("{key} selects no module, which DeepSpeed refuses"))
                .removable(false)
        });
    }
    let recipe = Some(entry.key).filter(|key| {
        key.kind == ValueType::Section
            && s.schema.key(key.parent).section.switch == Some(keys::SUBCHANNEL_ENABLED)
    })?;
    let id = |name| recipe.child(name).map(|(id, _)| id);
    let (block, rotation, format) =
        (s.int(id("block_size")?)?, s.int(id("hadamard_size")?)?, s.text(id("format")?)?);
    if block == 0 && format != "none" && (format == "int8" || rotation != 0) {
        out.error(|| {
            s.about(recipe.id, |key| {
                format!("{key} has a block_size of 0, which goes with neither int8 nor a hadamard_size")
            })
        });
    } else if block != 0 && rotation != 0 && !((2..=block).contains(&rotation) && rotation.count_ones() == 1)
    {
        out.error(|| {
            s.about(recipe.id, |key| {
                format!("the hadamard_size of {key} must be 0 or a power of two from 2 to {block}")
            })
        });
    }
    Some(())
}
