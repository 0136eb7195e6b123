"""Files of every format version must always open whole. They are never edited or written again.

After a new version, add formats/study-N by hand, or run formats/make.py for a database and export.
"""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from formats.make import revisions
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import wuglab
from wuglab.api.jobs import models_for
from wuglab.design.format import VERSION
from wuglab.design.toml_text import toml_text
from wuglab.errors import InputError

KEPT = Path(__file__).parent / "formats"
VERSIONS, REVISIONS = range(1, VERSION + 1), revisions()
PILES = dict(zip("abcdef", ["dax"] * 3 + ["wug"] * 3, strict=True))
ITEMS = {1: "red", 4: "blue", 6: "red", 9: "blue"}
FIRST_EIGHT = {"up": [1, 9, 1, 4, 6, 9, 4, 6], "down": [1, 9, 1, 4, 6, 9, 6, 4]}


def test_every_version_has_its_files():
    wanted = {f"study-{number}" for number in VERSIONS}
    wanted |= {name for r in REVISIONS for name in (f"database-{r}.sqlite", f"export-{r}")}
    wanted |= {"comparison-1", "comparison-2"}
    assert {path.name for path in KEPT.glob("*-*")} == wanted


@pytest.mark.parametrize(
    ("folder", "teaches_itself", "noise"),
    [("comparison-1", True, False), ("comparison-2", False, True)],
)
def test_a_comparison_keeps_the_meaning_that_it_was_written_with(folder, teaches_itself, noise):
    written = pd.read_csv(KEPT / folder / "parameters.csv")
    study = wuglab.load_study("test-item-order")
    gcm, mpm = models_for(study, ["gcm", "mpm"], KEPT / folder)
    for each in (gcm, mpm):
        own = written[written["model"] == each.label].set_index("parameter")
        if "determinism" in own.index:
            own = own.assign(low=own["estimate"], high=own["estimate"])
        own = own[["low", "high"]]
        ranges = each.ranges().set_index("parameter")[["low", "high"]]
        pd.testing.assert_frame_equal(ranges, own, check_like=True, check_dtype=False, atol=1e-6)
        assert each.coordinates.model.learns_from_unlabeled == teaches_itself
        assert each.asked.learns_from_unlabeled == teaches_itself
    assert (gcm.coordinates.model.noise > 0) == noise


def check_study(file):
    study = wuglab.load_study(file)
    assert study.targets == {"up": 3, "down": 3}
    assert [plan.length for plan in study.plans_with_practice["up"]] == [4, 2, 12, 2, 2]
    assert study.procedures["down"].quiz[0].answer == "No"
    items = study.stimuli["up"].listed(study.space, study.folder)
    assert items.tolist() == [[1, 0], [4, 1], [6, 0], [9, 1]]
    pictures = study.stimuli["up"].draw(items, study.space, study.folder)
    for picture, (width, colour) in zip(pictures, ITEMS.items(), strict=True):
        assert picture.crop(picture.getbbox()) == Image.new("RGBA", (width, 2), colour)


def check_export(folder):
    trials = wuglab.predict(folder, "exemplar")
    assert trials["simulated"].all()
    assert trials.groupby("condition", observed=True).size().to_dict() == {"up": 20, "down": 20}
    for _, own in trials.groupby("participant", observed=True):
        assert own["x"].tolist()[:8] == FIRST_EIGHT[own["condition"].iloc[0]]
        assert own["colour"].tolist() == own["x"].map(ITEMS).tolist()
        named = ["wug" if x > 5 else "dax" for x in own["x"]]
        assert own["response"].tolist()[2:] == named[2:]
        assert own["label"].dropna().tolist() == named[:6]
    sorts = pd.read_csv(folder / "version-1" / "data" / "table-sorts_data.csv")
    assert sorts[["item", "pile"]].to_numpy().tolist() == [*map(list, PILES.items())] * 2
    assert "Read 1 sorts" in repr(wuglab.check(folder / "version-1"))  # a pair counts once
    check_study(folder / "study.toml")


@pytest.mark.parametrize("version", VERSIONS)
def test_study_files_open(version):
    check_study(KEPT / f"study-{version}" / "trials.toml")
    sorts = wuglab.simulate(KEPT / f"study-{version}" / "board.toml", "nearest", 2)
    assert sorts[["item", "pile"]].to_numpy().tolist() == [*map(list, PILES.items())] * 2


@pytest.mark.parametrize("revision", REVISIONS)
def test_exports_open(revision):
    check_export(KEPT / f"export-{revision}")


@pytest.mark.parametrize("revision", REVISIONS)
def test_databases_open_whole_and_carry_on(revision, tmp_path):
    db, then = (
        shutil.copy(KEPT / f"database-{revision}.sqlite", tmp_path),
        KEPT / f"export-{revision}",
    )
    now = wuglab.export(db, tmp_path / "now", include_bots=True).folder
    check_export(now)
    for file in then.rglob("table-*.csv"):
        old, new = pd.read_csv(file), pd.read_csv(now / file.relative_to(then))
        pd.testing.assert_frame_equal(new[old.columns], old)

    # The same study must not pass for a changed one, whose counts would start again.
    version = tomllib.loads((then / "study.toml").read_text())["version"]
    with wuglab.serve(KEPT / f"study-{version}" / "trials.toml", db, 0, wait=False) as server:
        assert wuglab.bots(server.url, 1, "exemplar").succeeded
    counts = wuglab.export(db, tmp_path / "later", include_bots=True).counts
    assert counts.groupby("version")["runs"].sum().to_dict() == {1: 2, 2: 6}


def test_an_export_says_what_is_not_read_and_is_not_overwritten(tmp_path):
    folder = shutil.copytree(KEPT / "export-1", tmp_path / "export")
    reading = " ".join(wuglab.predict(folder, "exemplar").attrs["reading"])
    assert "Not read in" in reading
    assert all(name in reading for name in ("version-1", "table-trials_set-unused_data.csv"))
    with pytest.raises(InputError, match="would replace the data"):
        wuglab.predict(folder, "exemplar", out=folder / "data" / "table-trials_data.csv")


TEXT = st.text(' []",\n\\a\u2028', max_size=30)
VALUES = st.recursive(
    TEXT | st.integers() | st.floats(allow_nan=False),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(TEXT, inner, max_size=3),
)


@given(st.dictionaries(TEXT, VALUES, max_size=4))
def test_written_keys_read_back(keys):
    assert tomllib.loads(toml_text(keys)) == keys


def test_a_written_study_has_short_arrays_on_one_line_and_long_ones_filled():
    keys = {"range": [0, 1], "values": [[n, n] for n in range(10, 40)]}
    lines = toml_text(keys).splitlines()
    assert (lines[0], len(lines)) == ("range = [0, 1]", 7)
