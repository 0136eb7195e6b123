"""The manual builds, its examples run, and it leaves nothing out."""

import html
import inspect
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import lab_files
import pandas as pd
import pytest
import typer.main
from mkdocs.commands.build import build
from mkdocs.config import load_config
from samples import quick_compare, responses_from

import wuglab
from wuglab.api.comparison import TABLES, Comparison
from wuglab.catalog.built_in import NAMES
from wuglab.cli.main import app
from wuglab.design.format import VERSION
from wuglab.learners.spec import built_in, built_in_model
from wuglab.server import codebook

ROOT = Path(__file__).parents[1]
DOCS, EXAMPLES = ROOT / "docs", ROOT / "docs" / "examples"
PAGES = {"README": (ROOT / "README.md").read_text("utf-8")} | {
    path.relative_to(DOCS).with_suffix("").as_posix(): path.read_text("utf-8")
    for path in sorted(DOCS.rglob("*.md"))
}
COMMANDS = typer.main.get_command(app).commands

# These pages' examples have tests of their own.
APART = ("tutorial", "install", "own-study", "boards", "listeners")
# These take minutes, or wait for people. Their options are parsed, and other tests run them.
ONLY_PARSED = ("serve", "bots", "optimize", "recover", "power", "replicate")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


def commands_on(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("wuglab ")]


def pages_with(found):
    return [page for page in PAGES if page not in APART and found(page)]


def section(page, title):
    return PAGES[page].partition(f"\n## {title}\n")[2].partition("\n## ")[0].strip()


@pytest.fixture(scope="module")
def trials():
    return responses_from(wuglab.Prototype(prior_count=2, lapse=0.1), 6, trials=30)


@pytest.fixture
def _in_folder(tmp_path, monkeypatch, trials):
    monkeypatch.chdir(tmp_path)
    # Starting workers would take longer than the examples do.
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    trials.to_csv("trials.csv", index=False)
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def _without_figures(monkeypatch):
    """Drawing takes longer than these small fits. The how-tos' tests write whole reports."""

    def save(result, out):
        Path(out).mkdir(exist_ok=True)
        result.comparison.to_csv(Path(out, "comparison.csv"))

    monkeypatch.setattr(Comparison, "save", save)


def write_inputs(page, trials, request):
    """The files that a page supposes its reader to have."""
    lab = lab_files.TRIALS.rename(columns={"x1": "size", "x2": "tilt"})
    if page == "data":
        Path("data").mkdir()
        lab.assign(response=lab["response"].map(lab_files.KEYS)).to_csv("data/all.csv", index=False)
    elif page == "fitting":
        for name, (_, rows) in zip("ab", trials.groupby("condition"), strict=True):
            rows.to_csv(f"{name}.csv", index=False)
    elif page == "analyses":
        wuglab.simulate("test-item-order", "prototype(lapse=0.1)", 4, out="simulated.csv")
    elif page == "sorting":
        items = {"item": [*"pqrs"], "x": [0, 1, 5, 6], "label": ["A", None, None, "B"]}
        pd.DataFrame(items).to_csv("items.csv", index=False)
    elif page == "counts":
        shutil.copy(request.getfixturevalue("shared") / "data/nosofsky1989/choices.csv", ".")
    elif page == "lab-files":
        lab_files.write_eprime(Path("export.txt"))


def quickly(words):
    """Folds, starts and profiles repeat the same fit, and test_fitting.py has them."""
    if words[0] != "compare":
        return words
    effort = ["--draws", 2048] if "hierarchical" in words else ["--starts", 1]
    return [*words, *effort, "--folds", 0, "--no-intervals"]


def can_run(page, words):
    if page == "lab-files":  # test_formats.py reads the other tools' files
        return "export.txt" in words
    return words[0] not in ONLY_PARSED and page != "running"


@pytest.mark.usefixtures("_in_folder", "_without_figures")
@pytest.mark.parametrize("page", pages_with(lambda p: any(can_run(p, w) for w in commands_on(p))))
def test_shell_examples(page, command, trials, request):
    write_inputs(page, trials, request)
    for words in (words for words in commands_on(page) if can_run(page, words)):
        code, output, errors = command(*quickly(words))
        only_proposes = words == ["check", "data/"]
        assert code == (2 if only_proposes else 0), (words, output, errors)
        if "--out" in words:
            assert Path(words[words.index("--out") + 1]).exists()


@pytest.mark.usefixtures("_in_folder", "_without_figures")
@pytest.mark.parametrize("page", [*pages_with(lambda page: blocks(page, "python")), "own-study"])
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
    for words in commands_on("own-study"):
        code, output, _ = command(*quickly(words))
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
    results = [command(*words) for words in commands_on("boards")]
    assert [code for code, *_ in results] == [0] * 4
    assert "harmonic predicts held-out simulated participants best" in results[-1][1]


def test_the_worked_analysis_reads_as_printed(command, shared):
    """Its fit takes minutes, so this stops after the reading."""
    ((_, file, _, _, *options),) = commands_on("listeners")
    code, output, _ = command("check", shared / "data" / "kleinschmidt2015" / file, *options)
    printed = re.findall(r"^    (\S.*)", PAGES["listeners"], re.MULTILINE)
    assert (code, len(printed)) == (0, 3)
    assert [line for line in printed if line not in output] == []


