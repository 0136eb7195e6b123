"""The whole loop, through the real protocol."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import SECRET, Process, request, short_study, until

import wuglab
from wuglab import InputError

KILLS = 20


def test_sigkill_under_load_loses_and_doubles_nothing(db, tmp_path):
    phase = {"feedback": 0.5, "items": {"uniform": True, "count": 400}}
    study = short_study(truth={"boundary": 5}, phases={"all": phase}, conditions={"a": {}, "b": {}})
    rng = random.Random(0)
    with Process(study, db, tmp_path) as server, ThreadPoolExecutor(1) as thread:
        sending = thread.submit(
            wuglab.bots, server.url, 40, "prototype(lapse=0.5)", pace=0.02, refresh=0.01
        )

        def progress():
            return request(server.url, "dashboard/view?pool=bots", token=SECRET)[1].count(
                b"<circle"
            )

        until(progress)
        for _ in range(KILLS):
            until(
                lambda: (
                    b'class="live"'
                    in request(server.url, "dashboard/view?pool=bots", token=SECRET)[1]
                )
            )
            time.sleep(rng.uniform(0.02, 0.2))
            assert not sending.done()
            server.kill()
            server.start()
        crowd = sending.result()
    assert crowd.outcomes["outcome"].tolist() == ["complete"] * 40
    trials = wuglab.export(db, tmp_path / "out", include_bots=True).table("trials")
    stored = trials.groupby("participant")["response"].agg(list).to_dict()
    assert stored == {bot.name: bot.responses for bot in crowd.bots}
    assert (len(trials), trials["condition"].value_counts().tolist()) == (16_000, [8000, 8000])


def test_serve_bots_export_compare_recovers_the_model(command, tmp_path):
    db, out = tmp_path / "s.db", tmp_path / "out"
    source = "exemplar(bandwidth=0.6, unlabeled_weight=0.2, lapse=0.1)"
    with wuglab.serve("test-item-order", db, 0, wait=False) as server:
        code, output, _ = command("bots", server.url, "--participants", 60, "--model", source)
    assert (code, "60 complete" in output) == (0, True)
    assert "Left out 60 bots" in command("export", db, "--out", out)[1]
    assert command("export", db, "--out", out, "--include-bots")[0] == 0
    models = ["exemplar", "exemplar(unlabeled=ignore)", "prototype"]
    table = out / "data" / "table-trials_data.csv"
    result = wuglab.compare(table, models, starts=3, folds=3, workers=1, progress=False)
    assert result.comparison["model"][0] == "exemplar"
    assert result.comparison["simulated"].all()
    fitted = result.fitted()
    assert fitted.bandwidth == pytest.approx((0.6,), rel=0.35)
    assert (fitted.unlabeled_weight, fitted.lapse) == pytest.approx((0.2, 0.1), rel=0.5)


def test_bots_do_what_the_simulator_does(tmp_path):
    model = "prototype(determinism=1e9)"
    with wuglab.serve("social-categories", tmp_path / "s.db", 0, wait=False) as server:
        wuglab.bots(server.url, 4, model)
    served = wuglab.export(tmp_path / "s.db", tmp_path / "out", include_bots=True).table("trials")
    predicted = wuglab.predict(served, model, study="social-categories").query("task == 'classify'")
    decided = predicted[predicted["p_B"] != 0.5]
    assert ((decided["p_B"] > 0.5) == (decided["response"] == "B")).all()
    sliders = [
        table[table["phase"] == "typical"]
        .groupby(["condition", "truth"], observed=True)["value"]
        .mean()
        for table in (
            served,
            wuglab.simulate("social-categories", model, 1).astype({"condition": str}),
        )
    ]
    assert sliders[0].tolist() == pytest.approx(sliders[1].tolist(), abs=2)


def test_bots_that_cannot_finish_say_so(command, tmp_path):
    with wuglab.serve("free-sort", tmp_path / "s.db", 0, wait=False) as server:
        with pytest.raises(InputError, match="needs fixed bins"):
            wuglab.bots(server.url, 2, "nearest")
        code, output, _ = command("bots", server.url + "?pilot=x&key=y", "--participants", 2)
        assert (code, "2 failed" in output) == (1, True)
    code, _, errors = command("bots", server.url, "--participants", 1, "--patience", 0.3)
    assert (code, "No answer" in errors) == (2, True)
