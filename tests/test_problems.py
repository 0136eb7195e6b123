"""Compressed files, several problems a person, and categories that differ between them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wuglab
from wuglab import InputError, limits
from wuglab.analysis.response_curves import MOST_CURVES, named_curves
from wuglab.data.accuracy import read_accuracy
from wuglab.data.reading import read_trials

CLEAN = b"participant,trial,x,label,response\r\n1,1,-1.5,A,B\r\n1,2,2,B,B\r\n1,3,0.5,,A\r\n"


def run(participant, names, trials=30, seed=0, **columns):
    """Someone who is shown each category in turn, and chooses among them at random."""
    rng, labels = np.random.default_rng(seed), np.resize(list(names), trials)
    x = np.arange(trials) % len(names) + rng.normal(0, 0.4, trials)
    return pd.DataFrame(
        {"participant": participant, "trial": np.arange(1, trials + 1), "x": x, "label": labels}
        | {"response": rng.choice(list(names), trials), **columns}
    )


def table(*runs):
    return pd.concat(runs, ignore_index=True)


def offered(frame, **options):
    trials = read_trials(frame, **options)
    return ["".join(np.array(trials.space.categories)[own]) for own in trials.records.offered]


def test_a_compressed_file_reads_as_its_contents(tmp_path):
    (tmp_path / "plain.csv").write_bytes(CLEAN)
    (tmp_path / "packed.CSV.GZ").write_bytes(gzip.compress(b"\xef\xbb\xbf" + CLEAN))
    plain, packed = (read_trials(tmp_path / name) for name in ("plain.csv", "packed.CSV.GZ"))
    pd.testing.assert_frame_equal(packed.table, plain.table)
    with pytest.raises(InputError, match=r"several kinds \(.csv, .csv.gz\)"):
        read_trials(tmp_path)


def test_a_folder_of_compressed_files_names_people_without_the_endings(tmp_path):
    for person in ("p1", "p2"):
        run(person, "AB").drop(columns="participant").to_csv(tmp_path / f"{person}.csv.gz")
    assert read_trials(tmp_path).participants == ["p1", "p2"]


@pytest.mark.parametrize(
    "content", [CLEAN, gzip.compress(CLEAN)[:-12], gzip.compress(CLEAN)[:10] * 9]
)
def test_a_broken_compressed_file_is_refused(tmp_path, content):
    (tmp_path / "a.csv.gz").write_bytes(content)
    with pytest.raises(InputError, match="not a whole gzip file"):
        read_trials(tmp_path / "a.csv.gz")


def test_the_size_limit_applies_to_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN + b"\n" * 5_000_000))
    with pytest.raises(InputError, match="unpacks to over the limit"):
        read_trials(tmp_path / "a.csv.gz")


@given(st.integers(0, 1000), st.booleans(), st.sampled_from(["exemplar", "prototype", "sustain"]))
def test_each_problem_is_predicted_as_if_it_were_read_alone(seed, restart, name):
    rng, runs = np.random.default_rng(seed), []
    for person in range(3):
        for number, problem in enumerate(rng.permutation(["ABC", "CD", "AE"])):
            own = run(person, problem, seed=rng.integers(1000), problem=problem)
            own.loc[rng.random(30) < 0.2, "response"] = None
            runs.append(own.assign(trial=own["trial"] + (0 if restart else 30 * number)))
    bias = dict(zip("ABCDE", rng.uniform(0.5, 2, 5).tolist(), strict=True))
    shuffled = table(*runs).sample(frac=1, random_state=seed)
    spec = f"{name}(repetition=1.5, lapse=0.1, bias={{}})"
    found = wuglab.predict(shuffled, spec.format(bias), range=(-2, 5)).set_index(shuffled.index)
    place = rng.integers(len(runs))
    own, names = runs[place], runs[place]["problem"][0]
    alone = wuglab.predict(own, spec.format({k: bias[k] for k in names}), range=(-2, 5))
    expected = alone.reindex(columns=[f"p_{k}" for k in "ABCDE"], fill_value=0.0)
    assert_allclose(found.loc[30 * place + own.index, expected.columns], expected, atol=1e-12)


def test_a_static_boundary_keeps_its_odds_among_the_offered_categories():
    frame = table(run(1, "AB", condition="p"), run(2, "BC", condition="q"))
    model = "static(slopes=[[1], [3]], offsets=[0.5, -1])"
    found = wuglab.predict(frame, model, range=(-1, 1))
    assert_allclose(np.log(found["p_B"] / found["p_A"])[:30], frame["x"][:30] + 0.5)
    assert_allclose(np.log(found["p_C"][30:] / found["p_B"][30:]), 2 * frame["x"][30:] - 1.5)


def test_the_previous_response_is_the_last_choice_in_the_problem_scored_or_not():
    frame = run(1, "AB", 7, problem=[1, 1, 1, 1, 1, 2, 2], phase=list("abbbbbb"))
    frame["response"] = ["B", None, "A", "B", "A", "B", "A"]
    frame["task"] = ["classify"] * 3 + ["one-back"] + ["classify"] * 3
    records = read_trials(frame, score_when="phase=b").records
    assert records.responses.tolist() == [-1, -1, 0, -1, 0, 1, 0]
    assert records.previous.tolist() == [-1, 1, 1, 0, 0, -1, 1]
    assert records.problem_starts.tolist() == [0, 5, 7]


def test_some_participants_records_are_those_of_their_own_table():
    runs = [run(p, k, seed=p, problem=k) for p in range(4) for k in ["AB", "CD", "EF"][p % 2 :]]
    options = {"range": (-2, 5), "categories": list("ABCDEF")}
    some = read_trials(table(*runs), **options).records.of(np.array([1, 2]))
    alone = read_trials(table(*runs).query("participant in (1, 2)"), **options).records
    for name in ("responses", "previous", "problem_starts", "offered", "first_problems"):
        assert_array_equal(getattr(some, name), getattr(alone, name))
    assert some.choices.tolist() == [2] * 150


def test_problems_follow_trial_numbers_that_run_on_and_else_their_names():
    second = run(1, "AB", 4, problem="a")
    for shift, expected in ((4, "bbbbaaaa"), (0, "aaaabbbb")):
        frame = table(run(1, "AB", 4, problem="b"), second.assign(trial=second["trial"] + shift))
        trials = read_trials(
            frame.rename(columns={"problem": "task_no"}), columns="problem=task_no"
        )
        assert "".join(trials.without_other_columns().table["problem"]) == expected


def test_files_can_be_problems(tmp_path):
    for name in ("first", "second"):
        run(1, "AB", seed=len(name)).drop(columns="trial").to_csv(tmp_path / f"{name}.csv")
    trials = read_trials(tmp_path, columns="problem=file")
    assert trials.records.problem_starts.tolist() == [0, 30, 60]


@pytest.mark.parametrize(
    ("problems", "message"),
    [
        ([1, 1, 2, 2, 1, 1], "row 5: participant 1 returns to problem '1'"),
        ([1, 2, 3, 4, 5, 6], "Most problems .* have one trial"),
        ([1, 1, None, 2, 2, 2], "row 3 has no problem"),
    ],
)
def test_a_problem_column_that_may_mean_something_else_is_refused(problems, message):
    frame = run(1, "AB", 6, problem=problems)
    with pytest.raises(InputError, match=f"{message}.*--columns problem=\\."):
        read_trials(frame)
    assert read_trials(frame, columns="problem=").records.problem_starts.tolist() == [0, 6]


def test_a_trial_twice_in_one_problem_is_refused():
    with pytest.raises(InputError, match="same trial twice"):
        read_trials(table(*(run(1, "AB", problem=problem) for problem in (1, 2, 2))))


def test_categories_can_differ_by_condition_problem_or_person():
    frame = table(run(1, "ABC", condition="p"), run(2, "CD", condition="q"))
    assert offered(frame) == offered(frame, categories="A,B,C,D") == ["ABC", "CD"]
    assert "p: 3 (A, B, C); q: 2 (C, D)" in " ".join(read_trials(frame).summary())
    assert offered(table(run(1, "AB", problem=1), run(1, "ABC", problem=2))) == ["AB", "ABC"]
    assert offered(table(run(1, "AB"), run(2, "CD"), run(3, "A", 2))) == ["AB", "CD", "AB"]
    assert offered(frame, space=wuglab.Space.of({"x": (0, 3)}, "ABCD")) == ["ABCD"] * 2


def test_right_answers_count_where_no_label_was_shown():
    unseen = run(2, "CD", condition="q").assign(truth=lambda own: own["label"], label=None)
    frame = table(run(1, "ABC", condition="p"), unseen)
    assert offered(frame, categories="A,B,C,D") == ["ABC", "CD"]


@pytest.mark.parametrize(
    "other",
    [
        run(2, "AB").assign(label=None),
        run(2, "A"),
        run(2, "AB", 4),
        run(2, "AB").assign(response=["C", *"A" * 29]),
    ],
    ids=["no labels", "one label", "aborted", "chose another"],
)
def test_a_condition_keeps_every_category_where_there_is_doubt(other):
    frame = table(run(1, "ABC", condition="p"), other.assign(condition="q"))
    assert offered(frame, categories="A,B,C") == ["ABC", "ABC"]


def test_a_rare_or_late_or_unshown_category_stays():
    rare = run(1, "C" + "AB" * 30, 61, condition="p")
    late = run(1, "AB" * 20 + "C" * 40, 80, condition="p")
    for first in (rare, late):
        assert offered(table(first, run(2, "AB", condition="q")))[1] == "ABC"
    assert offered(table(run(1, "ABC"), run(2, "AB", 300))) == ["ABC", "ABC"]
    assert offered(table(run(1, "AB"), run(2, "AB")), categories="A,B,C") == ["ABC", "ABC"]


@given(st.integers(0, 10_000))
def test_responses_never_narrow_the_choice_and_are_always_offered(seed):
    rng = np.random.default_rng(seed)
    sets = [rng.choice(list("ABCDE"), rng.integers(1, 5), replace=False) for _ in range(3)]
    frame = table(
        *(run(p, sets[p % 3], rng.integers(2, 60), seed + p, condition=p % 3) for p in range(6))
    )
    frame.loc[rng.integers(len(frame)), "response"] = rng.choice(list("ABCDE"))
    records, silent = (
        read_trials(each, categories="A,B,C,D,E").records
        for each in (frame, frame.assign(response=None))
    )
    assert records.offered[records.problems, records.responses].all()
    assert (records.offered >= silent.offered).all()


def test_curves_run_within_a_problem_and_show_a_category_only_where_it_was_offered():
    frame = table(*(run(p, k, 10, p, problem=k) for p in range(3) for k in ("AB", "CD")))
    curves = named_curves(read_trials(frame), {})
    correct = (frame["label"] == frame["response"]).groupby(frame["trial"]).mean()
    assert_allclose(curves["over-time-1"].people[["x", "share"]], correct.reset_index())
    first = frame.query("problem == 'AB'")
    chose_a = (first["response"] == "A").groupby(first["trial"]).mean()
    assert_allclose(curves["over-time-2"].people["share"], chose_a)


def test_among_many_features_the_curves_begin_with_the_one_that_matters():
    x = np.random.default_rng(0).random((400, 30))
    frame = pd.DataFrame(x, columns=[f"x{n}" for n in range(1, 31)])
    frame["label"] = frame["response"] = np.where(x[:, 22] > 0.5, "A", "B")
    curves = named_curves(read_trials(frame), {})
    assert curves["responses-1"].x_label == "x23"
    assert sum(name.startswith("responses") for name in curves) == MOST_CURVES


@pytest.mark.filterwarnings("error")
def test_every_public_table_is_read_with_no_options(shared):
    paths = sorted((shared / "data" / "benchmark").glob("*.csv.gz"))
    assert len(paths) >= 9
    for path in paths:
        frame, trials = pd.read_csv(path, low_memory=False), read_trials(path)
        runs = frame.groupby([name for name in ("participant", "problem") if name in frame])
        assert sorted(np.diff(trials.records.problem_starts)) == sorted(runs.size())
        assert (trials.responses >= 0).sum() == frame["response"].count()
        assert set(trials.records.choices) == set(frame.groupby("condition")["truth"].nunique())


def test_only_unlabeled_trials_can_be_scored(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN)
    assert read_trials(tmp_path / "a.csv", score_when="label=").responses.tolist() == [-1, -1, 0]


def test_a_table_of_accuracy_with_several_problems_a_person_is_refused():
    frame = pd.DataFrame(
        {"participant": 1, "trial": range(6), "correct": 1, "problem": [*"aaabbb"]}
    )
    with pytest.raises(InputError, match="several problems"):
        read_accuracy(frame)
    assert len(read_accuracy(frame, where="problem=a")) == 3


def test_a_feature_can_be_named_problem(tmp_path):
    (path := tmp_path / "study.toml").write_text(
        'version = 1\ncategories = ["A", "B"]\n[features]\nproblem = [0, 9]\n[phases.train]\n'
        'feedback = true\nitems = { values = [1, 8], category = ["A", "B"], repeat = 4 }\n'
    )
    table = wuglab.simulate(path, "exemplar", participants=6)
    wanted = wuglab.predict(table.rename(columns={"problem": "x"}), "exemplar", range=(0, 9))
    assert wuglab.predict(table, "exemplar", study=path)["p_A"].tolist() == wanted["p_A"].tolist()
    assert len(wuglab.learning_curves(table, study=path).means)
