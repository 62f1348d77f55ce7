"""The docstrings' examples, the manual's, the example programs and the stub."""

import ast
import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import onefold

ROOT = Path(__file__).parents[2]
PUBLIC = [name for name in onefold.__all__ if name.islower() and name != "__version__"]
NAMES = {"np": np, "onefold": onefold}


def assert_examples_run(text, name):
    examples = doctest.DocTestParser().get_doctest(text, dict(NAMES), name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted > 0 and failed == 0


@pytest.mark.parametrize("name", [*PUBLIC, "Index", "Summary"])
def test_a_docstring_has_examples_that_run(name):
    assert_examples_run(getattr(onefold, name).__doc__, name)


def test_the_other_examples_run(tmp_path, monkeypatch):
    assert_examples_run(onefold.__doc__, "onefold")
    for name in ("add", "merge", "result", "to_bytes"):
        assert_examples_run(getattr(onefold.Summary, name).__doc__, name)
    monkeypatch.chdir(tmp_path)
    manual = (ROOT / "docs/python.md").read_text()
    assert_examples_run(manual.replace("```", ""), "python.md")
    for page in "groups.md", "matmul.md", "pairs.md", "pair-summaries.md", "pair-sums.md", "scans.md":
        assert_examples_run((ROOT / "docs" / page).read_text().replace("```", ""), page)
    assert [name for name in PUBLIC if f"`{name}" not in manual] == []


def test_the_readmes_example_runs():
    readme = (ROOT / "README.md").read_text()
    assert_examples_run(readme.replace("```", ""), "README.md")
    names = {}
    exec(readme.split("```python")[1].split("```")[0], names)
    assert names["means"].shape == (3,) and names["distances"].shape == (499500,)


def test_links_lead_to_pages_and_their_headings():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("bench/results/*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\(([^)#:\s]*)#?([^):\s]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


@pytest.mark.parametrize(
    ("program", "printed"),
    [
        ("radial_distribution", "first peak at r = 1.0"),
        ("variogram", "sill 1."),
        ("lennard_jones", " 0 coordinates differ\nwrote"),
        ("density_estimate", "integrates to 1.0000"),
        ("trajectory_rdf", "all pairs: g is highest from r = 1."),
    ],
)
def test_an_example_draws_its_plot(tmp_path, program, printed):
    pytest.importorskip("MDAnalysis" if program == "trajectory_rdf" else "matplotlib")
    command = [sys.executable, ROOT / f"examples/{program}.py", tmp_path / "plot.png"]
    assert printed in subprocess.check_output(command, text=True, env={**os.environ, "MPLBACKEND": "agg"})
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_the_stub_names_what_the_extension_has():
    def declared(body):
        return {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}

    def public(names):
        return {name for name in names if not name.startswith("_")}

    stub = declared(ast.parse(Path(onefold.__file__).with_name("_core.pyi").read_text()).body)
    assert public(stub) == public(vars(onefold._core)) - {"version", "max_threads"}
    for name, node in stub.items():
        if isinstance(node, ast.ClassDef):
            assert public(declared(node.body)) == public(vars(getattr(onefold._core, name)))


def test_the_examples_of_neighbours_run():
    pytest.importorskip("sklearn")
    assert_examples_run((ROOT / "docs/neighbours.md").read_text().replace("```", ""), "neighbours.md")


def test_the_examples_of_chunks_run(tmp_path, monkeypatch):
    pytest.importorskip("dask")
    monkeypatch.chdir(tmp_path)
    assert_examples_run((ROOT / "docs/chunks.md").read_text().replace("```", ""), "chunks.md")
