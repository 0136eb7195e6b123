import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from samples import general_trials
from scipy import special

import wuglab
from wuglab.learners import lane_functions  # noqa: F401
from wuglab.learners.coordinates import Coordinates
from wuglab.learners.lanes import store
from wuglab.learners.layout import opened
from wuglab.learners.quick_loading import CHECKED_NUMBAS
from wuglab.learners.spec import as_model
from wuglab.learners.vector_math import exp2, log2


@njit
def apply_both(powers, values):
    return [exp2(power) for power in powers], [log2(value) for value in values]


def test_vector_math_is_as_good_as_libm():
    rng = np.random.default_rng(0)
    powers = np.append(rng.uniform(-1000, 1000, 9999), rng.uniform(-1, 1, 9999))
    values = np.append(np.exp2(powers), 1 + rng.normal(0, 1e-9, 99))
    exps, logs = apply_both(np.append(powers, [-1001, -1e300, -np.inf]), values)
    assert_allclose(exps, np.append(np.exp2(powers), [0, 0, 0]), rtol=2e-15)
    assert_allclose(logs, np.log2(values), rtol=2e-15)


@njit
def apply_to_lanes(workspace, lanes, out):
    x = opened((0,), workspace, lanes)
    for row, value in enumerate((math.erfc(x), math.exp(x), math.log(x), x**-3, x**3.0, x**0.7)):
        store(out, row * len(lanes), value)


