import tomllib

import jsonschema
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import wuglab
from wuglab import InputError, Study
from wuglab.catalog.built_in import NAMES

GOOD = """version = 1
categories = ["A", "B"]

[features]
x = [0, 10]

[stimulus]
kind = "gabor"

[phases.train]
feedback = true
items = { values = [2, 8], category = ["A", "B"] }

[phases.test]
order = "ascending"
items = [
  { grid = true, count = 5 },
  { count = 9, mixture = [{ mean = 5, sd = 1 }] },
]

[conditions.up]

[conditions.down.phases.test]
order = "descending"

[[analyses]]
kind = "agreement"
models = ["exemplar"]
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "s.toml").write_text(text, "utf-8")
        return wuglab.load_study(tmp_path / "s.toml")

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1\n", "", "add the line version = 2"),
        ("version = 1", "version = 3", "line 1, version: .*Upgrade"),
        ("[features]", "[features", "not valid TOML.*line 4"),
        ("categories =", "catagories =", "line 2, catagories: .*Did you mean 'categories'"),
        ('categories = ["A", "B"]', "", "the key 'categories' is missing"),
        (
            'categories = ["A", "B"]',
            'categories = ["A", "a"]',
            "line 2, categories: .*another name",
        ),
        ('categories = ["A", "B"]', 'categories = ["A", "NA"]', "line 2, .*would read as empty"),
        ("x = [0, 10]", "x = [10, 0]", "line 5, features.x: .*lower one first"),
        ("x = [0, 10]", "label = [0, 10]", "line 5, .*would clash"),
        (
            "x = [0, 10]",
            "x = { level = [1, 2] }",
            "line 5, features.x.level: .*Did you mean 'levels'",
        ),
        ('"gabor"', '"gabour"', "line 8, stimulus.kind: .*Did you mean 'gabor'"),
        (
            '"gabor"',
            '"gabor"\nfrequncy = 9',
            "line 9, stimulus.frequncy: .*Did you mean 'frequency'",
        ),
        (
            "feedback = true",
            "feedbak = true",
            "line 11, phases.train.feedbak: .*Did you mean 'feedback'",
        ),
        ("feedback = true", 'feedback = "yes"', "line 11, .*Expected: true or false or a number"),
        ("feedback = true", "feedback = 50", "line 11, .*less than or equal to 1"),
        ("feedback = true", "repeats = 0.4", "line 11, .*no effect in a classify phase"),
        ("feedback = true", "criterion = { accuracy = 0.9 }", "line 11, .*set blocks"),
        ("feedback = true", "feedback = 0.1", "line 11, .*rounds to none"),
        ("[2, 8]", "[2, 8], feedback = false", "line 11, .*would overrule it"),
        ("sd = 1 }", "sd = 1, weight = 0.75 }, { mean = 2, sd = 1 }", "a weight, or none"),
        ('"ascending"', '"converging"\ntowards = 50', "line 16, .*outside the space"),
        ("[stimulus]", "[truth]\ncentres = { A = 20, B = 80 }\n[stimulus]", "line 8, .*outside"),
        ("[2, 8]", "[2, 80]", r"line 12, phases.train.items.values\[2\]: 80.0 is outside"),
        ("[2, 8]", "[2, 8], grid = true", "line 12, .*exactly one of"),
        ("values =", "valeus =", "line 12, phases.train.items.valeus: .*Did you mean 'values'"),
        (', category = ["A", "B"]', "", r"line 12, .*need categories.*\[truth\]"),
        ('category = ["A", "B"]', 'category = ["A", "C"]', "line 12, .*no category 'C'"),
        ('"ascending"', '"asending"', "line 15, .*Did you mean 'ascending'"),
        ('"ascending"', '"converging"', "line 15, .*towards"),
        ("count = 5", "count = 0", r"line 16, phases.test.items\[1\].count"),
        ("count = 5", "count = 100000, repeat = 9", "over 100,000 trials"),
        (", count = 5", "", r"items\[1\]: say how many steps"),
        ("grid = true", "grid = [0, 11]", "inside the space"),
        ("sd = 1", "sigma = 1", r"line 16, phases.test.items\[2\].mixture\[1\].sigma: .*sd"),
        ("mean = 5", "mean = 50", "almost wholly outside"),
        ("sd = 1", "covariance = [[-1]]", "positive definite"),
        ("grid = true, count = 5", 'table = "../items.csv"', "outside the study's folder"),
        ("grid = true, count = 5", 'table = "items.csv"', "line 16, .*Cannot read"),
        ("down.phases.test]", "down.phases.tset]", "line 23, .*Did you mean 'test'"),
        (
            '"descending"',
            '"descending"\ntowards = 1',
            "line 25, conditions.down.phases.test.towards",
        ),
        ('"agreement"', '"sliders"', "line 28, .*no effect on sliders"),
        ('["exemplar"]', '["exemplr"]', "line 28, .*Did you mean 'exemplar'"),
        ('["exemplar"]', '["evil.py:Model"]', "line 28, .*only built-in models"),
    ],
    ids=lambda text: text[:25],
)
def test_a_mistake_gets_its_place_and_a_way_out(load, old, new, message):
    assert old in GOOD
    with pytest.raises(InputError, match=f"s.toml.*{message}"):
        load(GOOD.replace(old, new, 1))


def test_a_file_as_windows_saves_it(load):
    assert load("\ufeff" + GOOD.replace("\n", "\r\n")).keys == load(GOOD).keys


@pytest.mark.parametrize("name", NAMES)
def test_a_study_is_the_same_from_a_file_from_python_and_saved_again(name, tmp_path):
    copy = wuglab.new(tmp_path / "copy.toml", name)
    keys = tomllib.loads((tmp_path / "copy.toml").read_text())
    jsonschema.validate(keys, Study.json_schema())
    saved = Study(**keys).save(tmp_path / "saved.toml")
    jsonschema.validate(tomllib.loads(saved.read_text()), Study.json_schema())
    model = "rational(labels=open)" if name == "free-sort" else "prototype"
    expected = wuglab.simulate(name, model, 2)
    for study in (copy, Study(**keys), saved):
        pd.testing.assert_frame_equal(wuglab.simulate(study, model, 2), expected)


def test_the_schema_rejects_unknown_keys():
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(tomllib.loads(GOOD.replace("feedback", "feedbak")), Study.json_schema())


def test_new_never_replaces_a_file(command, tmp_path):
    assert command("new", tmp_path / "a.toml", "--from", "prior-exposure")[0] == 0
    assert "exists already" in command("new", tmp_path / "a.toml")[2]
    assert (
        "Did you mean 'prior-exposure'" in command("new", tmp_path / "b.toml", "--from", "prior")[2]
    )
    assert wuglab.load_study(tmp_path / "a.toml").title == "Prior exposure"


def test_a_mistake_in_python_names_its_keys():
    with pytest.raises(InputError, match=r"^phases.a.items\[1\].count: "):
        Study(categories=[0, 1], features={"x": (0, 1)}, phases={"a": {"items": {"uniform": True}}})


IMAGES = """version = 1
categories = ["cat", "dog"]
features = { size = [0, 9], coat = { levels = ["none", "spots"] } }
stimulus = { kind = "images", table = "items.csv" }
phases.train = { feedback = true, blocks = 6, items = { table = "items.csv", where.set = "train" } }
phases.test.items = { table = "items.csv", count = 3 }
"""


def test_image_files_and_a_table_of_items(load, tmp_path):
    rows = ["My items", "File;Size;Coat;Category;Set"]
    for n in range(6):
        Image.new("RGB", (40, 30), (40 * n, 0, 0)).save(tmp_path / f"{n}.png")
        kind, use = ("None;Cat", "spots;dog")[n % 2], "train" if n < 4 else "test"
        rows.append(f"{n}.png;{n},5;{kind};{use}")
    (tmp_path / "items.csv").write_text("\n".join(rows))
    study = load(IMAGES)
    table = wuglab.simulate(study, "rational", 8, out=tmp_path / "simulated.csv")
    train = table[table["phase"] == "train"]
    assert set(zip(train["size"], train["coat"], train["label"], strict=True)) == {
        (0.5, "none", "cat"),
        (1.5, "spots", "dog"),
        (2.5, "none", "cat"),
        (3.5, "spots", "dog"),
    }
    assert (table[table["phase"] == "test"].groupby("participant")["size"].nunique() == 3).all()
    assert "learning-coefficients" in wuglab.analyze(study, tmp_path / "simulated.csv").tables
    wuglab.preview(study, out=tmp_path / "preview")
    sheet = np.array(Image.open(tmp_path / "preview" / "figures" / "stimuli.png")).reshape(-1, 3)
    assert all((sheet == (40 * n, 0, 0)).all(axis=1).any() for n in range(6))
    with pytest.raises(InputError, match="would replace the data"):
        wuglab.simulate(study, "rational", out=tmp_path / "items.csv")
    with pytest.raises(InputError, match="tables and images there first"):
        wuglab.new(tmp_path / "elsewhere" / "copy.toml", study)
    with pytest.raises(InputError, match=r"line 6.*no image files"):
        load(IMAGES.replace('table = "items.csv", count', "uniform = true, count"))
