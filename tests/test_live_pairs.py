"""Co-training through the server: the lobby's rules, the sockets, and two real browsers."""

import json
import random
import secrets
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from serving import SECRET, Client, Person, Process, example, request
from test_browser import drawn, pixels
from websockets.sync.client import connect

import wuglab
from wuglab.server.messages import Event, Join, Refusal, Signal
from wuglab.server.store import Store

BOARD = {"policy": "co-training", "views": [["x1"], ["x2"]]}
LIMITS = {"lobby_seconds": 60, "ready_seconds": 10, "reconnect_seconds": 20, "idle_seconds": 30}


def chains(speed=1, **procedure):
    keys = example("two-chains").keys | {"conditions": None, "analyses": None, "participants": 500}
    keys["board"] |= BOARD | {"speed": speed}
    return wuglab.Study(**keys, procedure=LIMITS | procedure)


def diamond(*names):
    keys = wuglab.load_study("co-training").keys | {"vary": None}
    keys["conditions"] = {name: keys["conditions"][name] for name in names}
    keys["cards"] = {name: keys["cards"][name] for name in keys["board"]["cards"]}
    keys["analyses"][0] |= {"conditions": list(names), "tests": None}
    return wuglab.Study(**keys)


class World:
    """A Lab with a clock of its own, whose every change is committed."""

    def __init__(self, study, db, seed=0):
        self.store, self.now, self.seed = Store(study, db), 1000.0, seed
        self.restart()

    def restart(self):
        self.lab = self.store.load(self.now)
        self.lab.rng, self.connected = random.Random(f"{self.seed} {self.now}"), set()

    def commit(self):
        self.store.commit(self.lab.take_changes())

    def arrive(self, **more):
        token = secrets.token_hex(16)
        run = self.lab.join(self.now, Join(token=token, visitor=token, **more))
        events = [Event(seq=n + 1, kind="answer", at=0, step=n, choice=0) for n in range(2)]
        self.lab.record(self.now, run, events)
        self.signal(run.id, "hello")
        return run.id

    def signal(self, number, kind, **fields):
        self.lab.pairing.receive(self.now, self.lab.runs[number], Signal(kind=kind, **fields))
        self.connected.add(number)
        self.commit()

    def status(self, number):
        return self.lab.pairing.status(self.now, self.lab.runs[number])

    def disconnect(self, number):
        self.connected.discard(number)
        self.lab.pairing.disconnect(self.lab.runs[number])

    def wait(self, seconds):
        for _ in range(0, seconds, 2):
            self.now += 2
            for number in self.connected:
                self.lab.pairing.receive(self.now, self.lab.runs[number], Signal(kind="here"))
            self.lab.pairing.tick(self.now)
        self.commit()

    def pair(self):
        two = self.arrive(), self.arrive()
        for number in two:
            self.signal(number, "ready")
        return two

    def move(self, number, nth=0, bin=0):
        status = self.status(number)
        cards = [card for card, pile in enumerate(status.get("piles", ())) if pile < 0] or [0]
        self.signal(
            number, "move", round=status.get("round"), card=cards[nth % len(cards)], bin=bin
        )

    def exits(self):
        return [run.exit for run in self.lab.runs.values()]


@pytest.fixture
def world(db):
    made = []
    yield lambda **keys: made.append(World(chains(**keys), db)) or made[0]
    made[0].store.close()


ACTIONS = ["arrive"] * 3 + ["ready"] * 5 + ["play"] * 8 + ["move"] * 3
ACTIONS += ["wait", "wait", "hello", "disconnect", "withdraw", "restart"]


