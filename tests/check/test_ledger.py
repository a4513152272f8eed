"""Every place at which DeepSpeed stops a run is accounted for, and each example gets its finding."""

import copy
import random

import ledger
import oracle
import oracle_examples
import pytest
import refusal_sites
import releases

from support import ROOT

LEDGER = ledger.load()
EXAMPLES = [(path, entry) for path, entry in ledger.entries(LEDGER) if ledger.kind(entry) in ledger.COVERED]


@pytest.fixture(scope="module")
def sites():
    return ledger.find_sites(LEDGER)


def test_the_newest_release_is_in_the_ledger():
    assert releases.known()[-1] in LEDGER["releases"]


def test_each_site_has_one_entry_and_each_entry_its_sites(sites):
    listed = [(path, name) for path, entry in ledger.entries(LEDGER) for name in entry["sites"]]
    found = [(path, name) for path, present in sites.items() for name in present]
    assert sorted(listed) == sorted(found), "run scripts/ledger.py update"


def test_no_entry_is_open_and_each_example_says_what_it_rests_on():
    assert [entry for _, entry in ledger.entries(LEDGER) if ledger.kind(entry) == "open"] == []
    assert [entry for _, entry in EXAMPLES if entry.get("proof") not in ("ran", "read")] == []


def test_each_example_gets_its_finding(sites):
    missed = []
    for path, entry in EXAMPLES:
        report = oracle_examples.report(
            oracle_examples.case(entry["example"]), ledger.release_of(path, entry, sites)
        )
        severity = ledger.kind(entry)
        if not any(
            (finding.severity, finding.rule) == (severity, entry[severity]) for finding in report.findings
        ):
            missed.append(entry)
    assert missed == []


@pytest.mark.parametrize("name", oracle_examples.SHORTHANDS)
def test_the_config_that_examples_start_from_is_sound(name):
    release = "0.18.9" if name in ("ELASTIC", "CURRICULUM") else releases.known()[-1]
    report = oracle_examples.report(oracle_examples.case(name), release)
    # A defect of the release is no fault of the config.
    grave = [one for one in report.findings if one.severity != "note" and one.rule != "release-defect"]
    assert [finding.message for finding in grave] == []


def test_deepspeed_stops_where_a_sample_of_the_examples_say(sites):
    newest = releases.known()[-1]
    ran = [
        pair for pair in EXAMPLES if pair[1]["proof"] == "ran" and ledger.release_of(*pair, sites) == newest
    ]
    sample = random.Random(0).sample(ran, 20)
    verdicts = oracle.ask(newest, [oracle_examples.case(entry["example"]) for _, entry in sample])
    for (path, entry), verdict in zip(sample, verdicts, strict=True):
        assert ledger.stops_at(verdict, path, entry, sites), (entry, verdict["error"])


def test_the_docs_give_the_current_totals():
    page = (ROOT / "docs/ledger.md").read_text()
    for name, count in ledger.totals(LEDGER).items():
        assert f"| `{name}` | {count} |" in page


SOURCE = """
class Engine:
    def start(self, config):
        if config.stage == 3:
            assert config.offload, "it needs offload"
        for size in config.sizes:
            if size < 1:
                raise ValueError("too small")
"""


def ids(source, path="engine.py"):
    return [site.id for site in refusal_sites.sites(path, source)]


def test_an_id_survives_moved_lines_and_a_reworded_message():
    assert len(set(ids(SOURCE))) == 2
    assert ids("import os\n\n# moved\n" + SOURCE.replace("too small", "too little")) == ids(SOURCE)
    kernel = 'void step() { TORCH_CHECK(p.is_cuda(), "not here"); }'
    assert ids("\n\n" + kernel.replace("not here", "elsewhere"), "a.cpp") == ids(kernel, "a.cpp") != []


def test_a_changed_condition_opens_its_entry_and_leaves_the_others():
    first, second = ids(SOURCE)
    before = {
        "files": {"engine.py": [{"model": "why", "sites": [first, second]}], "gone.py": [{"sites": ["x"]}]}
    }
    changed = refusal_sites.sites("engine.py", SOURCE.replace("stage == 3", "stage >= 2"))
    after = copy.deepcopy(before)
    ledger.update(after, {"engine.py": {site.id: ("1.0.0", site) for site in changed}})
    assert after["files"] == {"engine.py": [{"model": "why", "sites": [second]}, {"sites": [changed[0].id]}]}
    assert ledger.totals(after)["open"] == 1
