// Cards on a table, which a mouse, a finger or the keyboard can pick and move.

import { button, element, inputOf, isPlainKey, word } from "./page.js";

export const COLOURS = ["#0072b2", "#c4510a", "#00805e", "#a8508a", "#8a6d00", "#3d8fb8", "#57606a"];
export const DRAG_PIXELS = 5;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function setBox(node, x, y, width, height) {
  const pixels = (value) => `${Math.round(value)}px`;
  Object.assign(node.style, { left: pixels(x), top: pixels(y) });
  Object.assign(node.style, { width: pixels(width), height: pixels(height) });
}

export class Cards {
  picked = null;
  centres = [];
  table = element("div", { className: "table" });
  hint = element("p", { role: "status" });
  left = element("span", { className: "left" });
  done = button(word("done"), null, "main");

  // A subclass has movable(card), dropped(card, point, input), keyed(card, key) and arrange().
  constructor(display, board, pictures, signal) {
    Object.assign(this, { board, pictures, signal });
    this.nodes = pictures.map((picture, card) => {
      const caption = board.captions[card];
      const node = element("div", { className: "card", role: "button", tabIndex: -1 }, picture);
      if (caption) node.append(element("span", { className: "caption" }, caption));
      node.dataset.card = card;
      node.onpointerdown = (event) => this.#press(card, event);
      node.onfocus = () => this.pick(card);
      return node;
    });
    this.nodes[0].tabIndex = 0;
    this.table.append(...this.nodes);
    this.bar = element("div", { className: "bar" }, this.hint, this.left, this.done);
    display.append(element("div", { className: "board" }, this.table, this.bar));
    addEventListener("keydown", (event) => this.#key(event), { signal });
    addEventListener("resize", () => this.arrange(), { signal });
  }

  pointOf({ clientX, clientY }) {
    const { left, top } = this.table.getBoundingClientRect();
    return [clientX - left, clientY - top];
  }

  put(card, [x, y]) {
    this.centres[card] = [x, y];
    setBox(this.nodes[card], x - this.size / 2, y - this.size / 2, this.size, this.size);
  }

  describe(card, ...details) {
    const name = this.board.captions[card] || word("card", { number: card + 1 });
    this.nodes[card].ariaLabel = [name, ...details].filter(Boolean).join(", ");
  }

  showLeft(count) {
    this.left.textContent = word("cards_left", { count });
    this.done.disabled = count > 0;
  }

  pick(card) {
    if (card === this.picked) return;
    this.picked = card;
    const lit = this.board.edges.filter((edge) => edge.includes(card)).flat();
    this.nodes.forEach((node, each) => {
      node.classList.toggle("picked", each === card);
      node.classList.toggle("lit", each !== card && lit.includes(each));
      if (card !== null) node.tabIndex = each === card ? 0 : -1;
    });
    if (lit.length) this.onLit?.(card);
  }

  // Follows one pointer. `end` hears whether it was a drag, and gets no event if it was cancelled.
  follow(press, move, end) {
    const node = press.currentTarget;
    let dragging = false;
    this.busy = true;
    node.setPointerCapture(press.pointerId);
    node.onpointermove = (event) => {
      if (event.pointerId !== press.pointerId) return;
      const distance = Math.hypot(event.clientX - press.clientX, event.clientY - press.clientY);
      dragging ||= distance > DRAG_PIXELS;
      if (dragging) move(this.pointOf(event));
    };
    node.onpointerup = node.onpointercancel = (event) => {
      if (event.pointerId !== press.pointerId) return;
      node.onpointermove = node.onpointerup = node.onpointercancel = null;
      this.busy = false;
      end(dragging, event.type === "pointerup" ? event : null);
    };
  }

  #press(card, press) {
    press.stopPropagation();
    if (press.button || this.busy) return;
    const node = this.nodes[card];
    this.pick(card);
    node.focus({ preventScroll: true });
    if (!this.movable(card)) return;
    const grip = this.pointOf(press).map((at, axis) => at - this.centres[card][axis]);
    const centreAt = (point) => point.map((at, axis) => at - grip[axis]);
    const move = (point) => {
      const [x, y] = centreAt(point);
      node.classList.add("dragged");
      setBox(node, x - this.size / 2, y - this.size / 2, this.size, this.size);
    };
    this.follow(press, move, (dragged, event) => {
      node.classList.remove("dragged");
      this.put(card, this.centres[card]);
      if (!dragged || !event || !this.movable(card)) return;
      this.dropped(card, centreAt(this.pointOf(event)), inputOf(press));
      this.pick(null);
    });
  }

  #key(event) {
    const arrow = ARROWS[event.key];
    if (arrow && !document.querySelector("dialog[open]")) {
      event.preventDefault();
      const next = this.picked === null ? 0 : this.#neighbour(this.picked, arrow);
      this.pick(next);
      this.nodes[next].focus({ preventScroll: true });
    } else if (this.picked !== null && isPlainKey(event) && this.movable(this.picked)) {
      // By position too, since some keyboards have digits only with Shift.
      const digit = /^(Digit|Numpad)(\d)$/.exec(event.code)?.[2];
      this.keyed(this.picked, digit ?? event.key.toLowerCase());
    }
  }

  // The nearest in that direction, with a preference for straight ahead.
  #neighbour(card, [across, down]) {
    const [x, y] = this.centres[card];
    const costs = this.centres.map(([u, v]) => {
      const ahead = (u - x) * across + (v - y) * down;
      return ahead > 1 ? ahead + 2 * Math.abs((u - x) * down + (v - y) * across) : Infinity;
    });
    const least = Math.min(...costs);
    return least < Infinity ? costs.indexOf(least) : card;
  }
}