@settings(max_examples=40)
@given(st.integers(0, 10**9), st.sampled_from([1, 2]))
def test_any_history_keeps_the_rules(tmp_path_factory, seed, speed):
    db, rng = tmp_path_factory.mktemp("history") / "s.db", random.Random(seed)
    world, acknowledged, partner_of = World(chains(speed), db, seed), Counter(), {}
    world.pair()
    for action in rng.choices(ACTIONS, k=120):
        run = world.lab.runs[rng.choice(list(world.lab.runs)[-5:])]
        before = world.status(run.id)
        try:
            if action == "arrive":
                world.arrive()
            elif action in ("ready", "hello"):
                world.signal(run.id, action)
            elif action in ("play", "move"):
                if action == "play":
                    world.move(run.id, rng.randrange(3), rng.randrange(2))
                else:
                    wild = {name: rng.randrange(4) for name in ("round", "card", "bin")}
                    world.signal(run.id, "move", **wild)
                acknowledged[run.name] += 1
            elif action == "withdraw" and rng.random() < 0.3:
                event = Event(seq=run.progress.stored + 1, kind="withdraw", at=0)
                world.lab.record(world.now, run, [event])
                world.commit()
            elif action == "disconnect":
                world.disconnect(run.id)
            elif action == "wait":
                world.wait(rng.choice([2, 4, 12, 24]))
            elif action == "restart":
                boards = {n: match.state for n, match in world.lab.pairing.matches.items()}
                exits = world.exits()
                world.restart()
                assert boards == {n: m.state for n, m in world.lab.pairing.matches.items()}
                assert exits == world.exits()
                for number in rng.sample(list(world.lab.runs), len(exits))[1:]:
                    world.signal(number, "hello")
        except Refusal:
            assert (world.status(run.id), world.lab.changes.any_rows) == (before, False)
        members = [run.id for match in world.lab.pairing.matches.values() for run in match.runs]
        assert len(members) == len(set(members)) == 2 * len(world.lab.pairing.matches)
        for one, other in zip(members[::2], members[1::2], strict=True):
            assert partner_of.setdefault(one, other) == other or partner_of[other] == one
            partner_of.setdefault(other, one)
            assert world.lab.runs[one].side != world.lab.runs[other].side
    # Everyone is back and does nothing more, and still each wait has an end.
    for number in world.lab.runs:
        world.signal(number, "hello")
    world.wait(LIMITS["lobby_seconds"] + LIMITS["ready_seconds"] + 4)
    assert {world.status(number)["stage"] for number in world.lab.runs} <= {"ended", "finished"}
    withdrawn = {run.name for run in world.lab.runs.values() if run.exit == "withdrawn"}
    world.store.close()
    export = wuglab.export(db, db.parent / "out")
    moves = (
        export.path("moves_set-unused").exists() and export.table("moves_set-unused")["participant"]
    )
    stored = Counter([] if moves is False else moves)
    assert stored == {name: count for name, count in acknowledged.items() if name not in withdrawn}


def test_a_closed_tab_and_someone_who_is_not_ready_are_not_paired(world):
    world = world()
    closed = world.arrive()
    world.disconnect(closed)
    first, asleep = world.arrive(), world.arrive()
    world.signal(first, "ready")
    last = world.arrive()
    world.wait(12)
    for number in (first, last):
        world.signal(number, "ready")
    stages = [world.status(number)["stage"] for number in (closed, first, asleep, last)]
    assert stages == ["waiting", "playing", "away", "playing"]
    for _ in range(2):
        world.wait(26)
        world.move(first)
        world.move(last)
    assert world.exits() == ["no-partner", None, "no-partner", None]


def test_a_partner_who_leaves_or_idles_gives_the_other_a_paid_exit(world, db, tmp_path):
    world = world()
    pairs = [world.pair() for _ in range(4)]
    for one, other in pairs:
        world.move(one, 0)
        world.move(other, 1)
        world.move(one)
    for number in (pairs[0][1], *pairs[2], pairs[3][1]):
        world.disconnect(number)
    world.wait(16)
    world.signal(pairs[3][1], "hello")
    world.move(pairs[3][1])
    assert not any(world.exits())
    world.wait(16)
    assert world.exits() == ["partner-left", "timed-out"] * 2 + ["partner-left"] * 2 + [None] * 2
    sorts = (
        wuglab.export(db, tmp_path / "out")
        .table("sorts_set-unused")
        .query("participant == 'p0001'")
    )
    assert (len(sorts), set(sorts["round"].dropna())) == (12, {1})
    assert (sorts["board_finished"].any(), set(sorts["run_status"])) == (False, {"partner-left"})


def test_a_card_that_both_choose_stands_or_gets_a_logged_coin(world, db, tmp_path):
    world = world()
    two = world.pair()
    for card, bins in ((5, (1, 1)), (6, (0, 1))):
        for number, bin in zip(two, bins, strict=True):
            own = world.lab.runs[number].deal.drawn[2].index(card)
            world.signal(number, "move", round=card - 4, card=own, bin=bin)
    loser = [world.status(number)["overruled"] for number in two].index(True)
    sorts = wuglab.export(db, tmp_path / "out").table("sorts_set-unused").iloc[5:7]
    assert sorts["placed_by"].tolist() == ["both", "both"]
    assert sorts["pile"].tolist() == ["wug", ["wug", "dax"][loser]]
    assert sorts["coin"].fillna("").tolist() == [
        "",
        ["second", "first"][world.lab.runs[two[loser]].side],
    ]


