"""The README and the notebooks' files. Building the manual runs its pages and notebooks."""

import json
import re
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import drinference

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", README, flags=re.DOTALL))


def test_the_readme_shows_what_its_example_prints(capsys):
    matplotlib.use("agg")
    exec(blocks("python"), {})
    pyplot.close("all")
    printed, shown = (
        [float(number) for number in re.search(r"(?m)^e401k +(\S+) +(\S+)", text).groups()]
        for text in (capsys.readouterr().out, blocks("text"))
    )
    # The last digits depend on the versions of the dependencies.
    assert printed == pytest.approx(shown, rel=0.01), "Run python docs/readme.py"


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    targets = {ROOT / target for target in re.findall(r"\]\(([^):#]+)[#)]", README)}
    assert [target for target in targets if not target.exists()] == []
    unlisted = {page.stem for page in set(ROOT.glob("docs/*.md")) - targets}
    assert unlisted == {"index", "changelog"}


def test_the_changelog_has_this_version():
    assert f"\n## {drinference.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")


def test_the_notebooks_have_exercises_and_no_outputs():
    paths = list(ROOT.glob("docs/notebooks/*.ipynb"))
    assert paths
    for path in paths:
        cells = json.loads(path.read_bytes())["cells"]
        assert any("## Exercises" in "".join(cell["source"]) for cell in cells), path
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells), path
