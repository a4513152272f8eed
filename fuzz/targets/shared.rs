//! What the targets share.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use trainconf::check::CheckOptions;
use trainconf::launch::{LaunchOptions, Versions};
use trainconf::libraries::deepspeed::{DEEPSPEED, Host};
use trainconf::read::{Children, Document, Format, Node, Reader, parse};
use trainconf::source::Source;
use trainconf::system::System;
use trainconf::write;

/// Parses the text. Every span must lie on it, and whatever is read must survive being saved.
pub fn read(text: &str, reader: Reader) -> Option<Document> {
    let document =
        parse(text, reader).inspect_err(|error| assert!(text.is_char_boundary(error.offset))).ok()?;
    assert_spans(text, &document.root);
    for (format, reader) in [(Format::Json, Reader::Hjson), (Format::Yaml, Reader::PyYaml)] {
        if let Ok(saved) = write::document(&document.config, format) {
            assert_eq!(parse(&saved, reader).unwrap().config, document.config);
        }
    }
    Some(document)
}

fn assert_spans(text: &str, node: &Node) {
    assert!(text.get(node.span.clone()).is_some());
    match &node.children {
        Children::None => {}
        Children::Items(items) => items.iter().for_each(|item| assert_spans(text, item)),
        Children::Members(members) => members.iter().for_each(|member| {
            assert!(text.get(member.key_span.clone()).is_some());
            assert_spans(text, &member.node);
        }),
    }
}

/// Keeps a generated config from opening the files that it names.
#[derive(Debug)]
struct NoFiles;

impl System for NoFiles {
    fn read(&self, path: &Path) -> trainconf::Result<Arc<Source>> {
        Err(trainconf::Error::io(path, ErrorKind::NotFound.into()))
    }

    fn is_file(&self, _: &Path) -> bool {
        false
    }

    fn is_folder(&self, _: &Path) -> bool {
        false
    }

    fn names_in(&self, _: &Path) -> Vec<String> {
        Vec::new()
    }
}

/// A release, a host and a world size, each chosen by a byte.
pub fn options_from(&[release, host, world_size]: &[u8; 3]) -> CheckOptions {
    let releases = DEEPSPEED.versions();
    let named =
        |choice: u8| DEEPSPEED.release(&releases[usize::from(choice) % releases.len()].to_string()).ok();
    let hosts = [None, Some(Host::DeepSpeed), Some(Host::Transformers), Some(Host::Accelerate)];
    let launch = LaunchOptions {
        deepspeed: named(release),
        host: hosts[usize::from(host) % 4],
        world_size: [None, Some(1), Some(6), Some(i64::MAX)][usize::from(world_size) % 4],
        system: Arc::new(NoFiles),
        ..LaunchOptions::default()
    };
    let oldest = Versions::of_upgrade(&releases[0].to_string().into(), Path::new(""), &NoFiles).ok();
    CheckOptions { upgrade_from: oldest.filter(|_| host >= 192), ..launch.into() }
}

/// Nothing in the text could drive a terminal.
pub fn assert_printable(text: &str) {
    assert!(!text.contains(|c| c != '\n' && trainconf::text::is_unprintable(c)), "{text:?}");
}
