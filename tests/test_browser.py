"""Every task in a real Chromium. The export must hold exactly what was done."""

import base64
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from serving import CODE, ENVIRONMENT, SECRET, Client, Person, Process, example, short_study, until

import wuglab

QUICK = {"blank_ms": 20, "feedback_ms": 60}
TYPED = '=HYPERLINK("x"), <img src=x onerror=alert(1)>\nü 🐟'


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def pixels(address):
    return np.array(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def drawn(study, items, condition=None):
    stimulus = study.stimuli[condition or next(iter(study.stimuli))]
    return [np.array(each) for each in stimulus.draw(np.array(items), study.space, study.folder)]


class Trials:
    def __init__(self, person):
        self.person, self.done, self.last = person, [], -1

    def wait(self):
        scene = self.person.page.locator(f'.trial[data-open]:not([data-open="{self.last}"])')
        self.last = int(scene.get_attribute("data-open"))
        return pixels(scene.locator("img").get_attribute("src"))

    def answer(self, choose, look=None):
        """`choose` goes from the picture to a button's text, or to None for no answer."""
        picture, page = self.wait(), self.person.page
        name = choose(picture)
        self.done.append((picture, name))
        if look:
            self.person.look(look)
        if name is None:
            page.locator(f'.trial[data-open="{self.last}"]').wait_for(state="detached")
        elif self.person.touch:
            self.person.press(name)
        else:
            key = page.locator(".option", has_text=name).locator("kbd").inner_text()
            page.keyboard.press(key if key == "Space" else key.lower())


@pytest.mark.parametrize("touch", [False, True])
def test_trials_across_a_reload_a_spell_offline_and_a_restart(chromium, tmp_path, touch):
    study = example("with-people", procedure=QUICK | {"break_every": 6, "size_cm": 5})
    low = drawn(study, [[2], [4]])

    def kind(picture):
        return "dax" if any(np.array_equal(picture, each) for each in low) else "wug"

    with Process(study, tmp_path / "s.db", tmp_path) as server:
        size = (390, 750) if touch else (1366, 657)
        person = Person(chromium, server.url + "?PROLIFIC_PID=abc123", touch, size)
        page, trials = person.page, Trials(person)
        person.read("ethics board", "I agree")
        page.locator("input[type=range]").press("ArrowRight")
        person.read("bank card")
        for answer in ("Yes", "No"):
            person.read("two kinds of shape" if answer == "Yes" else "Please read this again")
            person.read("work alone")
            person.click(page.get_by_label(answer))
            person.read("take notes")

        person.read("exactly the same")
        trials.answer(lambda _: "Continue")
        for _ in range(3):
            trials.answer(lambda _: "Different", "one-back")
        practice, trials.done = trials.done, []
        person.read("come in two kinds")
        person.read("practice is over")
        trials.done.append((trials.wait(), None))
        page.reload()  # its label has been seen, so it does not come again
        trials.answer(lambda _: "Continue", "observe")

        person.read("you will see the right answer")
        trials.answer(lambda picture: {"dax": "wug", "wug": "dax"}[kind(picture)], "classify")
        trials.answer(kind)
        trials.wait()
        page.reload()
        trials.last = -1
        trials.answer(kind)
        person.context.set_offline(True)
        for _ in range(3):
            trials.answer(kind)
        person.read("short break")
        trials.answer(kind)
        trials.answer(kind)  # a second block without a mistake ends the phase, even offline
        person.read("will not be told")
        page.get_by_text("No connection").wait_for()
        server.kill()
        person.context.set_offline(False)
        for name in ("dax", None, "wug"):
            trials.answer(lambda _, name=name: name)
        # The tab is closed with ten responses that the server has never seen.
        page.close()
        server.start()
        person.open(server.url + "?PROLIFIC_PID=ABC123")
        page = person.page
        for number in range(5):
            if number == 3:
                person.read("short break")
            trials.answer(lambda _: "wug")

        person.read("use a slider")
        slider = page.locator("input[type=range]")
        assert page.get_by_role("button", name="Continue").is_disabled()
        x, y = person.centre("input[type=range]")
        person.drag((x + 100, y), (x - 60, y))
        stop, seen = int(slider.input_value()), pixels(page.locator("img").get_attribute("src"))
        person.read("right on the border")
        page.get_by_label("anything").fill(TYPED)
        assert CODE not in page.content()
        person.read("Which hand")
        assert person.exit() == "complete"
        address = page.get_by_role("link", name="Finish").get_attribute("href")
        assert address == f"https://app.prolific.com/submissions/complete?cc={CODE}"
        person.close(server.url)

    export = wuglab.export(tmp_path / "s.db", tmp_path / "out")
    for name, done in (("practice", practice), ("trials", trials.done)):
        rows = export.table(name).query("task != 'slider'")
        wanted = [(name or "").lower().replace("continue", "") for _, name in done]
        assert rows["response"].fillna("").tolist() == wanted
        assert np.array_equal(drawn(study, rows[["x"]]), [picture for picture, _ in done])
    rows = export.table("trials")
    assert rows.groupby("phase", sort=False).size().tolist() == [2, 8, 8, 1]
    assert rows["trial"][rows["after_reload"]].tolist() == [1, 5, 14]
    assert rows["label"].notna().tolist() == [True] * 10 + [False] * 9
    assert rows["value"].iloc[-1] == pytest.approx(stop / 10)
    assert np.array_equal(drawn(study, [[stop / 10]])[0], seen)
    answered = rows[rows["response"].notna()]
    assert set(answered["input"]) == {"touch" if touch else "key"}
    assert answered["rt_ms"].between(0.1, 20_000).all()
    assert export.table("answers")["answer"].fillna("").tolist() == ["Yes", "No", "", "'" + TYPED]
    assert export.table("participants")["pixels_per_cm"][0] == pytest.approx(281 / 8.56)
    assert export.table("participants")["errors"][0] == 0


def all_in_view(person):
    person.centre(".table")
    boxes = person.page.locator(".card").evaluate_all(
        "all => all.map(c => c.getBoundingClientRect())"
        ".map(b => [b.left, b.top, b.right, b.bottom])"
    )
    low, high = np.array(boxes)[:, :2], np.array(boxes)[:, 2:]
    overlaps = ((low[:, None] < high) & (high[:, None] > low)).all(axis=2).sum() - len(boxes)
    size = list(person.page.viewport_size.values())
    return overlaps == 0 and (low >= 0).all() and (high <= size).all() and (high - low).min() > 50


def names_of(cards, study, condition):
    plan = study.boards[condition]
    known = {each.tobytes(): n for n, each in enumerate(drawn(study, plan.seen(), condition))}
    return [plan.cards.names[known[pixels(card["picture"]).tobytes()]] for card in cards]


@pytest.mark.parametrize("touch", [False, True])
def test_sorting_into_bins(chromium, tmp_path, touch):
    keys = wuglab.load_study("manifolds").keys | {"vary": None}
    keys |= {"analyses": None, "conditions": {"lit": keys["conditions"]["4-moons-h"]}}
    study = wuglab.Study(
        **keys | {"cards": {n: c for n, c in keys["cards"].items() if n != "grid"}}
    )
    with Process(study, tmp_path / "s.db", tmp_path) as server:
        person = Person(chromium, server.url, touch, (1180, 740) if touch else (1366, 657))
        page = person.page
        person.read("Welcome", "I agree")
        person.read("two lines that cross")
        person.read("fish and mammals")
        animals = {card["caption"]: number for number, card in enumerate(person.cards())}
        person.click(page.locator(f'[data-card="{animals["dolphin"]}"]'))
        assert sorted(page.locator(".lit").all_inner_texts()) == ["shark", "whale"]
        person.look("animals")
        for name, card in animals.items():  # all but the pinned dachshund go with the fish
            if name not in ("clownfish", "dachshund"):
                person.click(page.locator(f'[data-card="{card}"]'))
                person.press("Fish")
        person.press("Done")
        person.read("You put 9 of 18 cards in the right bin")

        cards = person.cards()
        names, made = names_of(cards, study, "lit"), []
        loose = [number for number, card in enumerate(cards) if card["pile"] < 0]
        assert (len(cards), len(loose), all_in_view(person)) == (82, 78, True)
        person.look("bins")
        pinned = next(number for number, card in enumerate(cards) if card["pile"] == 0)
        person.drag_card(pinned, 1)
        for card, pile in ((loose[0], 0), (loose[1], 1), (loose[0], 1), (loose[1], -1)):
            person.drag_card(card, pile)
            made.append((names[card], ["blue", "red", ""][pile]))
        before = person.cards()
        page.reload()
        assert person.cards() == before
        person.context.set_offline(True)
        server.kill()
        key = page.locator('.zone[data-pile="0"] kbd').text_content()
        page.locator(f'[data-card="{loose[1]}"]').focus()
        for _ in loose[1:]:
            assert page.get_by_role("button", name="Done").is_disabled()
            made.append((names[int(page.locator(".picked").get_attribute("data-card"))], "blue"))
            page.keyboard.press(key)
        assert all_in_view(person)
        person.look("bins-full")
        person.press("Done")
        person.click(page.get_by_label("6"))
        person.read("How sure")
        person.read("How did you decide")
        page.get_by_text("Saving your answers").wait_for()
        server.start()
        person.context.set_offline(False)
        assert person.exit() == "complete"
        person.close(server.url)

    export = wuglab.export(tmp_path / "s.db", tmp_path / "out")
    moves, sorts = export.table("moves").fillna({"pile": ""}), export.table("sorts")
    assert list(zip(moves["item"], moves["pile"], strict=True)) == made
    assert moves["input"].tolist() == ["touch" if touch else "mouse"] * 4 + ["key"] * 77
    assert moves["answered_at"].is_monotonic_increasing
    assert sorts[sorts["label"].isna()].set_index("item")["pile"].to_dict() == dict(made)
    assert export.table("answers")["answer"][0] == 6
    report = wuglab.analyze(study, export.path("sorts"), moves=export.path("moves"))
    assert report.tables["leaps"]["classifications"].tolist() == [80]


@pytest.mark.parametrize("touch", [False, True])
def test_free_sorting_and_its_screening(chromium, tmp_path, touch):
    keys = wuglab.load_study("free-sort").keys
    study = wuglab.Study(
        **keys
        | {"analyses": None, "conditions": {"named": keys["conditions"]["distinct-distinct"]}}
        | {"cards": {name: each for name, each in keys["cards"].items() if "distinct" in name}}
    )
    with wuglab.serve(study, tmp_path / "s.db", 0, wait=False) as server:
        person = Person(chromium, server.url, touch, (1180, 740) if touch else (1366, 657))
        page = person.page
        person.read("Welcome", "I agree")
        person.read("Archaeologists")
        person.read("some shapes")
        shapes = [base64.b64decode(card["picture"].partition(",")[2]) for card in person.cards()]
        # By shape with keys, or else all in one pile with taps, which fails the screening.
        for card, shape in enumerate(shapes):
            person.click(page.locator(f'[data-card="{card}"]'))
            if touch:
                person.press("Pile 1" if card else "New pile")
            else:
                page.keyboard.press("1" if b"v" in shape.partition(b"<path")[2][:30] else "2")
            person.centre(".table")
        person.look("shapes")
        person.press("Done")
        person.read("practice is over")

        cards = person.cards()
        names = names_of(cards, study, "named")
        assert {n: c["caption"] for n, c in zip(names, cards, strict=True) if c["caption"]} == {
            "d2": "dax",
            "d9": "fep",
            "d13": "wug",
        }
        assert all_in_view(person)
        person.look("piles-start")
        groups = [
            [n for n, name in enumerate(names) if (int(name[1:]) > 6) == big] for big in (0, 1)
        ]
        # From the outside in, so that no card lands on one that has yet to be moved.
        for group, left in zip(groups, (70, 700), strict=True):
            for place, card in enumerate(group):
                page.locator(f'[data-card="{card}"]').focus()
                spot = left + 95 * (place % 4), 130 + 125 * (place // 4)
                person.drag(person.centre(f'[data-card="{card}"]'), spot)
        person.drag((14, 560), (500, 45))
        page.reload()
        person.cards()
        assert page.get_by_text("Cards left: 10").is_visible()
        person.drag((600, 45), (1160, 560))
        person.centre(".table")
        person.look("piles")
        person.press("Done")
        assert person.exit() == "complete"
        person.close(server.url)

    export = wuglab.export(tmp_path / "s.db", tmp_path / "out")
    assert export.table("participants")["run_status"][0] == ("excluded" if touch else "complete")
    unused = "_set-unused" * touch
    sorts, moves = export.table(f"sorts{unused}"), export.table(f"moves{unused}")
    assert sorts["pile"].tolist() == [1] * 6 + [2] * 10
    assert moves["input"].tolist() == ["touch" if touch else "mouse"] * 16 + ["box"] * 16
    assert moves[["left", "top"]].notna().all(axis=None)


def test_a_second_tab_takes_over_and_a_lab_room_starts_afresh(chromium, tmp_path):
    with wuglab.serve(short_study(procedure=QUICK), tmp_path / "s.db", 0, wait=False) as server:
        person = Person(chromium, server.url)
        person.read("Welcome", "I agree")
        person.read("one picture at a time")
        first, trials = person.page, Trials(person)
        trials.answer(lambda _: "dax")
        trials.wait()
        person.open(server.url)
        person.read("not finished it", "That was me")
        trials.last = -1
        trials.answer(lambda _: "wug")
        first.keyboard.press("f")
        first.get_by_text("open in another tab").wait_for()
        person.read("will not be told")
        trials.answer(lambda _: "wug")
        trials.answer(lambda _: "dax")
        assert person.exit() == "complete"

        person.press("Start as a new")
        person.read("Welcome", "I do not agree")
        assert person.exit() == "no-consent"
        person.press("Start as a new")
        person.read("Welcome", "I agree")
        person.read("one picture at a time")
        trials.last = -1
        trials.answer(lambda _: "dax")
        person.press("Withdraw")
        person.look("withdraw")
        person.page.locator("dialog").get_by_role("button", name="Withdraw").click()
        assert person.exit() == "withdrawn"
        person.close(server.url)
    export = wuglab.export(tmp_path / "s.db", tmp_path / "out")
    assert export.table("participants")["exit"].tolist() == ["complete", "no-consent", "withdrawn"]
    assert export.table("trials")["response"].tolist() == ["dax", "wug", "wug", "dax"]
    assert not export.path("trials_set-unused").exists()


def test_a_response_is_timed_from_its_picture_and_the_next_needs_no_network(chromium, tmp_path):
    study = short_study(procedure={"blank_ms": 700, "fullscreen": True})
    with wuglab.serve(study, tmp_path / "s.db", 0, wait=False) as server:
        person = Person(chromium, server.url)
        person.read("Welcome", "I agree")
        person.read("fill your screen")
        person.read("one picture at a time")
        page, trials = person.page, Trials(person)
        page.keyboard.press("f")  # during the blank
        page.evaluate(
            """() => {
              window.times = [];
              const watcher = new MutationObserver(() => times.push(performance.now()));
              watcher.observe(stage, {subtree: true, attributeFilter: ["data-open"]});
              addEventListener("keydown", (event) => times.push(event.timeStamp));
            }"""
        )
        trials.wait()
        held = []
        page.route("**/api/**", lambda route: held.append(route))
        page.wait_for_timeout(300)
        page.keyboard.press("j")
        shown, pressed = page.evaluate("times")[:2]
        trials.answer(lambda _: "dax")
        page.get_by_text("will not be told").wait_for()
        assert (len(held), page.evaluate("Boolean(document.fullscreenElement)")) == (1, True)
        held[0].continue_()
        page.unroute("**/api/**")
        until(lambda: "outbox" not in page.evaluate("Object.keys(localStorage).join()"))
        person.close(server.url)
    first = wuglab.export(tmp_path / "s.db", tmp_path / "out").table("trials_set-unused").iloc[0]
    # The frame begins before its callbacks run, but the 700 ms blank must play no part.
    assert 0 <= first["rt_ms"] - (pressed - shown) + 1 < 350


def test_the_dashboard(chromium, tmp_path):
    markup = "<img src=x onerror=\"document.title='run'\">"
    study = wuglab.load_study("test-item-order").replace(title=markup, participants=2)
    with wuglab.serve(study, tmp_path / "s.db", 0, wait=False) as server:
        for name in ("seat.1", "seat.2"):
            Client(server, participant=name).join().advance()
        Client(server).join().advance(20).send("log", what="error", detail=markup)
        wuglab.bots(server.url, 6)
        person = Person(chromium, server.url + "dashboard", size=(1200, 900))
        page = person.page
        page.get_by_label("Secret").fill("wrong")
        person.read("wuglab dashboard", "Open")
        page.get_by_text("needs the dashboard's secret").wait_for()
        page.get_by_label("Secret").fill(SECRET)
        person.press("Open")
        assert markup in page.locator(".error").inner_text()
        assert (page.locator("main img").count(), page.locator("polyline").count()) == (0, 4)
        assert page.locator("#conditions").inner_text().count("1 of 2") == 2
        page.locator("#run-1").click()
        page.get_by_text("no reason given").wait_for()
        assert page.locator("#conditions").inner_text().count("0 of 2") == 1
        person.look("dashboard")
        with page.expect_download() as download:
            person.press("Download data")
        with zipfile.ZipFile(download.value.path()) as archive:
            trials = pd.read_csv(archive.open("data/table-trials_data.csv"))
        assert (set(trials["participant"]), len(trials)) == ({"p0002"}, 91)
        with person.context.expect_page() as pilot:
            page.get_by_role("link", name="Pilot link").last.click()
        pilot.value.get_by_text("Welcome").wait_for()
        person.press("Pilots")
        assert "R-to-L" in page.locator("#runs", has_text="pilot-").inner_text()
        person.press("Bots")
        page.get_by_text("no evidence about people").wait_for()
        person.look("dashboard-bots")
        person.requested = [each for each in person.requested if not each.startswith("blob:")]
        person.close(server.url)
