"""Adaptive phases, simulated and served."""

import numpy as np
import pytest
from scipy.special import entr
from serving import Client, Person, Process, example
from test_browser import Trials, drawn

import wuglab
from wuglab.learners.spec import as_model
from wuglab.simulation.adaptive import Picker, described

FIXED = [
    "exemplar(bandwidth=0.5, unlabeled_weight=1, lapse=0.1)",
    "prototype(prior_count=2, prior_scale=1, unlabeled_weight=1, lapse=0.1)",
    "static(slopes=3, offsets=1, lapse=0.1)",
]


def adaptive(goal="discriminate", trials=6, models=FIXED, **keys):
    phase = {"items": {"grid": True, "count": 9}, "feedback": goal == "teach"}
    phase["adaptive"] = {"goal": goal, "trials": trials, "models": models}
    return example("adaptive", phases={"test": phase}, truth={"boundary": 0.2}, **keys)


@pytest.mark.parametrize("goal", ["discriminate", "teach"])
def test_each_pick_is_the_best_one_by_plain_enumeration(goal):
    study, grid = adaptive(goal), np.linspace(-2, 2, 9)
    rows = wuglab.simulate(study, "exemplar(lapse=0.3)", 1, seed=2).astype(object)
    truth = (grid > 0.2).astype(int)
    for trial in range(10, 16):
        learners = [as_model(spec).start(study.space) for spec in FIXED]
        weights = np.ones(3)
        for row in rows[:trial].itertuples():
            weights *= [
                0.0005 + 0.999 * each.predict(row.x)["AB".index(row.response)] for each in learners
            ]
            for each in learners:
                each.learn(row.x, row.label)
        weights /= weights.sum()
        if goal == "discriminate":
            chances = np.array([[each.predict(x) for x in grid] for each in learners])
            worth = entr(np.tensordot(weights, chances, 1)).sum(1) - weights @ entr(chances).sum(2)
        else:
            worth = np.zeros(9)
            for weight, learner in zip(weights, learners, strict=True):
                state = learner.state
                for place, x in enumerate(grid):
                    learner.learn(x, "AB"[truth[place]])
                    worth[place] += weight * np.mean(
                        [learner.predict(y)[k] for y, k in zip(grid, truth, strict=True)]
                    )
                    learner.state = state
        assert worth[list(grid).index(rows["x"][trial])] == pytest.approx(worth.max(), abs=1e-9)
    assert rows["label"][10:].notna().all() == (goal == "teach")


def test_adapting_tells_models_apart_better_than_random_items():
    study = adaptive(trials=8)
    plain = example("adaptive", phases={"test": {"items": {"uniform": True, "count": 8}}})
    shares = [
        wuglab.recover(
            each,
            FIXED,
            by="participant",
            participants=80,
            repeats=1,
            rule="lapse",
            workers=1,
            progress=False,
        )
        .tables["recovery"]["share"][::4]
        .mean()
        for each in (plain, study)
    ]
    assert shares[1] > shares[0] + 0.05


def replayed(study, rows):
    """The items that the simulator's picker gives for the responses that were made."""
    picker = Picker.of(study.space, described(study, study.plans["all"][1]))
    items, codes = rows[["x"]].to_numpy(), {"A": 0, "B": 1}
    labels, responses = (rows[n].map(codes).fillna(-1).to_numpy(int) for n in ("label", "response"))
    picks = (
        picker.options(items[:n], labels[:n], responses[:n], False) for n in range(10, len(rows))
    )
    return [picker.items[each[0], 0] for each in picks]


def test_served_bots_get_the_simulators_picks(db, tmp_path):
    study = adaptive("teach", models=["exemplar", "prototype"], procedure={"break_every": 4})
    with wuglab.serve(study, db, 0, wait=False) as server:
        assert wuglab.bots(server.url, 4, "exemplar(lapse=0.5)", refresh=0.1).succeeded
        client = Client(server).join()
        first = next(n for n, step in enumerate(client.view["steps"]) if "pool" in step)
        assert [client.ask(f"ahead/{n}")[0] for n in (0, first, 999)] == [404, 409, 404]
        client.advance(first)
        assert client.ask("events", {"events": [client.event(choice=0, rt_ms=1, card=0)]})[0] == 422
        card = client.ask(f"ahead/{first}")[1][0]["card"]
        wrong = client.event(choice=0, rt_ms=1, card=card + 1)
        assert client.ask("events", {"events": [wrong]})[0] == 422
        assert [len(client.ask(f"ahead/{first + 1}")[1]), client.ask(f"ahead/{first + 2}")[0]] == [
            3,
            409,
        ]
    trials = wuglab.export(db, tmp_path / "out", include_bots=True).table("trials")
    for _, rows in trials.groupby("participant"):
        assert rows["x"][10:].tolist() == replayed(study, rows)
        assert (rows["label"] == np.where(rows["x"] > 0.2, "B", "A")).all()


def test_in_a_browser_the_next_item_is_there_before_the_response(chromium, tmp_path):
    study = adaptive(trials=8, procedure={"blank_ms": 20, "feedback_ms": 20})
    with Process(study, tmp_path / "s.db", tmp_path) as server:
        person = Person(chromium, server.url)
        page, trials = person.page, Trials(person)
        person.read("Welcome", "I agree")
        person.read("one picture at a time")
        for name in "ABBAABABAB":
            trials.answer(lambda _, name=name: name)
        with page.expect_response("**/ahead/14"):
            person.read("will not be told")
        server.kill()
        trials.answer(lambda _: "A")
        trials.answer(lambda _: "B")  # it was fetched ahead
        server.start()
        trials.answer(lambda _: "B")
        page.reload()
        for name in "ABAAB":
            trials.answer(lambda _, name=name: name)
        assert person.exit() == "complete"
        person.close(server.url)
    rows = wuglab.export(tmp_path / "s.db", tmp_path / "out").table("trials")
    assert rows["x"][10:].tolist() == replayed(study, rows)
    assert rows["response"].tolist() == [name for _, name in trials.done]
    assert np.array_equal(drawn(study, rows[["x"]]), [picture for picture, _ in trials.done])
