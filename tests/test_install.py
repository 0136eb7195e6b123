"""The wheel, alone with its declared dependencies, outside the checkout and with no Node."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement
from serving import Person, Process, short_study
from test_browser import Trials

ROOT = Path(__file__).parents[1]
NOT_FOR_MODELLERS = {
    *("aiohttp", "fastapi", "starlette", "uvicorn", "websockets", "playwright"),
    *("alembic", "sqlalchemy", "psycopg", "matplotlib", "jinja2"),
    *("sklearn", "dask", "distributed", "loky", "cmaes"),
}


def output_of(*command, **options):
    options |= {"capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run([*map(str, command)], **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def dependencies(package, found):
    for needed in map(Requirement, package.requires or ()):
        if not needed.marker or needed.marker.evaluate({"extra": ""}):
            installed = distribution(needed.name)
            assert needed.specifier.contains(installed.version, prereleases=True), needed
            if installed.name not in found:
                found[installed.name] = installed
                dependencies(installed, found)
    return found


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    output_of(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Its `wuglab` command. Dependencies are links to those here, which saves the download."""
    home = tmp_path_factory.mktemp("environment")
    venv.create(home, symlinks=True)
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    site, scripts = Path(paths["purelib"]), Path(paths["scripts"])
    pip = (sys.executable, "-m", "pip", "--python", scripts / "python")
    alone = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output_of(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel, env=alone)
    (ours,) = Distribution.discover(path=[str(site)])
    for package in dependencies(ours, {}).values():
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / name).exists():
                (site / name).symlink_to(package.locate_file(name))
    # File modes do not stop root, but nobody can make a folder where there is a file.
    for folder in {file.parent for file in site.glob("wuglab/**/*.py")}:
        (folder / "__pycache__").touch()
    return scripts / "wuglab"


@pytest.fixture
def _as_a_user(installed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONPATH", "NUMBA_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(installed.parent))


def test_the_wheel_holds_the_whole_package_and_nothing_else(wheel):
    source = ROOT / "src"
    files = (path for path in source.glob("wuglab/**/*") if "__pycache__" not in path.parts)
    wanted = {path.relative_to(source).as_posix() for path in files if path.is_file()}
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if not re.match(r"[^/]*dist-info/", name)}
    assert held == wanted
    vendor = {f"wuglab/server/static/vendor/{name}" for name in ("jspsych.js", "LICENSES.txt")}
    assert {"wuglab/__init__.pyi", "wuglab/py.typed", *vendor} <= held


@pytest.mark.usefixtures("_as_a_user")
def test_a_read_only_install_compiles_once_into_the_users_cache(installed):
    Path("trials.csv").write_text("x,label\n-1,a\n1,b\n0.5,\n")
    arguments = ("predict", "trials.csv", "--model", "exemplar(bandwidth=1)", "--out")
    assert "This happens once" in output_of(installed, *arguments, "first.csv")
    assert any(Path("home").rglob("*.nbi"))
    assert "Compiling" not in output_of(installed, *arguments, "again.csv")
    for name in ("first.csv", "again.csv"):  # the two similarities differ by a factor of e
        assert pd.read_csv(name)["p_b"][2] == pytest.approx(0.731059, abs=1e-6)


@pytest.mark.usefixtures("_as_a_user")
def test_workers_start_and_stop_from_a_script_with_no_guard(installed):
    Path("script.py").write_text(
        "import multiprocessing, os\n"
        "from wuglab.fitting.workers import workers_for\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print('started')\n"
        "with workers_for(2) as pool:\n"
        "    print(os.getpid() in pool.each(lambda _: os.getpid(), [1]))\n"
    )
    assert output_of(installed.with_name("python"), "script.py").split() == ["started", "False"]


@pytest.mark.usefixtures("_as_a_user")
def test_the_wheel_serves_a_task(chromium, installed, tmp_path):
    study = short_study(procedure={"blank_ms": 10, "feedback_ms": 10})
    with Process(study, "study.db", tmp_path, installed.with_name("python")) as server:
        person = Person(chromium, server.url)
        person.read("Welcome", "I agree")
        trials, answers = Trials(person), iter(["dax", "wug", "wug", "dax"])
        for text in ("Say which group", "will not be told"):
            person.read(text)
            for _ in range(2):
                trials.answer(lambda _: next(answers))
        assert person.exit() == "complete"
        person.close(server.url)
    output_of(installed, "export", "study.db", "--out", "data")
    responses = pd.read_csv("data/data/table-trials_data.csv")["response"]
    assert responses.tolist() == ["dax", "wug", "wug", "dax"]


def test_a_modeller_loads_no_server_database_plotting_or_cluster():
    steps = [
        "import wuglab",
        "from wuglab.cli.main import app; app(['--help'], standalone_mode=False)",
        "wuglab.Exemplar().run([-1, 1, 0.2], ['a', 'b', None])",
        "trials = wuglab.simulate('test-item-order', 'exemplar', 1)",
        "wuglab.predict(trials, 'exemplar')",
    ]
    script = "".join(f"{step}; print('loaded', *sys.modules)\n" for step in steps)
    lines = output_of(sys.executable, "-c", f"import sys\n{script}").splitlines()
    loaded = [set(line.split()) for line in lines if line.startswith("loaded")]
    assert [each & NOT_FOR_MODELLERS for each in loaded] == [set()] * len(steps)
    assert not loaded[1] & {"numpy", "pandas", "numba", "pydantic"}
