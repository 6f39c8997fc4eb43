import re
import runpy
import sys
from difflib import SequenceMatcher
from pathlib import Path

import pytest

import bayesridge as br
from examples import simulated
from tests.manual import outputs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.filterwarnings("ignore:The data reject")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_prints_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulated.pollution().to_csv("pollution.csv", index=False)
    for block, printed in outputs(page.read_text(encoding="utf-8")):
        if block["shown"] is not None:
            # The last digits of a Monte Carlo result, and so a verdict, may differ by machine.
            words = (re.findall(r"[^\W\d]+|\n", text) for text in (block["shown"], printed))
            assert printed, block["code"]
            assert SequenceMatcher(None, *words, autojunk=False).ratio() > 0.8, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!http)([^)#]+)", text)
    assert not [link for link in links if not (page.parent / link).exists()]


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    classes = br.Comparison, br.PenaltyPath, br.Coverage, br.Fit
    names = [*br.__all__, *(name for cls in classes for name in dir(cls) if name[0] != "_")]
    assert not [name for name in names if not re.search(rf"\b{name}\b", text)]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ({"sep": ";", "encoding": "utf-8-sig", "lineterminator": "\r\n"}, None),
        ({"sep": "\t", "index": True}, None),
        ({"sep": ";", "decimal": ","}, "holds text.*decimal=','"),
        ({"encoding": "utf-16"}, "not UTF-8"),
        ({"header": False}, "no column 'Mortality'"),
    ],
)
def test_the_pollution_example_on_files_saved_other_ways(
    tmp_path, monkeypatch, capsys, saved, message
):
    simulated.pollution().to_csv(tmp_path / "saved.csv", **{"index": False} | saved)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["pollution.py", "saved.csv"])
    monkeypatch.setattr("saving.save", lambda ax, name: None)
    if message:
        with pytest.raises(SystemExit, match=message):
            runpy.run_path(ROOT / "examples" / "pollution.py")
    else:
        runpy.run_path(ROOT / "examples" / "pollution.py")
        assert re.search(r"\n6.0 +-3.6 +4.5 +17.3", capsys.readouterr().out)