def test_functions_of_lanes_are_those_of_floats():
    rng, spare, out = np.random.default_rng(0), np.empty(48), np.empty((6, 8))
    workspace = spare[-spare.ctypes.data % 256 // 8 :]
    for x in [*rng.uniform(-26, 26, (200, 8)), *rng.normal(size=(200, 8))]:
        workspace[:8] = x
        apply_to_lanes(workspace, (0,) * 8, out.ravel())
        with np.errstate(invalid="ignore"):
            expected = [special.erfc(x), np.exp(x), np.log(x), x**-3.0, x**3, x**0.7]
        assert_allclose(out, expected, rtol=5e-13)
    workspace[:8] = x = [0, np.inf, -np.inf, np.nan, 800, -800, 1, -1]
    apply_to_lanes(workspace, (0,) * 8, out.ravel())
    with np.errstate(all="ignore"):
        assert_allclose(out[1:3], [np.exp(x), np.log(x)], rtol=1e-14)


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_cache_is_used_until_a_helper_in_another_file_changes(tmp_path):
    copy = tmp_path / "wuglab"
    shutil.copytree(
        Path(wuglab.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    code = (
        "import wuglab; p = wuglab.Static(slopes=1).run([-1, 1], ['a', 'b'])[1, 1];"
        "print(round(p, 3), len(wuglab.Static.advance.stats.cache_hits))"
    )
    assert [python(code, PYTHONPATH=str(tmp_path)) for _ in range(2)] == ["0.731 0", "0.731 1"]
    helper = copy / "learners" / "vector_math.py"
    helper.write_text(helper.read_text().replace("r = exponent - whole", "r = 0.0 * whole"))
    assert python(code, PYTHONPATH=str(tmp_path)) == "0.667 0"


def test_cached_kernels_run_without_the_compilers_libraries():
    code = (
        "import sys, numpy as np, wuglab\n"
        "from wuglab.learners.spec import built_in\n"
        "x, labels = np.linspace(0, 1, 60), [0, *[None] * 58, 1]\n"
        "kinds = [kind for name, kind in built_in().items() if name != 'cotraining']\n"
        "total = sum(kind().run(x, labels).sum() for kind in kinds) / len(kinds)\n"
        "print(round(total), 'numba.np.arraymath' in sys.modules)"
    )
    python(code)
    assert python(code) == f"60 {numba.version_info.short not in CHECKED_NUMBAS}"


@pytest.mark.parametrize(
    "change",
    [
        "numba.version_info = numba.version_info._replace(short=(9, 9))",
        "import wuglab.learners.quick_loading as q; q._OnlyLoading.refresh = lambda s: s.gone",
    ],
    ids=["another version", "a name has gone"],
)
def test_kernels_load_the_usual_way_when_numba_changes(change):
    code = (
        "import sys, wuglab\n"
        "print(wuglab.Static(slopes=1).run([-1, 1], ['a', 'b'])[1, 1].round(3), end=' ')\n"
        "print(len(wuglab.Static.advance.stats.cache_hits), 'numba.np.arraymath' in sys.modules)"
    )
    python(code)
    assert python(f"import numba; {change}\n{code}") == "0.731 1 True"


@pytest.mark.parametrize("name", ["exemplar", "prototype", "gcm", "alcove", "sustain", "boundary"])
def test_a_search_at_its_bounds_compiles_nothing_more(name):
    x, labels, space = general_trials(0, 9, 2, 2)
    free = Coordinates.free(as_model(name), space)
    as_model(name).run(x, labels, space=space)
    compiled = len(type(free.model).advance.signatures)
    for end in (0.0, 0.5, 1.0):
        free.model_at(np.full(len(free), end)).run(x, labels, space=space)
    assert len(type(free.model).advance.signatures) == compiled


def test_an_unchecked_numba_compiles_the_usual_way(tmp_path):
    code = (
        "from wuglab.learners import quick_loading; quick_loading.CHECKED_NUMBAS.clear()\n"
        "from wuglab.learners.quick_compiling import HELPER_OPTIONS\n"
        "import numpy as np, wuglab; from wuglab.data.sequences import Sequences\n"
        "space, starts = wuglab.Space.of({'x': (-1, 1)}, 'ab'), np.arange(2)\n"
        "trials = Sequences(space, np.ones((1, 1)), starts[:1], starts)\n"
        "values = {'offsets': np.array([[1.0], [0]])}\n"
        "beliefs = wuglab.Static().many_beliefs(values, trials, starts[:1])\n"
        "print(HELPER_OPTIONS, beliefs[0, 1].round(3))"
    )
    assert python(code, NUMBA_CACHE_DIR=str(tmp_path)) == "{} [0.731 0.5  ]"


def test_runs_where_no_cache_can_be_written():
    code = (
        "from numba.core import caching\n"
        "def refuse(self): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "import wuglab; print(wuglab.Static(slopes=1).run([-1, 1], ['a', 'b'])[1, 1].round(3))"
    )
    assert python(code) == "0.731"


def test_kernels_stay_inside_their_arrays(tmp_path):
    code = (
        "import numpy as np, wuglab\n"
        f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
        "rng = np.random.default_rng(0)\n"
        "x = rng.normal(size=(150, 2)); y = rng.integers(3, size=150)\n"
        "from wuglab.learners.spec import as_model\n"
        "for spec in ['exemplar', 'prototype(covariance=full)', 'rational(inference=local_map)',\n"
        "             'gcm(metric=1.5, decay=0.1)', 'mpm', 'alcove', 'sustain(threshold=1)',\n"
        "             'rational(particles=7, rejuvenation=9, concentration=50)',\n"
        "             'boundary', 'boundary(form=conjunctive)',\n"
        "             *(f'rational(particles={n}, concentration=50)' for n in (1, 2, 9, 500))]:\n"
        "    model = as_model(spec); whole = model.run(x, y)\n"
        "    learner = model.start(wuglab.Space.of({'a': (0, 1), 'b': (0, 1)}, range(3)))\n"
        "    for item, label in zip(x, y): learner.learn(item, label).predict(item)\n"
        "from test_many_values import VARIED, drawn, trials\n"
        "for name in ('exemplar', 'alcove', 'sustain'):\n"
        "    for items in ('binary', 'own', 'distinct'):\n"
        "        model, sequences = as_model(name), trials(0, 2, 3, items)[0]\n"
        "        values = drawn(model, VARIED[name], sequences.space, 19)\n"
        "        model.many_beliefs(values, sequences, np.zeros(3, int))\n"
        "print(whole.sum().round())"
    )
    assert python(code, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path)) == "150.0"


def test_help_and_models_load_only_what_they_need():
    loaded = "import sys; print([m for m in ('pandas', 'numba', 'matplotlib') if m in sys.modules])"
    assert python(f"import wuglab.cli.main; {loaded}") == "[]"
    assert python(f"from wuglab import Rational; {loaded}") == "['numba']"
