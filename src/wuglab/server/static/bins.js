// Sorting into bins. Cards lie in one grid, and each bin is some of its columns, so that all the
// cards stay in view however they are shared out. A bin that fills up takes a column from another.

import { COLOURS, Cards, setBox } from "./cards.js";
import { decoded, picturesOf } from "./pictures.js";
import { element, inputOf, nextFrame, plugin, run, since, word } from "./page.js";

const UNSORTED = -1;
const [HEADING, PADDING, GAP, LARGEST_CELL] = [34, 5, 10, 150];
const NAMED_COLOURS = { blue: "#0b63b8", red: "#c62f2f", green: "#00805e", orange: "#c4510a" };

export class Bins extends Cards {
  locked = false;

  constructor(display, board, pictures, signal, piles) {
    super(display, board, pictures, signal);
    this.piles = board.pins.map((pin, card) => (pin >= 0 ? pin : (piles[card] ?? UNSORTED)));
    this.order = [...board.sides];
    this.order.splice(Math.floor(board.bins.length / 2), 0, UNSORTED);
    this.zones = this.order.map((pile) => this.#zone(pile));
    this.table.prepend(...this.zones);
    board.pins.forEach((pin, card) => this.nodes[card].classList.toggle("pinned", pin >= 0));
    this.hint.textContent = word("bins_hint");
    this.arrange();
  }

  #zone(pile) {
    const name = this.board.bins[pile] ?? word("unsorted");
    const key = element("kbd", {}, String(this.board.sides.indexOf(pile) + 1));
    const heading = element("button", {}, element("span", {}, name), key);
    const zone = element("div", { className: "zone" }, heading);
    const colour = NAMED_COLOURS[name.toLowerCase()] ?? COLOURS[pile % COLOURS.length];
    if (pile !== UNSORTED) zone.style.setProperty("--colour", colour);
    zone.dataset.pile = pile;
    zone.onclick = (event) => {
      if (this.picked === null || !this.movable(this.picked)) return;
      this.#move(this.picked, pile, event.detail ? this.pointOf(event) : null, inputOf(event));
      this.pick(null);
    };
    return zone;
  }

  movable(card) {
    return this.board.pins[card] < 0 && !this.locked;
  }

  dropped(card, point, input) {
    const zone = this.starts.findLastIndex((_, each) => point[0] >= this.#leftOf(each) - GAP / 2);
    this.#move(card, this.order[Math.max(0, zone)], point, input);
  }

  keyed(card, key) {
    const pile = key === "0" ? UNSORTED : this.board.sides[key - 1];
    if (pile === undefined || pile === this.piles[card]) return;
    const from = this.centres[card];
    this.#move(card, pile, null, "key");
    // On to the nearest card that is still to be sorted.
    const waiting = this.nodes.map((_, each) => each).filter((each) => this.piles[each] < 0);
    const far = (each) => Math.hypot(...from.map((at, axis) => at - this.centres[each][axis]));
    const [next] = waiting.sort((one, other) => far(one) - far(other));
    if (pile !== UNSORTED) (this.nodes[next] ?? this.done).focus({ preventScroll: true });
  }

  #move(card, pile, point, input) {
    const changed = pile !== this.piles[card];
    this.place(card, pile, point);
    if (changed) this.onMove(card, pile === UNSORTED ? null : pile, input);
  }

  place(card, pile, point = null) {
    this.piles[card] = pile;
    this.cells[card] = null;
    this.wishes = point ? { [card]: point } : {};
    this.#settle();
  }

  arrange() {
    const { clientWidth, clientHeight } = this.table;
    const [count, zones] = [this.nodes.length, this.order.length];
    this.width = clientWidth - zones * 2 * PADDING - (zones - 1) * GAP;
    this.height = clientHeight - HEADING - 2 * PADDING;
    for (let cell = LARGEST_CELL; cell > 8; cell--) {
      this.rows = Math.max(1, Math.floor(this.height / cell));
      this.columns = Math.floor(this.width / cell);
      this.size = cell - 5;
      if (this.columns >= Math.floor(count / this.rows) + zones) break;
    }
    this.widths = this.#needs();
    for (let spare = this.columns - this.widths.reduce((a, b) => a + b); spare > 0; spare--) {
      this.widths[this.widths.indexOf(Math.min(...this.widths))]++;
    }
    [this.cells, this.wishes] = [this.nodes.map(() => null), {}];
    this.#settle();
  }

