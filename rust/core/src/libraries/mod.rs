//! What each library does with its settings. All that trainconf knows of a library lives in its folder.

pub mod accelerate;
pub mod advisories;
pub mod argparse;
pub mod conflicts;
pub mod deepspeed;
mod filling;
pub mod integers;
mod json_schema;
pub mod recipes;
pub mod slurm;
pub mod torch;
pub mod torchrun;
pub mod transformers;
pub mod trl;

#[cfg(test)]
mod tests {
    use super::deepspeed::DEEPSPEED;
    use crate::schema::{Library, Version};

    fn assert_names_exist(library: &'static Library, named: &[&str]) {
        let schemas: Vec<_> =
            library.versions().iter().map(|version| library.nearest(*version).schema).collect();
        let known = |path: &str| path.is_empty() || schemas.iter().any(|schema| schema.find(path).is_some());
        let overlay = library.table("keys").into_iter().flatten().map(|(path, _)| path.as_str());
        let meant = library.table("meant").into_iter().flatten().filter_map(|(_, target)| target.as_text());
        let unknown: Vec<_> =
            named.iter().copied().chain(overlay).chain(meant).filter(|p| !known(p)).collect();
        assert_eq!(unknown, Vec::<&str>::new(), "{library:?}");
    }

    #[test]
    fn every_name_in_the_code_and_the_overlays_is_a_key_of_some_release() {
        assert_names_exist(&DEEPSPEED, super::deepspeed::keys::NAMED);
        assert_names_exist(&super::accelerate::ACCELERATE, super::accelerate::keys::NAMED);
        assert_names_exist(&super::transformers::TRANSFORMERS, super::transformers::keys::NAMED);
        for library in [&super::recipes::LLAMAFACTORY, &super::recipes::AXOLOTL] {
            assert_names_exist(library, &[]);
        }
    }

    #[test]
    fn a_lifetime_spans_the_releases_that_read_the_key() {
        assert_eq!(DEEPSPEED.lifetime("amp"), Some((Version(0, 9, 0), Some(Version(0, 19, 8)))));
        assert_eq!(DEEPSPEED.lifetime("torch_autocast"), Some((Version(0, 17, 2), None)));
        assert_eq!(DEEPSPEED.lifetime("no_such_key"), None);
    }
}
