import pytest

from wuglab import Exemplar, InputError, Prototype, Rational
from wuglab.learners.spec import as_model


@pytest.mark.parametrize(
    ("text", "model"),
    [
        (" Exemplar ", Exemplar()),
        ("exemplar(bandwidth=6e-1, self_label=hard)", Exemplar(bandwidth=0.6, self_label="hard")),
        (
            "rational (particles=1e3, inference='particles')",
            Rational(particles=1000, inference="particles"),
        ),
        (
            "prototype(category_means=[-1, 2], lapse=fit)",
            Prototype(category_means=(-1, 2), lapse="fit"),
        ),
        (
            "prototype(category_means={b: 0, 'p q': 5})",
            Prototype(category_means={"b": 0, "p q": 5}),
        ),
        ("prototype(category_means=none)", Prototype(category_means=None)),
    ],
)
def test_specs_parse_and_round_trip(text, model):
    assert as_model(text) == model
    assert as_model(repr(model)) == model


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exemplr", "Did you mean 'exemplar'"),
        ("exemplar(bandwith=1)", "Did you mean 'bandwidth'"),
        ("exemplar(bandwidth=0)", "must be above 0"),
        ("exemplar(bandwidth=wide)", "must be a finite number"),
        ("exemplar(bandwidth=1e999)", "must be a finite number"),
        ("exemplar(lapse=1.5)", "from 0 to 1"),
        ("exemplar(self_label=firm)", "Choose from: soft, hard"),
        ("exemplar(self_label=fit)", "cannot be fitted"),
        ("exemplar(prior_count=3)", "no effect without category_means"),
        ("exemplar(unlabeled=ignore, unlabeled_weight=1)", "no effect with unlabeled=ignore"),
        ("rational(coupling=0.5, concentration=1)", "no effect with coupling"),
        ("rational(particles=1000000)", "from 1 to 100000"),
        ("rational(particles=2.5)", "whole number"),
        ("exemplar(0.6)", "Cannot read"),
        ("exemplar(lapse=0, lapse=1)", "Cannot read"),
        ("exemplar(lapse=print(1))", "Cannot read"),
        ("exemplar(lapse=0)(lapse=1)", "Cannot read"),
        ("exemplar(bias=" + "[" * 500 + "]" * 500 + ")", "Cannot read"),
        ("x" * 20_000, "longer than"),
        ("absent.py:Model", "there is no file"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_specs(text, message):
    with pytest.raises(InputError, match=message):
        as_model(text)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"category_means": [1, 2, 3]}, r"each category \(a, b\)"),
        ({"category_means": 1}, "each category"),
        ({"category_means": {"a": 1, "c": 2}}, "must name a, b"),
        ({"bandwidth": [1, 2]}, r"each feature \(x\)"),
        ({"bandwidth": "fit"}, "needs responses"),
    ],
)
def test_values_must_fit_the_space(values, message):
    with pytest.raises(InputError, match=message):
        Exemplar(**values).run([1, 2], ["a", "b"])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Other: pass", "no class 'Mine'"),
        ("class Mine: pass", "subclass of wuglab.Model"),
        ("\n\n1 / 0", r"mine.py, line 3: ZeroDivisionError"),
        ("class Mine(", "SyntaxError"),
        ("import wuglab\nclass Mine(wuglab.Model):\n def __init__(self): pass", "own __init__"),
        ("import wuglab\nclass Mine(wuglab.Model):\n start: float = 1", "uses the name 'start'"),
    ],
)
def test_bad_model_files(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(InputError, match=message):
        as_model(f"{tmp_path / 'mine.py'}:Mine")


def test_models_are_frozen():
    with pytest.raises(AttributeError, match="frozen"):
        Exemplar().bandwidth = 2
