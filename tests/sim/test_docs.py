"""Runs the examples of the manual's pages on studies."""

import re
from pathlib import Path

import pytest
import yaml

from sim.config import schema

DOCS = Path(__file__).parents[2] / "docs"


def examples(lab, page):
    """Write the blocks that begin with a file's name, and yield the other examples."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if named := re.match(r"# (\S+)\n", block):
            lab.write(named[1], block)
        elif language == "sh":
            for line in block.replace("\\\n", "").splitlines():
                yield language, line.removeprefix("huberlab ")
        else:
            yield language, block


@pytest.mark.parametrize(
    ("page", "statuses"), [("your-own.md", [0, 0, 0]), ("long-runs.md", [1, 1, 0, 0])]
)
def test_a_walk_through_runs_as_written(lab, shared_workers, page, statuses):
    found = []
    for language, example in examples(lab, page):
        if language == "sh":
            found.append(lab.main(example))
        else:
            exec(example, {"__name__": "__main__"})
            assert "ridge" in lab.capsys.readouterr().out
    assert found == statuses


@pytest.mark.parametrize(
    "page", ["paper.md", "sweeps.md", "config.md", "clusters.md", "studies.md"]
)
def test_a_replicate_of_each_command_succeeds(lab, page):
    commands = [example for language, example in examples(lab, page) if language == "sh"]
    assert commands
    for command in commands:
        assert lab.main(f"{command} --cfg job") == 0, lab.err
        lab.write("printed.yaml", yaml.safe_dump(next(yaml.safe_load_all(lab.out))))
        lab.fits("replicates=1 scheduler=null", "printed.yaml")
        assert [line for line in lab.err.splitlines() if "edge of its grid" not in line] == []


def test_the_reference_has_every_key_with_its_default():
    text = (DOCS / "config.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `(\w+)` \|(.*?)\|", text, re.M))
    for key, field in (schema.FACTORS | schema.SETTINGS).items():
        shown = listed[key].strip()
        assert shown == {None: "null"}.get(field.default, str(field.default).lower()), key


@pytest.mark.parametrize("page", ["../README.md", "estimators.md"])
def test_the_first_examples_run(lab, shared_workers, page):
    found = list(examples(lab, page))
    assert found
    for language, example in found:
        if language == "sh":
            assert lab.main(f"{example} replicates=2") == 0, lab.err
        elif language == "python":
            exec(example, {})  # each ends in an assertion


@pytest.mark.parametrize(
    "page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8"))
    for file, anchor in links:
        target = page.parent / file if file else page
        assert target.is_file(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
