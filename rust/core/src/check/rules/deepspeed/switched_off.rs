//! Tells from its value alone whether a feature that the release no longer has was switched off.

use crate::value::Value;

/// Whether a value switches its feature off: it is false or not positive, or every `enabled` in it is off.
pub fn is_disabled(value: &Value) -> bool {
    fn has_switch_on(value: &Value) -> bool {
        value
            .as_map()
            .into_iter()
            .flatten()
            .any(|(name, inner)| name == "enabled" && inner.is_truthy() || has_switch_on(inner))
    }
    fn has_switch(value: &Value) -> bool {
        value.as_map().into_iter().flatten().any(|(name, inner)| name == "enabled" || has_switch(inner))
    }
    !value.is_truthy()
        || value.as_number().is_some_and(|number| number < 0.0)
        || has_switch(value) && !has_switch_on(value)
}
