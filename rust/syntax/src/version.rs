//! Version numbers of Python packages.

use std::fmt;

/// The first three numbers of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32, pub u32, pub u32);

/// A version as somebody wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrittenVersion {
    pub numbers: Version,
    /// All three numbers are written, so `0.19` is not taken for `0.19.0`.
    pub has_patch: bool,
    /// It is that very release, perhaps rebuilt (`+cu121`, `.post1`), and not a preview such as `.dev0` or `rc1`.
    pub is_final: bool,
}

impl WrittenVersion {
    /// Reads a version as pip does.
    pub fn parse(text: &str) -> Option<Self> {
        let version: pep440_rs::Version = text.parse().ok()?;
        let parts = version.release();
        let number = |at: usize| u32::try_from(parts.get(at).copied().unwrap_or(0)).ok();
        Some(Self {
            numbers: Version(number(0)?, number(1)?, number(2)?),
            has_patch: parts.len() >= 3,
            is_final: !version.any_prerelease()
                && version.epoch() == 0
                && parts.iter().skip(3).all(|part| *part == 0),
        })
    }
}

impl Version {
    /// The numbers of a version, whatever follows them.
    pub fn parse(text: &str) -> Option<Self> {
        WrittenVersion::parse(text).map(|written| written.numbers)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_release_itself_is_final() {
        let is_final = |text| WrittenVersion::parse(text).map(|written| written.is_final);
        for text in ["0.19.3", "v0.19.3", " 0.19.3\n", "0.19.3+abc1234", "0.19.3.post1", "0.19.3.0"] {
            assert_eq!((Version::parse(text), is_final(text)), (Some(Version(0, 19, 3)), Some(true)));
        }
        for text in ["0.19.3.dev0", "0.19.3rc1", "0.19.3.7", "1!0.19.3"] {
            assert_eq!(is_final(text), Some(false), "{text}");
        }
        for text in ["0.19.3.7banana", "", "latest", "0.19.x", "0.19.99999999999"] {
            assert_eq!(is_final(text), None, "{text}");
        }
    }
}
