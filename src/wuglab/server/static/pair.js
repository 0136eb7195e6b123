// Co-training. The server owns the board, and each of its messages has the whole of it.

import { Bins } from "./bins.js";
import { decoded, picturesOf } from "./pictures.js";
import { button, element, inputOf, pause, plugin, run, since, waitingFor, word } from "./page.js";

const SILENCE_MS = 10_000; // the server speaks every 3 s

// Connects again for as long as it takes. `onStatus` hears whether this is a connection's first.
function connect(onStatus, signal) {
  let socket, watchdog;
  const send = (message) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message));
  const drop = () => {
    clearTimeout(watchdog);
    socket.onclose = socket.onmessage = null;
    socket.close();
  };
  const again = () => {
    drop();
    run.link.onTrouble(true);
    pause(300 + 700 * Math.random()).then(open);
  };
  const watch = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(again, SILENCE_MS);
  };
  function open() {
    if (signal.aborted) return;
    let first = true;
    socket = new WebSocket(new URL("api/partner", location.href).href.replace(/^http/, "ws"));
    socket.onopen = () => send({ kind: "hello", token: run.link.token });
    socket.onclose = again;
    socket.onmessage = ({ data }) => {
      const status = JSON.parse(data);
      watch();
      run.link.onTrouble(false);
      if (status.stage === "ping") return send({ kind: "here" });
      onStatus(status, first);
      first = false;
    };
    watch();
  }
  signal.addEventListener("abort", drop);
  open();
  return send;
}

function lobby({ stage, seconds }, send) {
  const line = (name, values) => element("p", {}, word(name, values));
  const ready = (name) => button(word(name), () => send({ kind: "ready" }), "main");
  const parts = {
    waiting: () => [line("lobby"), line("lobby_limit", { minutes: Math.ceil(seconds / 60) })],
    asked: () => [line("ready_question"), ready("ready")],
    ready: () => [line("ready_waiting")],
    away: () => [line("away"), ready("wait_again")],
  };
  // Seen even when the tab is behind another.
  document.title = word(stage === "asked" ? "ready_question" : "title");
  return element("div", { className: `lobby ${stage}`, role: "status" }, ...parts[stage]());
}

class SharedBins extends Bins {
  movable(card) {
    return super.movable(card) && this.piles[card] < 0;
  }

  // `pending` is a move that the server has not yet confirmed.
  show({ stage, round, owed, piles, theirs, overruled }, pending) {
    this.locked = !owed || Boolean(pending);
    piles.forEach((pile, card) => {
      if (pile !== this.piles[card] && card !== pending?.card) this.place(card, pile);
      this.nodes[card].classList.toggle("theirs", theirs.includes(card));
    });
    const turn = stage === "finished" ? "all_sorted" : this.locked ? "their_turn" : "your_turn";
    const tossed = overruled && turn !== "their_turn" ? `${word("overruled")} ` : "";
    this.hint.textContent = tossed + word(turn, { round });
    this.table.dataset.turn = turn;
    this.done.disabled = stage !== "finished";
  }
}

export const PairPlugin = plugin("wuglab-pair", async (display, step, place, signal) => {
  let board, latest, pending, onset, paired;
  const pairing = new Promise((resolve) => (paired = resolve));
  const onStatus = (status, first) => {
    if (status.stage === "ended" || status.error === "token") return run.link.flush(true);
    if (status.error) {
      if (status.error === "illegal") pending = null;
    } else if (status.round) {
      if (status.round !== latest?.round) onset = performance.now();
      if (status.round !== pending?.round || status.piles[pending.card] >= 0) pending = null;
      if (pending && first) send(pending);
      latest = status;
      paired();
    } else {
      display.replaceChildren(lobby(status, send));
      display.querySelector("button")?.focus();
    }
    board?.show(latest, pending);
  };
  await waitingFor(run.link.flush(), "saving");
  const send = connect(onStatus, signal);

  await pairing;
  document.title = word("title");
  // Which view this is, and so which pictures, is settled only now.
  const pictures = await Promise.all((await waitingFor(picturesOf(place), "loading")).map(decoded));
  if (signal.aborted) return;
  display.replaceChildren();
  board = new SharedBins(display, step.board, pictures, signal, latest.piles);
  board.onMove = (card, bin, input) => {
    pending = { kind: "move", round: latest.round, card, bin, input, rt_ms: since(onset) };
    send(pending);
    board.show(latest, pending);
  };
  board.show(latest, pending);
  onset = performance.now();
  const click = await new Promise((resolve) => (board.done.onclick = resolve));
  run.link.record("answer", { step: place, input: inputOf(click) });
});
