import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import wuglab
from wuglab import InputError, limits
from wuglab.data.reading import read_trials
from wuglab.data.writing import write_csv

CLEAN = """participant,trial,x,label,response
007,1,-1.5,A,B
007,2,2.25,B,B
007,10,0.5,,A
7,1,1.5,B,
7,2,0.25,,B
"""
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(*texts, **options):
        paths = [tmp_path / f"{name}.csv" for name in "abc"[: len(texts)]]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_trials(paths, **options)

    return read


def assert_is_clean(trials):
    assert trials.participants == ["007", "7"]
    assert trials.space == wuglab.Space.of({"x": (-1.5, 2.25)}, "AB")
    assert trials.sequences.items.ravel().tolist() == [-1.5, 2.25, 0.5, 1.5, 0.25]
    assert trials.sequences.labels.tolist() == [0, 1, -1, 1, -1]
    assert trials.sequences.starts.tolist() == [0, 3, 5]
    assert trials.responses.tolist() == [1, 1, 0, -1, 1]


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons and decimal points": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n").replace(",", "  "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "title": "Study 2, label and response by trial\nexported today\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "a total": CLEAN + "Total,16,3.0,,",
    "row numbers": "\n".join(f"{n or ''},{row}" for n, row in enumerate([HEADER, *ROWS])),
    "header case and spaces": CLEAN.replace(HEADER, " Participant , TRIAL,X ,Label,Response"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": "\n".join([HEADER, *(row + "," for row in ROWS)]),
    "quotes": "\n".join('"' + row.replace(",", '", "') + '"' for row in [HEADER, *ROWS]),
    "rows out of order": "\n".join([HEADER, *reversed(ROWS)]),
    "category case": CLEAN.replace("2.25,B,B", "2.25,b ,B"),
    "whole numbers as floats": CLEAN.replace("\n7,2,", "\n7.0,2.0,"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    **{
        f"{word} for no label": CLEAN.replace(",,", f",{word},")
        for word in ("NA", "NaN", "None", "null")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_same_trials(read, form):
    assert_is_clean(read(FORMS[form]))


def test_encodings(read):
    assert_is_clean(read(CLEAN.encode("utf-16"), encoding="utf-16"))
    with pytest.raises(InputError, match="--encoding utf-16"):
        read(CLEAN.encode("utf-16"))


def test_several_files_and_frames(read):
    second = "RESPONSE;label;x;trial;participant\n;B;1,5;1;7\nB;;0,25;2;7"
    assert_is_clean(read("\n".join([HEADER, *ROWS[:3]]), second))
    frame = pd.DataFrame([row.split(",") for row in ROWS], columns=HEADER.split(","))
    assert_is_clean(read_trials(frame.astype({"x": float, "trial": int}).set_index("participant")))


def test_each_file_is_a_participant_without_that_column(read):
    trials = read("x,label\n1,a\n2,b", "x,label\n3,b")
    assert (trials.participants, trials.sequences.starts.tolist()) == (["a", "b"], [0, 2, 3])
    assert "each file is one participant" in " ".join(trials.summary())


def test_numbers_are_ordinary_category_names(read):
    trials = read("x,label,response\n1,-1,0.0\n2,0,10\n3,10.0,2\n4,2,-1.0\n5,,2")
    assert trials.space.categories == ("-1", "0", "2", "10")
    assert trials.sequences.labels.tolist() == [0, 1, 3, 2, -1]
    assert trials.responses.tolist() == [1, 3, 2, 0, 2]


def test_a_category_may_be_called_none(read):
    trials = read("x,label\n1,none\n2,some\n3,", categories="some,none")
    assert trials.sequences.labels.tolist() == [1, 0, -1]


def test_a_level_or_condition_may_be_called_none(read):
    trials = read("x,label,condition\nnone,a,none\ndots,b,none\nNA,a,none", discrete="x")
    assert (trials.space.features[0].levels, trials.conditions) == (("dots", "none"), ["none"])
    assert "x is missing on 1 rows." in trials.summary()


def test_mapping_and_filters(read):
    text = """who,g,h,block,n,size,cat,shown,key,kind
    1,u,1,2,1,30,b,no,b,main
    1,u,1,1,2,20,p,yes,p,main
    1,u,1,1,1,10,b,yes,timeout,main
    1,u,1,0,1,99,p,yes,p,practice
    2,u,2,1,1,40,p,no,p,main"""
    trials = read(
        text,
        features="size",
        columns="participant=who,condition=g+h,trial=block+n,label=cat,response=key",
        labeled_when="shown=yes",
        score_when="key!=timeout",
        where={"kind": "Main"},
    )
    assert trials.conditions == ["u / 1", "u / 2"]
    assert trials.sequences.items.ravel().tolist() == [10, 20, 30, 40]
    assert trials.sequences.labels.tolist() == [0, 1, -1, -1]
    assert trials.responses.tolist() == [-1, 1, 0, 1]
    assert trials.summary()[:3] == [
        "Read 5 rows and used 4 (2 labeled, 3 scored), from 2 participants.",
        "Dropped 1: left out by --where kind=Main.",
        "Not scored 1: left out by --score-when key!=timeout.",
    ]


def test_only_classification_trials_are_scored(read):
    trials = read(
        "x,label,response,task\n1,a,,observe\n2,,same,one-back\n3,b,a,classify\n,,,slider"
    )
    assert trials.responses.tolist() == [-1, -1, 0]


def test_discrete_missing_and_given_ranges(read):
    trials = read("x1,x2,x10,label\n1,red,5,a\n,Blue,6,b\n3,,7,", discrete="x2", range="x1=0,10")
    assert (
        str(trials.space) == "x1: 0 to 10; x2: discrete (Blue, red); x10: 5 to 7; categories: a, b"
    )
    assert_array_equal(trials.sequences.items, [[1, 1, 5], [np.nan, 0, 6], [3, np.nan, 7]])


@pytest.mark.parametrize(("decimal", "values"), [(",", [1.25, 2]), (".", [1250, 2])])
def test_the_decimal_option_settles_thousands(read, decimal, values):
    assert (
        read("x\tlabel\n1,250\ta\n2\tb", decimal=decimal).sequences.items.ravel().tolist() == values
    )


MANY = "x,label,response\n" + "1,a,a\n2,b,b\n" * 30


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "a.csv is empty"),
        (HEADER, {}, "no trials"),
        (CLEAN.replace(",x,", ",size,"), {}, "no feature column.*--features.*size"),
        (CLEAN, {"features": "y"}, "a.csv has no column 'y'"),
        (CLEAN.replace("label", "lable"), {}, "--columns label=COLUMN.*Did you mean 'lable'"),
        (CLEAN.replace("participant", "Subject"), {}, "participant=Subject"),
        (CLEAN.replace("response", "x"), {}, "more than one column 'x'"),
        ("title\n\n" + CLEAN.replace("0.5", "big"), {}, "a.csv, row 6: x is 'big'.*--discrete x"),
        (CLEAN.replace("0.5", "inf"), {}, "row 4: x is inf"),
        (CLEAN.replace("0.5", "0,5"), {}, "row 4 has more cells"),
        (CLEAN.replace("0.5", "0,5,5"), {}, "near row 4: there are more cells"),
        (CLEAN.replace("0.5", '"0.5'), {}, "quote is not closed"),
        (CLEAN.replace("0.5", '"0,5"'), {}, "row 4: x is '0,5'.*--decimal"),
        ("x\tlabel\n1,250\ta\n2\tb", {}, "decimals or thousands"),
        (CLEAN + ROWS[1], {}, "007 has the same trial twice: .*row 3 and .*row 7"),
        (CLEAN.replace("\n7,2", "\n,2"), {}, "row 6 has no participant"),
        (CLEAN.replace("\n7,2", "\n7,"), {}, "row 6 has no trial"),
        (CLEAN.replace(",,A", ",,f"), {}, "row 4: the response 'f' is not one of the categories"),
        (MANY + "3,0,a\n" * 40 + "3,0,0", {}, "the label '0' is almost never a response"),
        (CLEAN.replace(",", " "), {}, "row 4 has fewer cells than the header"),
        (CLEAN.replace("007", "1.1").replace("\n7", "\n1.10"), {}, "'1.1' and '1.10'"),
        ("participant,x,label\naB,1,a\nAb,2,b", {}, "'aB' and 'Ab' could be one person or two"),
        (MANY + "3,-1,a", {}, "row 62: the label '-1' is almost never a response"),
        ("x,label,condition\n1,a,one\n2,b,two", {}, "row 3: participant a changes condition"),
        ("x,label,task\n1,a,order\n2,b,order", {}, "--columns task="),
        ("x,label\n1,a\n2,", {}, "--categories"),
        (CLEAN, {"categories": "A,C"}, "row 3: the label 'B'"),
        (CLEAN, {"where": "label=C"}, "no row has 'C'"),
        (CLEAN, {"where": "label"}, "COLUMN=VALUE"),
        (CLEAN, {"columns": "person=participant"}, "no role 'person'"),
        (CLEAN, {"columns": "response=key"}, "no column 'key'"),
        (CLEAN, {"range": "2,1"}, "lower number first"),
        (CLEAN, {"range": "y=1,2"}, "'y' is not a feature"),
        (CLEAN, {"feature": "x"}, "Did you mean 'features'"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_bad_input_names_the_place_and_the_way_out(read, text, options, message):
    with pytest.raises(InputError, match=message):
        read(text, **options)


def test_reused_ids_in_two_files_are_not_merged(read):
    text = "participant,x,label\n1,1,a\n1,2,b"
    with pytest.raises(InputError, match=r"participant=file\+participant"):
        read(text, text)
    assert read(text, text, columns="participant=file+participant").participants == [
        "a / 1",
        "b / 1",
    ]


@pytest.mark.parametrize(
    ("limit", "value"), [("ROWS", 3), ("FILE_BYTES", 50), ("TRIALS_PER_PARTICIPANT", 2)]
)
def test_limits(read, monkeypatch, limit, value):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read(CLEAN)


@given(st.permutations(range(5)))
def test_predictions_follow_their_rows_in_any_order(order):
    frame = pd.DataFrame([row.split(",") for row in ROWS], columns=HEADER.split(","))
    frame["note"] = list("vwxyz")
    expected = wuglab.predict(frame, "rational(particles=2)").iloc[order].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        wuglab.predict(frame.iloc[order], "rational(particles=2)"), expected
    )


def test_formulas_stay_text_and_read_back(tmp_path):
    names = ["=1+1", "@SUM(A1)", "-2+3", "+", "-1.5", "-10 / a"]
    write_csv(pd.DataFrame({"x": range(6), "label": names, "=A1": 0}), tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[0] == "x,label,'=A1"
    assert [line.split(",")[1] for line in lines[1:6]] == [
        "'=1+1",
        "'@SUM(A1)",
        "'-2+3",
        "+",
        "-1.5",
    ]
    assert read_trials(tmp_path / "out.csv").table["label"].tolist() == names