  // Each zone keeps a free cell.
  #needs() {
    const held = (pile) => this.piles.filter((each) => each === pile).length;
    return this.order.map((pile) => Math.floor(held(pile) / this.rows) + 1);
  }

  #leftOf(zone) {
    return (this.starts[zone] * this.width) / this.columns + zone * (2 * PADDING + GAP);
  }

  #centreOf(cell, zone) {
    const [column, row] = [Math.floor(cell / this.rows) - this.starts[zone], cell % this.rows];
    const x = this.#leftOf(zone) + PADDING + ((column + 0.5) * this.width) / this.columns;
    return [x, HEADING + PADDING + ((row + 0.5) * this.height) / this.rows];
  }

  #settle() {
    const needs = this.#needs();
    needs.forEach((need, zone) => {
      if (need <= this.widths[zone]) return;
      const slack = this.widths.map((width, each) => width - needs[each]);
      this.widths[slack.indexOf(Math.max(...slack))]--;
      this.widths[zone]++;
    });
    this.starts = this.widths.map((_, zone) => this.widths.slice(0, zone).reduce((a, b) => a + b, 0));
    this.order.forEach((pile, zone) => {
      const width = (this.widths[zone] * this.width) / this.columns + 2 * PADDING;
      setBox(this.zones[zone], this.#leftOf(zone), 0, width, this.table.clientHeight);
      this.#seat(pile, zone);
    });
    this.showLeft(this.piles.filter((pile) => pile === UNSORTED).length);
  }

  // A card stays in its cell for as long as that is in its zone.
  #seat(pile, zone) {
    const first = this.starts[zone] * this.rows;
    const free = new Set(Array.from({ length: this.widths[zone] * this.rows }, (_, n) => first + n));
    const own = this.nodes.map((_, card) => card).filter((card) => this.piles[card] === pile);
    for (const card of own.filter((each) => !free.delete(this.cells[each]))) {
      const wish = this.wishes[card] ?? (this.cells[card] === null ? null : this.centres[card]);
      const far = (cell) => {
        const [x, y] = this.#centreOf(cell, zone);
        return wish ? Math.hypot(x - wish[0], y - wish[1]) : 100 * y + x;
      };
      this.cells[card] = [...free].reduce((best, cell) => (far(cell) < far(best) ? cell : best));
      free.delete(this.cells[card]);
    }
    for (const card of own) {
      const node = this.nodes[card];
      if (!node.classList.contains("dragged")) this.put(card, this.#centreOf(this.cells[card], zone));
      node.dataset.pile = pile;
      const pinned = this.board.pins[card] >= 0 && word("pinned");
      this.describe(card, this.board.bins[pile] ?? word("unsorted"), pinned);
    }
  }
}

// For either kind of board of one's own.
export function boardPlugin(name, Kind) {
  return plugin(name, async (display, step, place, signal) => {
    const pictures = await Promise.all((await picturesOf(place)).map(decoded));
    const onset = await nextFrame();
    const { piles, places } = place === run.view.step ? run.view : { piles: {}, places: {} };
    const board = new Kind(display, step.board, pictures, signal, piles, places);
    const timing = (input) => ({ step: place, rt_ms: since(onset), input });
    board.onLit = (card) => run.link.log("pick", { step: place, position: card + 1 });
    board.onMove = (card, pile, input, at) =>
      run.link.record("move", { card, pile, place: at, ...timing(input) });
    const click = await new Promise((resolve) => (board.done.onclick = resolve));
    run.link.record("answer", timing(inputOf(click)));
  });
}
