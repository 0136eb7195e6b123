"""Each way in which labs have lost data or money, and bad input, on both databases."""

import copy
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from serving import CODE, ENVIRONMENT, SECRET, Client, example, request, short_study

import wuglab
from wuglab import InputError, limits
from wuglab.server import tables
from wuglab.server.database import open_database, url_of
from wuglab.server.messages import Event, Join, Refusal
from wuglab.server.store import Store

TWO = {"conditions": {"a": {}, "b": {}}}


@pytest.fixture
def serve(db, monkeypatch):
    """Stops the last server, if any, and serves a study from the same database."""
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    running = []

    def serve(study=None, **changes):
        while running:
            running.pop().stop()
        running.append(wuglab.serve(study or short_study(**changes), db, 0, wait=False))
        return running[0]

    yield serve
    for server in running:
        server.stop()


@pytest.fixture
def export(db, tmp_path):
    return lambda **options: wuglab.export(db, tmp_path / "out", **options)


def test_the_code_comes_only_with_the_last_response_and_survives_a_restart(serve):
    exits = {"complete": {"code": "${WUGLAB_CODE}"}}
    server = serve(recruitment={"recruiter": "prolific", "exits": exits})
    client = Client(server, PROLIFIC_PID="abc").join()
    seen = [client.view, request(server.url, "api/study")[1], request(server.url, "")[1]]
    for _ in client.view["steps"]:
        seen.append(client.state)
        client.advance(1)
    assert CODE not in str(seen)
    client.server = serve(server.study)
    assert client.state["exit"] == client.join().state["exit"]
    assert client.state["exit"]["redirect"].endswith(f"/submissions/complete?cc={CODE}")


def test_hidden_labels_features_and_quiz_answers_stay_on_the_server(serve):
    view = Client(serve()).join().view
    trials = [step for step in view["steps"] if step["type"] == "trial"]
    assert ["label" in step for step in trials] == [True, True, False, False]
    assert [step["item"] for step in trials] == [0, 1, 2, 3]
    assert {name for step in trials for name in step} == {"type", "task", "item", "label"}
    quiz = next(
        step
        for step in Client(serve(example("with-people")), PROLIFIC_PID="x").join().view["steps"]
        if step["type"] == "quiz"
    )
    assert "right" not in quiz


def test_a_criterion_on_hidden_answers_is_judged_by_the_server(serve, export):
    items = {"values": [2, 8], "category": ["dax", "wug"]}
    phase = {
        "items": items,
        "order": "fixed",
        "blocks": 5,
        "criterion": {"accuracy": 1, "blocks": 2},
    }
    client = Client(serve(phases={"test": phase})).join().advance(2)
    for block in ((0, 1), (0, 0), (0, 1), (0, 1)):
        for choice in block:
            assert client.send(choice=choice, rt_ms=1).view["criterion"] == [0, 0, 0]
        client.send()
    assert client.state["exit"]["name"] == "complete"
    assert export().table("trials")["block"].tolist() == [1, 1, 2, 2, 3, 3, 4, 4]
    assert len(export().table("schedules")) == 10


def test_bad_events_are_refused_and_change_nothing(serve, export):
    client = Client(serve()).join().advance(3)
    good = client.event(choice=1, rt_ms=5)
    after = good | {"seq": good["seq"] + 1, "step": good["step"] + 1, "choice": 0}
    cases = [
        (422, b"{"),
        (422, b"\xff"),
        (422, b"[" * 100_000),
        (413, b" " * (limits.REQUEST_BYTES + 1)),
        (422, {"events": [good] * (limits.EVENTS_AT_ONCE + 1)}),
        (422, {"events": [good], "run": 2}),
        *((422, {"events": [good | {"choice": bad}]}) for bad in (2, -1, "1", True, None, 0.5)),
        *((422, {"events": [good | {"rt_ms": bad}]}) for bad in (-1, float("nan"), None)),
        (422, {"events": [good | {"what": "blur"}]}),
        (422, {"events": [client.event("move", card=0, pile=0)]}),
        (422, {"events": [client.event("log", what="error", detail="x" * 5001)]}),
        (409, {"events": [good | {"seq": good["seq"] + 1}]}),
        (409, {"events": [good | {"seq": good["seq"] - 1, "step": good["step"] - 1}]}),
        (409, {"events": [good | {"step": good["step"] + 1}]}),
        (409, {"events": [good, good]}),
        (409, {"events": [good, after, after]}),
    ]
    before = export().table("trials_set-unused")
    for wanted, body in cases:
        status, reply = client.ask("events", body)
        assert (status, bool(reply["message"])) == (wanted, True), body
        assert client.ask("events", {"events": []})[1] == client.state
    assert export().table("trials_set-unused").equals(before)
    assert client.ask("events", {"events": [good]})[0] == 200
    status, reply = client.ask("events", {"events": [good]})
    assert (status, reply["error"], reply["stored"]) == (409, "replayed", good["seq"])
    client.join().send("log", what="error", detail="a\0b").advance()
    assert client.ask("events", {"events": [client.event(choice=0)]})[0] == 409
    assert export().table("trials")["response"].tolist() == ["dax", "wug", "dax", "dax"]