@pytest.mark.parametrize("when", ["always", "nobody-comes"])
def test_a_model_can_be_the_partner_and_the_data_say_so(world, db, tmp_path, when):
    world = world(partner="nearest", partner_when=when)
    alone = world.arrive()
    assert (world.status(alone)["stage"] == "playing") == (when == "always")
    world.wait(62 * (when != "always"))
    while world.status(alone)["stage"] == "playing":
        world.move(alone)
        world.restart()
    world.lab.record(world.now, world.lab.runs[alone], [Event(seq=3, kind="answer", at=0, step=2)])
    world.commit()
    sorts = wuglab.export(db, tmp_path / "out").table("sorts" + "_set-unused" * (when != "always"))
    assert (set(sorts["partner"]), sorts["pile"].notna().all()) == ({"nearest"}, True)
    assert set(sorts["run_status"]) == {"complete" if when == "always" else "model-partner"}
    assert {"first", "second"} <= set(sorts["placed_by"])


def test_bots_never_pair_with_people(world):
    world = world()
    world.arrive(), world.arrive(bot="nearest")
    world.wait(4)
    assert [world.status(number)["stage"] for number in (1, 2)] == ["waiting"] * 2


def test_illegal_moves_are_refused_over_the_socket(db, monkeypatch):
    monkeypatch.setenv("WUGLAB_SECRET", SECRET)
    with wuglab.serve(chains(), db, 0, wait=False) as server:
        address = server.url.replace("http", "ws") + "api/partner"

        def exchange(socket, until, **signal):
            if signal:
                socket.send(json.dumps(signal))
            while (status := json.loads(socket.recv(20)))["stage"] != until:
                pass
            return status

        for token in ("x" * 22, Client(server).join().token):
            with connect(address) as stranger:
                assert exchange(stranger, "refused", kind="hello", token=token)["message"]
        clients = [Client(server).join().advance(2) for _ in range(2)]
        with connect(address) as one, connect(address) as other:
            exchange(one, "waiting", kind="hello", token=clients[0].token)
            assert clients[0].ask("pictures/2")[0] == 404
            assert b"waiting" in request(server.url, "dashboard/view", token=SECRET)[1]
            exchange(other, "asked", kind="hello", token=clients[1].token)
            exchange(one, "ready", kind="ready")
            theirs = exchange(other, "playing", kind="ready")
            piles = exchange(one, "playing")["piles"]
            assert b" and p000" in request(server.url, "dashboard/view", token=SECRET)[1]
            loose, pinned = [n for n, pile in enumerate(piles) if pile < 0], piles.index(0)
            good = {"kind": "move", "round": 1, "card": loose[0], "bin": 1}
            for change in (
                {"card": pinned},
                {"card": 12},
                {"bin": 2},
                {"round": 2},
                {"card": None},
            ):
                assert exchange(one, "refused", **good | change)["error"] == "illegal"
            after = exchange(one, "playing", **good)
            assert "Wait" in exchange(one, "refused", **good | {"card": loose[1]})["message"]
            # A token in a later message does not switch runs.
            exchange(one, "refused", **good | {"card": loose[1], "token": clients[1].token})
            assert clients[0].ask("events", {"events": [clients[0].event()]})[0] == 409
            assert exchange(one, "playing", kind="hello") == after
            assert exchange(other, "playing", kind="hello") == theirs


def test_200_arrivals_make_100_pairs(db, tmp_path):
    with wuglab.serve(chains(lobby_seconds=300, ready_seconds=60), db, 0, wait=False) as server:
        crowd = wuglab.bots(server.url, 200, refresh=0.02)
    assert crowd.outcomes["outcome"].tolist() == ["complete"] * 200
    sorts = wuglab.export(db, tmp_path / "out", include_bots=True).table("sorts")
    pairs = sorts.groupby("pair")[["participant", "view"]].nunique()
    assert pairs.to_numpy().tolist() == [[2, 2]] * 100


