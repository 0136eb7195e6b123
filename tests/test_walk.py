"""The tutorial's own blocks, from a study of image files to a comparison of models."""

import json
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from PIL import Image
from serving import EXAMPLES, Person, Process
from test_browser import Trials

import wuglab

TUTORIAL = (EXAMPLES.parent / "tutorial.md").read_text("utf-8")
CENTRES = pd.DataFrame({"dax": [50, 15], "wug": [92, 15], "fep": [70, 36]}, ["body", "legs"]).T
# One process gives the same result as several, and precision is tested elsewhere.
CHEAPER = {
    "optimize": ["--workers", 1],
    "power": ["--workers", 1, "--repeats", 2],
    "compare": ["--workers", 1, "--folds", 2, "--no-intervals"],
}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def category(body, legs):
    return (((CENTRES - [body, legs]) / [60, 30]) ** 2).sum(axis=1).idxmin()


def pixels(file):
    return np.array(Image.open(file).convert("RGBA"))


def beetles():
    """From a picture's bytes to its body and legs, which are in its file's name."""
    return {pixels(f).tobytes(): [*map(int, f.stem.split("-"))] for f in Path("beetles").iterdir()}


def take_part(chromium, url):
    """Gives every right answer. Returns the beetles in the order seen."""
    trials, known = Trials(person := Person(chromium, url)), beetles()
    person.read("Welcome", "I agree")
    for text, count in (("Say which group", 24), ("will not be told", 12)):
        person.read(text)
        for _ in range(count):
            trials.answer(lambda picture: category(*known[picture.tobytes()]))
    assert person.exit() == "complete"
    person.close(url)
    return [known[picture.tobytes()] for picture, _ in trials.done]


@pytest.fixture
def _with_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert blocks("sh")[0].startswith("python draw.py\n")
    runpy.run_path(str(EXAMPLES / "tutorial" / "draw.py"))


def write_study(name):
    (text,) = blocks("toml")
    assert text == (EXAMPLES / "tutorial" / "beetles.toml").read_text()
    Path(name).write_text(re.sub(r"_ms = \d+", "_ms = 10", text))


@pytest.mark.usefixtures("_with_pictures")
def test_the_loop_from_a_terminal(command, chromium, tmp_path):
    lines = iter("".join(blocks("sh")).splitlines()[1:])

    def following(name):
        _, found, *arguments = shlex.split(next(lines))
        assert found == name
        return arguments

    def run(name, url=""):
        arguments = [each.replace("http://127.0.0.1:8000", url) for each in following(name)]
        code, output, errors = command(name, *arguments, *CHEAPER.get(name, []))
        assert code == 0, errors
        return output

    run("new")
    assert wuglab.load_study("beetles.toml").title == wuglab.load_study("five-four").title
    write_study("beetles.toml")

    run("preview")
    accuracy = pd.read_csv("preview/predictions.csv").query("phase == 'train'")
    accuracy = accuracy.pivot_table("accuracy", "model", "condition")
    assert (accuracy["all-labels"] > accuracy["few-labels"]).to_dict() == dict.fromkeys(
        ["gcm", "sustain"], True
    )

    run("simulate")
    simulated = pd.read_csv("simulated.csv")
    assert simulated.groupby("condition")["label"].count().tolist() == [10 * 24, 10 * 6]
    assert simulated["truth"].tolist() == [*map(category, simulated["body"], simulated["legs"])]

    run("optimize")
    chosen = wuglab.load_study("better.toml").keys["conditions"]["all-labels"]["phases"]["test"]
    chosen = {tuple(item) for item in chosen["items"][0]["values"]}
    assert len(chosen) == 12
    assert all(Path(f"beetles/{body:g}-{legs:g}.png").exists() for body, legs in chosen)
    assert pd.read_csv("better-report/gain.csv")["change"][0] > 0

    run("power")
    power = pd.read_csv("power/power.csv")
    assert power.groupby("participants")["studies"].sum().to_dict() == {5: 2, 10: 2}
    assert power["not_run"].sum() == 0

    study, option, db = following("serve")
    assert option == "--db"
    with Process(study, db, tmp_path) as server:
        seen = take_part(chromium, server.url)
        assert "12 complete" in run("bots", server.url)

    run("export")
    trials = pd.read_csv("data/data/table-trials_data.csv")
    mine = trials[~trials["simulated"]]
    assert mine[["body", "legs"]].to_numpy().tolist() == seen
    assert mine["response"].tolist() == mine["truth"].tolist() == [category(*b) for b in seen]
    assert {*map(tuple, seen[24:])} == chosen
    assert trials.groupby("participant").size().tolist() == [36] * 13

    output = run("analyze")
    assert "from 13 participants. 12 of them are simulated" in output
    assert re.search(r"midway +all-labels +few-labels +-?\d", output)
    right = (trials["response"] == trials["truth"]).groupby([trials["condition"], trials["phase"]])
    for (condition, phase), share in right.mean().items():
        assert re.search(rf"{condition} +{phase} .* {share:.3g}\n", output)

    assert "gcm predicts held-out" in run("compare")
    fitted = pd.read_csv("fits/parameters.csv").set_index(["model", "parameter"])["estimate"]
    assert 0.12 < fitted["gcm", "sensitivity"] < 0.8
    assert list(lines) == []

    # The export stands alone: its study opens elsewhere, with the same pictures.
    moved = Path(shutil.move("data", tmp_path / "elsewhere" / "data"))
    listing = pd.read_csv(moved / wuglab.load_study(moved / "study.toml").keys["stimulus"]["table"])
    copies = {pixels(moved / file).tobytes(): features for file, *features in listing.to_numpy()}
    assert copies == beetles()


@pytest.mark.usefixtures("_with_pictures")
def test_the_loop_from_a_notebook(tmp_path, monkeypatch):
    write_study("better.toml")
    kernel = tmp_path / "kernels" / "this-python"
    kernel.mkdir(parents=True)
    start = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(json.dumps({"argv": start, "display_name": ""}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    sources = [*blocks("python"), "wuglab.simulate('better.toml', 'gmc')"]
    book = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)])
    book.cells[-1].metadata.tags = ["raises-exception"]
    NotebookClient(book, kernel_name=kernel.name, timeout=600).execute()

    _, analysis, comparison, _, mistake = (cell.outputs[-1] for cell in book.cells)
    assert "Warning" not in json.dumps([cell.outputs for cell in book.cells])
    assert '<div class="caution">Simulated data.' in analysis.data["text/html"]
    assert "<img" in analysis.data["text/html"]
    assert "Latest predicts held-out simulated participants best" in comparison.data["text/html"]
    fitted = pd.read_csv("notebook-fits/parameters.csv").set_index(["model", "parameter"])
    assert fitted["estimate"]["Latest", "sharpness"] == pytest.approx(5, rel=0.4)
    (message,) = mistake.traceback
    assert "Did you mean 'gcm'?" in message