def test_a_token_reaches_only_its_own_run_and_only_the_newest_works(serve):
    server = serve()
    first, other = (Client(server, participant=name).join().advance(3) for name in ("x1", "x2"))
    second = Client(server, participant="X1").join()
    assert (second.name, second.state["step"]) == (first.name, 3)
    assert [first.ask(path)[0] for path in ("run", "pictures/trials")] == [401, 401]
    assert first.ask("events", {"events": [first.event(choice=0, rt_ms=1)]})[0] == 401
    assert Client(server).join(token=other.token).status == 409
    assert second.advance(1).state["step"] == other.join().state["step"] + 1
    for path in ("view", "data.zip", "ids.csv"):
        assert request(server.url, f"dashboard/{path}", token=second.token)[0] == 401
    assert request(server.url, "dashboard/exclude", {"run": 1, "reason": "x"})[0] == 401
    assert [second.ask(f"pictures/{group}")[0] for group in ("0", "-1", "..")] == [404] * 3


def test_200_simultaneous_arrivals_fill_conditions_and_keys_evenly(serve, export):
    server = serve(participants=100, conditions={name: {} for name in "abc"})
    with ThreadPoolExecutor(200) as pool:
        clients = list(pool.map(lambda _: Client(server).join(), range(200)))
    assert len({client.name for client in clients}) == 200
    people = export().table("participants")
    assert sorted(people["condition"].value_counts()) == [66, 67, 67]
    assert set(people.value_counts(["condition", "sides"])) == {33, 34}


def test_only_usable_runs_hold_a_place(serve, export):
    server = serve(participants=1, **TWO)
    key = request(server.url, "dashboard/view", token=SECRET)[1].decode().split("key=")[1][:16]
    assert Client(server, pilot="a", key="guess").join().status == 403
    Client(server, pilot="a", key=key).join().advance()
    assert wuglab.bots(server.url, 5).succeeded
    assert Client(server).join().send(choice=1).state["exit"]["name"] == "no-consent"
    Client(server).join().advance(3).send("withdraw")
    done = [Client(server).join().advance() for _ in range(2)]
    late = Client(server, participant="late").join()
    assert late.state["exit"]["name"] == "study-full"
    excluded = {"run": int(done[0].name[1:]), "reason": "=asleep"}
    assert request(server.url, "dashboard/exclude", excluded, SECRET)[0] == 200
    late.server = serve(server.study)
    assert late.join().advance().state["exit"]["name"] == "complete"
    trials = export().table("trials")
    assert set(trials["participant"]) == {done[1].name, late.name}
    assert trials["condition"].value_counts().to_dict() == {"a": 4, "b": 4}
    assert set(export().table("trials_set-unused")["participant"]) == {done[0].name}
    everyone = export(include_bots=True, include_pilots=True).table("trials")
    assert everyone.groupby("simulated")["participant"].nunique().to_dict() == {False: 3, True: 5}


def test_a_silent_run_frees_its_place_and_its_late_responses_are_kept(serve, export):
    server = serve(participants=1, procedure={"longest_gap_minutes": 0.005})
    offline = Client(server).join().advance(3)
    times = iter(range(int(1000 * time.time()), 2**62, 10))
    time.sleep(0.4)
    slow = Client(server).join().advance(3)
    assert "exit" not in slow.state
    for _ in range(4):
        offline.send(choice=0, rt_ms=1, at=next(times))
    assert offline.state["exit"]["name"] == "complete"
    slow.send("log", what="resume", at=1000 * time.time() + 400)
    assert slow.state["exit"]["name"] == "timed-out"
    slow.server = serve(server.study)
    assert slow.send(choice=1, rt_ms=1).state["exit"]["name"] == "timed-out"
    assert export().table("trials_set-unused")["response"].tolist() == ["dax", "wug"]


