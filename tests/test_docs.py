"""The manual's examples are run, and its reference is complete."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import typer.main
from samples import responses_from

import wuglab
from wuglab.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = {
    path.stem: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}
EXAMPLES = ROOT / "docs" / "examples"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.fixture
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    responses_from(wuglab.Prototype(prior_count=2, lapse=0.1), 6).to_csv("trials.csv", index=False)
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)


@pytest.mark.usefixtures("_in_folder")
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_python_examples(page):
    for code in blocks(page, "python"):
        names = {}
        exec(code, names)
        assert names["wuglab"] is wuglab


@pytest.mark.usefixtures("_in_folder")
def test_the_how_to_for_a_study(command):
    (text,) = blocks("own-study", "toml")
    assert text == (EXAMPLES / "three-patches.toml").read_text()
    assert len(text.splitlines()) < 40
    for line in "".join(blocks("own-study", "sh")).splitlines():
        code, output, _ = command(*shlex.split(line)[1:])
        assert code == 0
        assert "Not run" not in output
    table = pd.read_csv("simulated.csv")
    assert (table["response"].nunique(), table["participant"].nunique()) == (3, 48)
    assert all(Path(name, "report.html").exists() for name in ("preview", "analysis", "fits"))
    contrasts = pd.read_csv("analysis/learning-contrasts.csv").set_index("measure")
    assert contrasts.loc["midway", ["first", "second"]].tolist() == ["uniform", "clustered"]
    assert contrasts["estimate"]["midway"] < 0


@pytest.mark.usefixtures("_in_folder")
def test_the_how_to_for_a_board(command):
    assert blocks("boards", "toml") == [(EXAMPLES / "two-chains.toml").read_text()]
    results = [command(*shlex.split(line)[1:]) for line in blocks("boards", "sh")[0].splitlines()]
    assert [code for code, *_ in results] == [0] * 4
    assert "harmonic predicts held-out simulated participants best" in results[-1][1]


def test_the_examples_shown_are_those_tested():
    assert blocks("planning", "toml")[-1] == (EXAMPLES / "adaptive.toml").read_text()
    assert blocks("running", "toml") == [(EXAMPLES / "with-people.toml").read_text()]
    assert blocks("own-model", "python") == [(EXAMPLES / "drifting.py").read_text()]


def test_every_command_option_and_parameter_is_documented():
    text, commands = "".join(PAGES.values()), typer.main.get_command(app).commands
    wanted = {f"wuglab {name}" for name in commands}
    wanted |= {
        o
        for c in commands.values()
        for p in c.params
        for o in p.secondary_opts or p.opts
        if "--" in o
    }
    wanted |= {f"`{name}" for name in wuglab.models()[["model", "parameter"]].to_numpy().ravel()}
    assert {each for each in wanted if each not in text} == set()


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (ROOT / ("" if page == "README" else "docs") / target).exists(), (page, target)