def test_the_examples_shown_are_those_tested():
    assert blocks("planning", "toml")[-1] == (EXAMPLES / "adaptive.toml").read_text()
    assert blocks("running", "toml") == [(EXAMPLES / "with-people.toml").read_text()]
    files = ("drifting.py", "fast_drifting.py")
    assert blocks("own-model", "python") == [(EXAMPLES / name).read_text() for name in files]
    assert all(tomllib.loads(text) for page in PAGES for text in blocks(page, "toml"))


def test_every_command_shown_parses():
    shown = [words for page in PAGES for words in commands_on(page) if words[0][0] != "-"]
    for name, *words in shown:
        COMMANDS[name].make_context(name, words)
    assert {words[0] for words in shown} >= set(ONLY_PARSED)


def test_the_options_and_specs_in_the_text_exist():
    pages = [text for page, text in PAGES.items() if page not in ("install", "benchmarks")]
    text = "".join(pages)
    known = {o for c in COMMANDS.values() for p in c.params for o in p.opts + p.secondary_opts}
    assert set(re.findall(r"`(--[a-z-]+)", text)) - known - {"--help", "--version"} == set()
    specs = set(re.findall(rf"[`'\"]((?:{'|'.join(built_in())})\([^()]*\))[`'\"]", text))
    assert len(specs) > 20
    for spec in specs:
        assert built_in_model(spec, VERSION).name == spec.partition("(")[0]


# What is missing from the code would be missing from the generated pages too.


def test_every_command_is_explained_and_every_option_has_help():
    written = "".join(text for page, text in PAGES.items() if not page.startswith("reference/"))
    assert [name for name in COMMANDS if f"wuglab {name}" not in written] == []
    assert [name for name, each in COMMANDS.items() if not each.help] == []
    assert [(n, p.name) for n, c in COMMANDS.items() for p in c.params if not p.help] == []


def test_every_public_name_and_parameter_is_described():
    # Unlike inspect.getdoc, __doc__ is not inherited.
    assert [name for name in wuglab.HOMES if not getattr(wuglab, name).__doc__] == []
    assert wuglab.models().query("meaning == ''").to_numpy().tolist() == []


def test_every_study_key_is_described():
    schema = wuglab.Study.json_schema()
    for name, table in {"top level": schema, **schema["$defs"]}.items():
        keys = {name: table, **table["properties"]}
        assert [key for key, each in keys.items() if not each.get("description")] == [], name


def test_every_output_column_is_described(trials):
    options = {"by": "participant", "folds": 2, "starts": 1, "intervals": False}
    result = quick_compare(trials, ["static", "prototype"], **options)
    for name in set(TABLES) - {"predictions"}:  # which has the trial table's
        described = re.findall(r"`(\w+)`", inspect.getdoc(getattr(Comparison, name)))
        assert set(getattr(result, name).columns) - {"simulated"} == set(described) - {"simulated"}
    exported = {column for table in codebook.ROWS for column in codebook.columns_of(table, [])}
    assert exported == set(codebook.MEANINGS)


@pytest.mark.parametrize(
    ("folder", "names", "titles"),
    [
        ("models", built_in(), ["Equations", "Parameters", "Departures from the paper", "Source"]),
        ("studies", NAMES, ["Design", "What is reconstructed", "What replicates", "Source"]),
    ],
    ids=["models", "studies"],
)
def test_each_has_its_page(folder, names, titles):
    pages = {f"{folder}/{name}": name for name in names}
    assert {page for page in PAGES if page.startswith(f"{folder}/")} == set(pages)
    for page, name in pages.items():
        assert [title for title in titles if not section(page, title)] == [], page
        assert re.search(rf"^::: \w+ {name}$", PAGES[page], re.MULTILINE), page
        assert folder == "studies" or "```math" in section(page, "Equations"), page
        assert name == "static" or "citing.md" in section(page, "Source"), page


def test_every_source_has_its_full_reference():
    cited = re.findall(r"\[(\w+)[^\]]* \((\d{4})\)\]\([./]*citing", "".join(PAGES.values()))
    assert len(cited) > len(NAMES)
    for author, year in cited:
        assert re.search(rf"^- {author}, [^(]*\({year}\)", PAGES["citing"], re.MULTILINE), author


def test_the_site_builds_strictly_and_is_complete(tmp_path):
    config = load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path))
    assert config.strict
    build(config)
    site = {path: path.read_text("utf-8") for path in tmp_path.rglob("*.html")}
    for path, text in site.items():
        assert not re.search(r'<(script|link|img|iframe)[^>]*(src|href)="(https?:)?//', text), path
        assert "<p>:::" not in text, path

    def missing(page, wanted):
        text = html.unescape(site[tmp_path / f"{page}.html"])
        return [each for each in wanted if each not in text]

    options = [o for c in COMMANDS.values() for p in c.params for o in p.opts if o[0] == "-"]
    assert missing("reference/cli", [*options, *(f'id="{name}"' for name in COMMANDS)]) == []
    assert missing("reference/api", [f'id="{name}"' for name in wuglab.HOMES]) == []
    for name, kind in built_in().items():
        assert missing(f"models/{name}", kind.parameters.keys() - kind().unused().keys()) == []
    for table in wuglab.Study.json_schema()["$defs"].values():
        is_stimulus = "const" in table["properties"].get("kind", {})
        page = "stimuli" if is_stimulus else "reference/study-file"
        assert missing(page, [f"<code>{key}</code>" for key in table["properties"]]) == []