def test_a_changed_study_is_a_new_version_and_a_changed_target_is_not(serve, export, tmp_path):
    server = serve(participants=2)
    Client(server).join().advance()
    halfway = Client(server).join().advance(3)
    assert "version 1" in repr(serve(participants=3, title="Renamed"))
    halfway.server = changed = serve(
        participants=1, features={"x": [0, 20]}, categories=["wug", "dax"]
    )
    assert "has changed" in repr(changed)
    assert halfway.view["categories"] == ["dax", "wug"]
    halfway.advance()
    new = Client(changed).join().advance()
    assert set(export().table("trials")[["participant", "response"]].stack()) == {new.name, "wug"}
    old = (tmp_path / "out" / "version-1" / "data" / "table-trials_data.csv").read_text()
    assert (len(old.splitlines()), new.name in old) == (9, False)
    assert Client(serve(participants=2)).join().state["exit"]["name"] == "study-full"


def test_a_version_keeps_its_own_image_files(serve, tmp_path):
    (tmp_path / "items.csv").write_text("file,x\na.png,2\nb.png,8\n")
    keys = {"stimulus": {"kind": "images", "table": "items.csv"}, "folder": tmp_path}
    keys["phases"] = {"test": {"order": "fixed", "items": {"values": [8, 2]}}}

    def serve_in(*colours):
        for name, colour in zip("ab", colours, strict=True):
            Image.new("RGB", (4, 4), colour).save(tmp_path / f"{name}.png")
        return serve(short_study(**keys))

    client = Client(serve_in("red", "blue")).join()
    before = client.ask("pictures/trials")[1]
    client.server = serve_in("blue", "red")
    assert client.ask("pictures/trials")[1] == before
    assert Client(client.server).join().ask("pictures/trials")[1] == before[::-1] != before


def test_nothing_is_acknowledged_while_the_database_fails(serve, export, monkeypatch):
    client, commit = Client(serve()).join().advance(2), Store.commit

    def fail(store, changes, after):
        if after:
            commit(store, changes)
        raise OSError("the disk is full")

    for after in (False, True):
        event = client.event(choice=1, rt_ms=1)
        monkeypatch.setattr(Store, "commit", lambda *given, after=after: fail(*given, after))
        assert client.ask("events", {"events": [event]})[0] == 503
        monkeypatch.setattr(Store, "commit", commit)
        assert client.ask("events", {"events": [event]})[0] == (409 if after else 200)
        client.join()
    client.advance()
    assert export().table("trials")["response"].tolist() == ["wug", "wug", "dax", "dax"]
    assert export().table("participants")["exit"].tolist() == ["complete"]


def test_one_database_has_one_server_and_the_migrations_make_its_tables(serve, db):
    serve()
    with pytest.raises(InputError, match="Another wuglab server"):
        wuglab.serve(short_study(), db, 0, wait=False)
    engine = open_database(url_of(db), create=False)
    with engine.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        durable = {"sqlite": ("PRAGMA synchronous", 2), "postgresql": ("SHOW fsync", "on")}
        question, answer = durable[engine.dialect.name]
        assert connection.exec_driver_sql(question).scalar() == answer
        connection.execute(sqlalchemy.text("UPDATE alembic_version SET version_num = '99'"))
    engine.dispose()
    with pytest.raises(InputError, match="newer wuglab"):
        open_database(url_of(db), create=False)


def test_rates_are_limited_but_not_for_a_classroom(serve, monkeypatch):
    assert limits.JOINS[0] >= 300
    monkeypatch.setattr(limits, "JOINS", (3, 0.001))
    monkeypatch.setattr(limits, "REQUESTS", (4, 0.001))
    server = serve()
    clients = [Client(server).join() for _ in range(4)]
    assert [client.status for client in clients] == [200, 200, 200, 429]
    assert [clients[0].ask("run")[0] for _ in range(5)] == [200] * 4 + [429]
    assert clients[1].ask("run")[0] == 200
    guesses = [request(server.url, "dashboard/view", token=str(n))[0] for n in range(11)]
    assert guesses == [401] * 10 + [429]


