"""A user's file of models, with the files beside it: importing, editing and resuming."""

import sys

import pytest
from distributed import Client, LocalCluster
from samples import quick_compare, responses_from

import wuglab
from wuglab import InputError
from wuglab.fitting import workers
from wuglab.fitting.journal import journal_of
from wuglab.learners.spec import as_any_models, as_model

MODEL = """
import wuglab
{top}

class Mine(wuglab.Model):
    def init(self, space, seed):
        return None

    def predict(self, state, x):
        {inside}
        return [1 - share(), share()]

    def learn(self, state, x, label):
        return state
"""
PLAIN = "def share(): return 0.25"
# Each is the top of the model's file, a line of its method, and the files beside it.
WAYS = {
    "beside": ("from aid import share", "", {"aid.py": PLAIN}),
    "in a method": ("", "from aid import share", {"aid.py": PLAIN}),
    "at one remove": (
        "from aid import share",
        "",
        {"aid.py": "from far import *", "far.py": PLAIN},
    ),
    "package": (
        "from kit import share",
        "",
        {"kit/__init__.py": "from .part import share", "kit/part.py": PLAIN},
    ),
    "bare folder": ("", "from kit.part import share", {"kit/part.py": PLAIN}),
    "by name": (
        "import importlib\nshare = importlib.import_module('aid').share",
        "",
        {"aid.py": PLAIN},
    ),
    "data file": (
        "import numpy as np",
        "share = lambda: float(np.loadtxt(__file__[:-7] + 'share'))",
        {"share": "0.25"},
    ),
}
TRACEABLE = list(WAYS)[:5]


def written(folder, way, share="0.25"):
    top, inside, files = WAYS[way]
    for name, text in {"mine.py": MODEL.format(top=top, inside=inside), **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("0.25", share))
    return f"{folder / 'mine.py'}:Mine"


def second_share(model):
    return model.run([0, 1], ["a", "b"])[0, 1]


def journal_name(model):
    with journal_of([model]) as journal:
        return journal and journal.folder.name


@pytest.fixture(scope="module")
def pool():
    with workers.workers_for(2) as running:
        yield running


@pytest.mark.parametrize("way", WAYS)
def test_edits_are_picked_up_here_and_in_running_workers(tmp_path, pool, way):
    names = []
    for share in ("0.25", "0.75", "0.25"):
        model = as_model(written(tmp_path, way, share))
        found = list(pool.each(lambda each: each.run([0, 1], ["a", "b"])[0, 1], [model] * 4))
        assert [second_share(model), *found] == [float(share)] * 5
        names.append(journal_name(model))
    if way in TRACEABLE:
        assert names[0] == names[2] != names[1]
    else:
        assert names == [None] * 3


@pytest.mark.parametrize("way", ["in a method", "data file"])
def test_an_interrupted_comparison_takes_nothing_from_before_an_edit(tmp_path, monkeypatch, way):
    rows = responses_from(wuglab.Prototype(lapse=0.1), 3)
    with monkeypatch.context() as patch:
        patch.setattr("wuglab.fitting.journal.shutil.rmtree", lambda *_, **__: None)  # as if killed
        before = quick_compare(rows, written(tmp_path, way)).parameters
    spec = written(tmp_path, way, "0.75")
    resumed, afresh = (quick_compare(rows, spec).parameters for _ in range(2))
    assert resumed.equals(afresh)
    assert not resumed.equals(before)


def test_a_model_that_was_not_run_from_its_file_never_resumes(tmp_path):
    from sklearn.svm import SVC

    class Here(wuglab.Exemplar):
        pass

    held = wuglab.CoTraining(base=as_model(written(tmp_path, "data file")))
    assert [journal_name(each) for each in (Here(), held, wuglab.CoTraining(base=SVC()))] == [
        None
    ] * 3
    assert journal_name(wuglab.CoTraining(base=wuglab.Exemplar(bias={"a": 1, "b": 2})))


def test_a_file_beside_a_model_hides_no_library(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    for name in ("colorsys", "numpy"):
        (tmp_path / f"{name}.py").write_text("1 / 0")
    top = "import colorsys, numpy\nshare = lambda: numpy.abs(colorsys.ONE_THIRD)"
    (tmp_path / "mine.py").write_text(MODEL.format(top=top, inside=""))
    assert second_share(as_model(f"{tmp_path / 'mine.py'}:Mine")) == 1 / 3


def test_two_folders_with_a_module_of_one_name(tmp_path):
    specs = [written(tmp_path / name, "in a method", name) for name in ("0.25", "0.75")]
    assert [second_share(as_model(spec)) for spec in specs] == [0.25, 0.75]
    with pytest.raises(InputError, match="two different modules called 'aid'"):
        as_any_models(specs)


def test_a_cluster_imports_what_it_can_see_and_says_what_it_cannot(tmp_path):
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **where
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        workers.workers_for(None, client) as pool,
    ):

        def there(model):
            return next(pool.each(lambda each: each.run([0, 1], ["a", "b"])[0, 1], [model]))

        assert there(as_model(written(tmp_path, "beside"))) == 0.25
        assert there(as_model(written(tmp_path, "beside", "0.75"))) == 0.75
        model = as_model(written(tmp_path, "beside"))
        (tmp_path / "aid.py").unlink()
        with pytest.raises(InputError, match="A worker cannot import 'aid'"):
            there(model)
