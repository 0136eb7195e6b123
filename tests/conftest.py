import json
import os
import secrets
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values, which the repository does not hold."""
    folder = Path(os.environ.get("WUGLAB_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        if os.environ.get("WUGLAB_REQUIRE_SHARED"):
            pytest.fail(f"{folder} is missing")
        pytest.skip(f"no public data in {folder}; set WUGLAB_SHARED")
    return folder


@pytest.fixture(scope="session")
def reference(shared):
    return json.loads((shared / "reference" / "values.json").read_text())


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command line in this process. Returns the exit code, output and errors."""
    from wuglab.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["wuglab", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request, tmp_path):
    """The address of an empty database of each kind."""
    if request.param == "sqlite":
        yield tmp_path / "study.db"
        return
    import psycopg

    server, name = os.environ.get("WUGLAB_TEST_POSTGRES"), f"test_{secrets.token_hex(6)}"
    if not server:
        missing = pytest.fail if os.environ.get("WUGLAB_REQUIRE_POSTGRES") else pytest.skip
        missing("set WUGLAB_TEST_POSTGRES to a PostgreSQL URL")
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{server.rpartition('/')[0]}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        found = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture(autouse=True)
def cache_folder(monkeypatch, tmp_path_factory):
    """A test that stops a job must not leave its journal to another."""
    monkeypatch.setattr("wuglab.fitting.journal.user_cache_path", lambda *_, **__: cache)
    cache = tmp_path_factory.mktemp("cache")
    return cache