def test_bots_make_the_cross_in_pairs_and_the_diagonal_alone(tmp_path):
    study = diamond("CS", "FS", "NS")
    with wuglab.serve(study, tmp_path / "s.db", 0, wait=False) as server:
        assert wuglab.bots(server.url, 40, "nearest").succeeded
    export = wuglab.export(tmp_path / "s.db", tmp_path / "out", include_bots=True)
    sizes = export.table("participants")["condition"].value_counts()
    assert all(abs(sizes[name] - 40 * n / 107) < 2 for name, n in study.targets.items())
    tables = wuglab.analyze(study, export.path("sorts")).tables
    shares = tables["patterns-shares"].set_index("condition")
    assert (shares["cross"]["CS"], shares["diag"]["NS"], shares["diag"]["FS"]) == (1, 1, 1)
    assert tables["overview"]["sorts"].tolist() == [sizes["CS"] // 2, sizes["FS"], sizes["NS"]]
    assert tables["first-pick-distances"]["nearest"].tolist() == [1, 1]
    assert export.table("sorts").query("condition == 'FS'")["pair"].notna().all()


def test_two_browsers_finish_the_diamond_and_see_only_their_own_view(chromium, tmp_path):
    study = diamond("CS")
    plan, bins = study.boards["CS"], ["blue", "red"]
    with Process(study, tmp_path / "s.db", tmp_path) as server:
        people, replies = [], [[], []]
        for number in range(2):
            people.append(person := Person(chromium, "about:blank", touch=bool(number)))
            person.context.on("response", replies[number].append)
            person.page.goto(server.url)
            person.read("Welcome", "I agree")
            person.read("two kinds of card")
            person.read("You and a partner")
            if not number:
                person.page.get_by_text("Waiting for a partner").wait_for()
                person.look("lobby")
        for person in people:
            person.read("Are you ready", "I am ready")
        seen = [[pixels(card["picture"]).tobytes() for card in each.cards()] for each in people]
        traffic = [[reply.text() for reply in own if "/api/" in reply.url] for own in replies]
        made, turn = [[], []], 0
        while not people[0].page.get_by_text("All the cards are sorted").is_visible():
            turn += 1
            for number, person in enumerate(people):
                page = person.page
                page.get_by_text(f"Round {turn}:").wait_for()
                card = page.locator('.card[data-pile="-1"]').first.get_attribute("data-card")
                pile = (turn + number) % 2
                made[number].append((seen[number][int(card)], bins[pile]))
                if turn < 4:
                    person.drag_card(card, pile)
                    person.look(f"pair-{turn}")
                else:
                    page.locator(f'[data-card="{card}"]').focus()
                    page.keyboard.press(
                        page.locator(f'.zone[data-pile="{pile}"] kbd').text_content()
                    )
                if (turn, number) == (2, 0):
                    assert page.locator(".theirs").count() == 1
                    page.reload()
                    page.get_by_text("Waiting for your partner").wait_for()
                if (turn, number) == (5, 0):
                    server.kill()  # the other's move is made while it is down
            if turn == 5:
                server.start()
            people[0].page.locator('.table:not([data-turn="their_turn"])').wait_for()
        for person in people:
            person.press("Done")
            assert person.exit() == "complete"
            person.close(server.url)

    export = wuglab.export(tmp_path / "s.db", tmp_path / "out")
    sorts, moves = export.table("sorts"), export.table("moves")
    boards = [rows.reset_index() for _, rows in sorts.groupby("participant")]
    assert boards[0][["pair", "pile", "round", "placed_by"]].equals(
        boards[1][["pair", "pile", "round", "placed_by"]]
    )
    assert (len(sorts), sorts["pile"].notna().all(), sorts["round"].max()) == (160, True, turn)
    assert abs(np.corrcoef(boards[0]["position"], boards[1]["position"])[0, 1]) < 0.5
    for number, (person, board) in enumerate(zip(people, boards, strict=True)):
        own = board["view"][0]
        # Each picture is of the one feature, with the partner's held at the same value throughout.
        items = board[["x1", "x2"]].assign(**{n: board[n].mean() for n in {"x1", "x2"} - {own}})
        pictures = dict(zip(board["item"], (p.tobytes() for p in drawn(study, items)), strict=True))
        assert seen[number] == [pictures[item] for item in board.sort_values("position")["item"]]
        rows = moves[moves["participant"] == board["participant"][0]]
        assert [*zip(rows["item"].map(pictures), rows["pile"], strict=True)] == made[number]
        assert abs(np.corrcoef(board["position"], board.index)[0, 1]) < 0.5
        values = [*leaves([json.loads(text) for text in traffic[number] + person.frames])]
        sent = {pixels(each).tobytes() for each in values if str(each).startswith("data:")}
        assert sent == set(pictures.values())
        assert not {*values} & {*plan.cards.items.ravel(), *plan.cards.names, "x1", "x2"}


def leaves(value):
    if isinstance(value, dict | list):
        for entry in value.values() if isinstance(value, dict) else value:
            yield from leaves(entry)
    else:
        yield value
