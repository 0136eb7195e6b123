// Free sorting. A pile is its cards, and its outline follows them.

import { COLOURS, Cards, setBox } from "./cards.js";
import { button, element, inputOf, word } from "./page.js";

const [MARGIN, LABEL] = [9, 24];
const ROOM_A_CARD = 4.5; // the table's area, in cards
const within = ([x, y], [left, top, right, bottom]) =>
  x >= left && x <= right && y >= top && y <= bottom;
const clamped = (share) => Math.round(1e4 * Math.min(1, Math.max(0, share))) / 1e4;

export class Piles extends Cards {
  outlines = element("div");

  constructor(display, board, pictures, signal, piles, places) {
    super(display, board, pictures, signal);
    this.cards = this.nodes.map((_, card) => card);
    this.piles = this.cards.map((card) => piles[card] ?? null);
    this.places = this.cards.map((card) => places[card] ?? this.#scattered(card));
    this.table.classList.add("free");
    this.table.prepend(this.outlines);
    this.table.onpointerdown = (press) => this.#onTable(press);
    this.hint.textContent = word("piles_hint");
    const withPicked = (pile) => (event) => this.#joinPicked(pile(), inputOf(event));
    const clear = (event) => {
      for (const card of this.#members(undefined)) this.#move(card, null, null, inputOf(event));
    };
    this.left.before(
      button(word("new_pile"), withPicked(() => this.#unused())),
      button(word("take_out"), withPicked(() => null)),
      button(word("clear_piles"), clear),
    );
    this.arrange();
  }

  // A loose grid. The server has shuffled the cards.
  #scattered(card) {
    const columns = Math.ceil(Math.sqrt(1.8 * this.cards.length));
    const rows = Math.ceil(this.cards.length / columns);
    const nudge = (step) => 0.5 + 0.2 * ((((card + 1) * step) % 1) - 0.5);
    const shares = [(card % columns) + nudge(0.755), Math.floor(card / columns) + nudge(0.57)];
    return [0.1 + (0.8 * shares[0]) / columns, 0.05 + (0.9 * shares[1]) / rows];
  }

  movable() {
    return true;
  }

  arrange() {
    const { clientWidth, clientHeight } = this.table;
    const room = Math.sqrt((clientWidth * clientHeight) / (ROOM_A_CARD * this.cards.length));
    const { naturalWidth, naturalHeight } = this.pictures[0];
    this.size = Math.floor(Math.min(room, Math.max(naturalWidth, naturalHeight, 80) + 6));
    const edge = this.size / 2 + MARGIN;
    this.origin = [edge, edge + LABEL];
    this.span = [clientWidth - 2 * edge, clientHeight - 2 * edge - 2 * LABEL];
    this.#draw();
  }

  // Those of one pile, or of any.
  #members(pile) {
    const belongs = (own) => (pile === undefined ? own !== null : own === pile);
    return this.cards.filter((card) => belongs(this.piles[card]));
  }

  #inUse() {
    return [...new Set(this.#members(undefined).map((card) => this.piles[card]))];
  }

  #unused() {
    let pile = 0;
    while (this.piles.includes(pile)) pile++;
    return pile;
  }

  #outline(cards, margin = MARGIN) {
    const along = (axis) => cards.map((card) => this.centres[card][axis]);
    const reach = this.size / 2 + margin;
    const [lows, highs] = [Math.min, Math.max].map((end) => [0, 1].map((n) => end(...along(n))));
    return [...lows.map((at) => at - reach), ...highs.map((at) => at + reach)];
  }

  #draw() {
    for (const card of this.cards) {
      const [pile, node] = [this.piles[card], this.nodes[card]];
      this.put(card, this.places[card].map((share, n) => this.origin[n] + share * this.span[n]));
      node.dataset.badge = pile === null ? "" : pile + 1;
      node.style.setProperty("--colour", pile === null ? "" : COLOURS[pile % COLOURS.length]);
      this.describe(card, pile !== null && word("pile", { number: pile + 1 }));
    }
    const outlines = this.#inUse().map((pile) => {
      const [left, top, right, bottom] = this.#outline(this.#members(pile));
      const label = button(word("pile", { number: pile + 1 }), (event) =>
        this.#joinPicked(pile, inputOf(event)),
      );
      label.onpointerdown = (event) => event.stopPropagation();
      const node = element("div", { className: "outline" }, label);
      node.style.setProperty("--colour", COLOURS[pile % COLOURS.length]);
      setBox(node, left, top, right - left, bottom - top);
      return node;
    });
    this.outlines.replaceChildren(...outlines);
    this.showLeft(this.cards.length - this.#members(undefined).length);
  }

  #move(card, pile, point, input) {
    if (point) this.places[card] = point.map((at, n) => clamped((at - this.origin[n]) / this.span[n]));
    this.piles[card] = pile;
    this.onMove(card, pile, input, this.places[card].map(clamped));
    this.#draw();
  }

  // A card joins the pile that it lands in, and stays in its own if it lands close by.
  dropped(card, point, input) {
    const own = this.piles[card];
    const others = (pile) => this.#members(pile).filter((each) => each !== card);
    const reaches = (pile, margin) => within(point, this.#outline(others(pile), margin));
    const landed = this.#inUse().filter((pile) => others(pile).length && reaches(pile, MARGIN));
    const stays = own !== null && (!others(own).length || reaches(own, this.size));
    const pile = landed.includes(own) ? own : (landed[0] ?? (stays ? own : null));
    this.#move(card, pile, point, input);
  }

  keyed(card, key) {
    if (key === "n") this.#join(card, this.#unused(), "key");
    else if (/^\d$/.test(key)) this.#join(card, key === "0" ? null : key - 1, "key");
  }

  #joinPicked(pile, input) {
    if (this.picked === null) return;
    this.#join(this.picked, pile, input);
    this.pick(null);
  }

  #join(card, pile, input) {
    if (pile === this.piles[card]) return;
    const members = pile === null ? [] : this.#members(pile);
    this.#move(card, pile, members.length ? this.#spaceNear(members, card) : null, input);
  }

  // The free spot that is closest to the middle of some cards.
  #spaceNear(members, card) {
    const [left, top, right, bottom] = this.#outline(members);
    const middle = [(left + right) / 2, (top + bottom) / 2];
    const table = [...this.origin, ...this.origin.map((at, n) => at + this.span[n])];
    const clear = ([x, y]) =>
      this.centres.every(
        ([u, v], each) => each === card || Math.max(Math.abs(u - x), Math.abs(v - y)) > this.size + 4,
      );
    for (let turn = 0; turn < 4000; turn++) {
      const radius = 0.2 * this.size * Math.sqrt(turn);
      const spot = [middle[0] + radius * Math.cos(2.4 * turn), middle[1] + radius * Math.sin(2.4 * turn)];
      if (within(spot, table) && clear(spot)) return spot;
    }
    return middle;
  }

  // A drag on the table draws a box. A click there moves the card that is picked.
  #onTable(press) {
    if (press.button || this.busy) return;
    const start = this.pointOf(press);
    const band = element("div", { className: "band" });
    const boxTo = (point) => [Math.min, Math.max].flatMap((end) => start.map((at, n) => end(at, point[n])));
    const stretch = (point) => {
      const [left, top, right, bottom] = boxTo(point);
      setBox(band, left, top, right - left, bottom - top);
      this.table.append(band);
    };
    this.follow(press, stretch, (dragged, event) => {
      band.remove();
      if (event && dragged) {
        const caught = this.cards.filter((card) => within(this.centres[card], boxTo(this.pointOf(event))));
        for (const card of caught) this.piles[card] = null;
        const pile = this.#unused();
        for (const card of caught) this.#move(card, pile, null, "box");
      } else if (event && this.picked !== null) {
        this.dropped(this.picked, start, inputOf(press));
      }
      this.pick(null);
    });
  }
}