def test_bots_from_elsewhere_need_the_secret_and_never_get_a_code(serve):
    server = serve(recruitment={"exits": {"complete": {"code": CODE}}})
    who = {"token": "t" * 22, "visitor": "v" * 22, "bot": "static"}
    for header in ({"X-Forwarded-For": "192.0.2.1"}, {"Host": "study.example"}):
        assert request(server.url, "api/join", who, **header)[0] == 401
        assert request(server.url, "api/join", who, SECRET, **header)[0] == 200
    assert Client(server).join(bot="static").advance().state["exit"]["code"] is None


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
class TestRecruiters:
    def test_sona(self, serve, export, tmp_path):
        address = "https://x.sona-systems.com/webstudy_credit.aspx?credit_token={}&survey_code={}"
        exits = {"complete": {"redirect": address.format("${WUGLAB_CODE}", "{id}")}}
        server = serve(recruitment={"recruiter": "sona", "id_parameter": "sc", "exits": exits})
        assert [Client(server, **link).join().status for link in ({}, {"sc": "%SURVEY_CODE%"})] == [
            422
        ] * 2
        state = Client(server, sc="98761234").join().advance().state
        assert state["exit"]["redirect"] == address.format(CODE, 98761234)
        folder = export(ids=tmp_path / "ids.csv").folder
        shared = "".join(file.read_text() for file in folder.rglob("*.*"))
        assert ("98761234" in shared, "sona" in shared) == (False, False)
        assert "p0001" in (text := (tmp_path / "ids.csv").read_text())
        assert "98761234" in text
        with pytest.raises(InputError, match="outside"):
            export(ids=folder / "ids.csv")

    def test_mturk(self, serve, export):
        server = serve(participants=2, recruitment={"recruiter": "mturk"})
        preview = Client(server, assignmentId="ASSIGNMENT_ID_NOT_AVAILABLE").join()
        assert (preview.state["error"], len(export().table("participants"))) == ("preview", 0)
        exits = [
            Client(server, workerId=who, assignmentId="a1", turkSubmitTo=host)
            .join()
            .advance()
            .state["exit"]
            for who, host in (("w1", "https://www.mturk.com"), ("w2", "https://other.example"))
        ]
        assert exits[0]["form"] == {
            "action": "https://www.mturk.com/mturk/externalSubmit",
            "fields": {"assignmentId": "a1", "code": exits[0]["code"]},
        }
        assert (exits[1]["form"], exits[0]["code"] == exits[1]["code"]) == (None, False)

    def test_each_exit_has_its_own_code(self, serve):
        names = ("no-consent", "failed-quiz", "wrong-device", "study-full", "withdrawn", "complete")
        quiz = [{"question": "?", "options": ["a", "b"], "answer": "b"}]
        server = serve(
            participants=1,
            procedure={"quiz": quiz},
            recruitment={"devices": "mouse", "smallest_screen": [900, 500]}
            | {"exits": {name: {"code": name.upper()} for name in names}},
        )
        returning = Client(server, participant="p")
        ends = [
            Client(server).join().send(choice=1).state,
            Client(server).join().advance(1).send(answers=[0]).send(answers=[0]).state,
            Client(server).join(touch_only=True).state,
            returning.join(screen=[400, 800]).state,
            Client(server).join().advance(1).send("withdraw").state,
            returning.join(screen=[1000, 600]).advance(1).send(answers=[1]).advance().state,
            Client(server).join().state,
        ]
        wanted = [*names[:3], "wrong-device", "withdrawn", "complete", "study-full"]
        assert [state["exit"]["code"] for state in ends] == [name.upper() for name in wanted]

    @pytest.mark.parametrize("name", ["HOME", "WUGLAB_SECRET", "WUGLAB_UNSET"])
    def test_an_exit_cannot_publish_other_secrets(self, serve, name):
        with pytest.raises(InputError, match=name):
            serve(recruitment={"exits": {"complete": {"code": f"${{{name}}}"}}})


def test_the_export_is_psych_ds(serve, export):
    server = serve(example("with-people"))
    assert wuglab.bots(server.url, 4, drop_out=0.5, seed=3).succeeded
    folder = export(include_bots=True).folder
    description = json.loads((folder / "dataset_description.json").read_text())
    assert (description["@context"], description["@type"]) == ("https://schema.org", "Dataset")
    assert "simulated" in description["description"]
    described = {each["name"] for each in description["variableMeasured"] if each["description"]}
    for file in (folder / "data").iterdir():
        *keywords, ending = file.name.split("_")
        assert ending == "data.csv"
        assert all(part.isalnum() for each in keywords for part in each.split("-"))
        header = file.read_text("utf-8").partition("\n")[0].split(",")
        assert len(set(header) & described) == len(header)
    simulated = wuglab.simulate(folder / "study.toml", "prototype", 1)
    trials = export(include_bots=True).table("trials")
    assert set(simulated) <= set(trials)
    assert set(simulated["phase"]) == set(trials["phase"])
    assert [file.name for file in export().folder.rglob("*unused*")] == []
    assert export().table("trials").empty


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"procedure": {"keys": ["f", "F"]}}, "2 different letters"),
        ({"procedure": {"practice": "animals"}}, "no effect on trials"),
        ({"procedure": {"lobby_seconds": 5}}, "without co-training"),
        ({"procedure": {"words": {"contine": "x"}}}, "continue"),
        ({"procedure": {"words": {"right": "{name}"}}}, "no {name}"),
        (
            {"procedure": {"quiz": [{"question": "?", "options": [1, 2], "answer": 3}]}},
            "option '3'",
        ),
        ({"recruitment": {"recruiter": "prolific"}}, "Prolific's code"),
        ({"recruitment": {"exits": {"complete": {"redirect": "javascript:1"}}}}, "redirect"),
        ({"recruitment": {"exits": {"done": {"code": "1"}}}}, "done"),
        ({"stimulus": None}, "something to look at"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        wuglab.serve(short_study(**changes), tmp_path / "s.db", 0, wait=False)
    assert list(tmp_path.iterdir()) == []


def test_other_files_are_not_taken_for_a_database(command, tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n" * 100)
    for arguments, message in (
        (("serve", "free-sort", "--db", tmp_path / "data.csv", "--port", 0), "not a database"),
        (
            ("serve", "free-sort", "--db", tmp_path / "no" / "s.db", "--port", 99999),
            "Cannot listen",
        ),
        (("serve", "free-sort", "--db", "mysql://me:word@x/y", "--port", 0), "postgresql://"),
        (("export", tmp_path / "none.db", "--out", tmp_path / "out"), "no database"),
    ):
        code, _, errors = command(*arguments)
        assert (code, message in errors, "word" in errors) == (2, True, False)
    assert (tmp_path / "data.csv").read_text() == "a,b\n" * 100


def test_the_server_starts_on_loopback_without_numba(tmp_path):
    code = (
        "import sys, wuglab\n"
        "with wuglab.serve('manifolds', sys.argv[1], 0, wait=False) as server:\n"
        "    print(server.url.split(':')[1], len(server.secret), 'numba' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "s.db"], text=True)
    assert output.split() == ["//127.0.0.1", "24", "False"]


SMALL = st.none() | st.integers(0, 3)
EVENTS = st.fixed_dictionaries(
    {"kind": st.sampled_from(["answer"] * 6 + ["move"] * 3 + ["log"])},
    optional={
        **dict.fromkeys(("choice", "card", "pile", "rt_ms"), SMALL),
        "answers": st.lists(SMALL | st.text(max_size=3), max_size=2),
        "what": st.sampled_from(["resume", "error"]),
    },
)


@given(st.sampled_from(["with-people", "two-chains"]), st.lists(EVENTS, min_size=60, max_size=60))
def test_any_event_is_stored_or_refused_and_replays_to_the_same_place(
    tmp_path_factory, name, events
):
    db = tmp_path_factory.mktemp("events") / "s.db"
    store = Store(example(name, recruitment=None), db)
    lab = store.load(0)
    run = lab.join(0, Join(token="t" * 22, visitor="v" * 22))
    # Good answers in between carry it on through the study.
    fillers = [{"choice": 0, "rt_ms": 1}, {"answers": [1]}, {}]
    for given_event in events:
        for fields in (given_event, *({"kind": "answer", **each} for each in fillers)):
            before = copy.deepcopy(run.progress)
            event = Event(seq=before.stored + 1, at=0, step=before.step, **fields)
            try:
                lab.record(0, run, [event])
                break
            except Refusal:
                assert run.progress == before
    store.commit(lab.take_changes())
    again = store.load(0).runs[1]
    store.close()
    assert (again.exit, again.progress.stored, again.tally) == (
        run.exit,
        run.progress.stored,
        run.tally,
    )
    assert run.exit or again.progress == run.progress
    assert wuglab.export(db, db.parent / "out").counts["runs"].tolist() == [1]
