// A grid that holds every tile's data, and has elements only for the rows in view. A tile is [key, title, label, note].

const LEAST_WIDTH = { photos: [112, 168], faces: [80, 104], people: [104, 136] }; // pixels, when narrow and when wide
const [NARROW, GAP, HEADING, CAPTION, AHEAD] = [640, 4, 44, 66, 300];
const EXPIRED = 410;
const REPLY_MS = 60_000;
const RENEW_MS = 20 * 60_000; // well within the life of the tiles' links

class Grid {
  constructor(parent) {
    this.root = make("div", "fv-grid", parent);
    this.top = make("div", "fv-row fv-grid-top", this.root);
    this.suggested = Object.assign(make("img", "fv-suggested", this.top), { alt: "The suggested person" });
    this.summary = Object.assign(make("div", "fv-summary", this.top), { dir: "auto" });
    this.promptBox = nameBoxIn(this.top, (name) => this.request({ do: "name", name }));
    this.wholeButtons = make("span", "fv-buttons", this.top);
    this.scroller = make("div", "fv-scroller", this.root);
    this.sheet = make("div", "fv-sheet", this.scroller);
    Object.assign(this.sheet, { role: "listbox", tabIndex: 0, ariaMultiSelectable: true });
    this.bar = Object.assign(make("div", "fv-row fv-selection", this.root), { role: "toolbar", ariaLabel: "Selection" });
    buttonIn(this.bar, "✕", () => this.select([]), "fv-quiet").ariaLabel = "Clear the selection";
    this.count = make("b", "", this.bar);
    this.moveBox = nameBoxIn(this.bar, (name) => this.request({ do: "name", name, keys: [...this.selected] }));
    this.selectionButtons = make("span", "fv-buttons", this.bar);
    reserveFoot(this.bar, "--fv-selection-foot");

    Object.assign(this, { selected: new Set(), drawn: new Map(), rows: [], active: 0, anchor: 0, queue: [] });
    this.sheet.onclick = (event) => this.onClick(event);
    this.sheet.onkeydown = (event) => this.onKey(event);
    this.bar.addEventListener("keydown", ({ key }) => key === "Escape" && this.select([]));
    this.promptBox.onkeydown = (event) => this.onShortcut(event);
    this.draw = this.draw.bind(this);
    for (const kind of ["scroll", "resize"]) window.addEventListener(kind, this.draw, { capture: true, passive: true });
    this.resizes = new ResizeObserver(() => this.sheet.clientWidth !== this.width && this.layOut());
    this.resizes.observe(this.sheet);
    this.renewal = setInterval(() => this.renew(), RENEW_MS);
  }

  remove() {
    for (const kind of ["scroll", "resize"]) window.removeEventListener(kind, this.draw, { capture: true });
    this.resizes.disconnect();
    clearInterval(this.renewal);
    clearTimeout(this.patience);
    this.viewer?.close();
    this.root.remove();
  }

  update(data, send) {
    const isNew = data.subject !== this.data?.subject;
    const wasRestarted = data.visit !== this.data?.visit; // The server then knows nothing of a request under way.
    Object.assign(this, { data, send, tiles: data.tiles });
    this.positions = new Map(data.tiles.map(([key], position) => [key, position]));
    this.selected = new Set(isNew ? [] : [...this.selected].filter((key) => this.positions.has(key)));
    if (isNew) this.promptBox.setCustomValidity("");
    if (isNew) this.active = this.anchor = this.scroller.scrollTop = 0;
    this.active = Math.max(0, Math.min(this.active, data.tiles.length - 1));
    this.root.className = `fv-grid fv-of-${data.kind}${data.short ? " fv-short" : ""}`;
    this.sheet.ariaLabel = { photos: "Photos", faces: "Faces", people: "People" }[data.kind];
    this.layOut();
    if (this.isWaiting && data.reply?.to === this.sent.id) this.onReply(data.reply);
    else if (this.isWaiting && wasRestarted) this.onReply({ done: false });
    this.drawBars();
    if (isNew || wasRestarted) this.viewer?.close();
    this.viewer?.gridChanged();
    if (isNew) this.focusPrompt();
  }

  focusPrompt() {
    if (this.data.prompt && hasKeyboard && !this.viewer) this.promptBox.focus({ preventScroll: true });
  }

  // Requests

  get isWaiting() {
    return Boolean(this.sent);
  }

  // Requests are sent one at a time. One with no keys is about all the tiles that are shown when its turn comes.
  request(request) {
    if (this.isWaiting) return void this.queue.push(request);
    const keys = request.keys ?? (request.face ? [] : [...this.positions.keys()]);
    this.sent = { ...request, keys, subject: this.data.subject, id: Math.random() };
    this.send("request", this.sent);
    this.patience = setTimeout(() => this.onReply({ done: false }), REPLY_MS);
    this.drawBars();
  }

  // Links also expire while the computer sleeps, and when another tab forgets someone.
  renew() {
    if (![this.sent, ...this.queue].some((request) => request?.do === "renew")) this.request({ do: "renew", keys: [] });
  }

  onReply({ done, download }) {
    const { keys, face } = this.sent;
    if (done && this.sent.do === "renew") this.fetchAbsentAgain();
    clearTimeout(this.patience);
    this.sent = null;
    if (download) Object.assign(make("a", ""), { href: download, download: "" }).click();
    else if (done && keys.length && !face) this.select([]);
    if (!done) this.stopTypingAhead();
    if (this.queue.length) this.request(this.queue.shift());
    this.drawBars();
  }

  fetchAbsentAgain() {
    for (const image of this.sheet.querySelectorAll(".fv-absent img")) image.removeAttribute("src");
    this.draw();
  }

  // After a refusal the same faces are still shown, and names that were typed meanwhile were meant for the next ones.
  stopTypingAhead() {
    const box = this.promptBox;
    this.queue = [];
    if (!box.value) return;
    box.setCustomValidity("The last name was not taken, so these are the same faces. Press Enter again if you mean them.");
    box.oninvalid = () => {
      box.select();
      box.addEventListener("keydown", () => box.setCustomValidity(""), { once: true });
    };
  }

  act([label, on]) {
    this.request({ do: [label, on], keys: on === "all" ? undefined : [...this.selected] });
    if (on === "all") this.focusPrompt();
  }

  // Selection

  select(keys) {
    const hadFocus = this.bar.contains(document.activeElement) || document.activeElement === document.body;
    this.selected = new Set(keys);
    this.drawBars();
    this.draw();
    if (hadFocus && !this.selected.size) {
      this.sheet.focus({ preventScroll: true });
      this.focusPrompt();
    }
  }

  toggle(position) {
    const keys = new Set(this.selected);
    if (!keys.delete(this.tiles[position][0])) keys.add(this.tiles[position][0]);
    [this.anchor, this.beforeRange] = [position, keys];
    this.select(keys);
  }

  extendTo(position) {
    if (!this.selected.size) this.beforeRange = [];
    const range = this.tiles.slice(Math.min(this.anchor, position), Math.max(this.anchor, position) + 1);
    this.select([...[...this.beforeRange].filter((key) => this.positions.has(key)), ...range.map(([key]) => key)]);
  }

  get canSelect() {
    return this.data.actions.some(([, on]) => on === "selection");
  }

  open(position) {
    if (this.data.hasViewer) this.viewer ??= new Viewer(this, position);
    else this.request({ do: "open", keys: [this.tiles[position][0]] });
  }

  viewerClosed(position) {
    this.viewer = null;
    this.sheet.focus({ preventScroll: true });
    if (this.root.isConnected && this.tiles[position]) this.moveTo(position);
    this.focusPrompt();
  }

  onClick(event) {
    const position = event.target.closest(".fv-tile")?.position;
    if (position === undefined) return;
    const selects = this.selected.size || event.ctrlKey || event.metaKey || event.target.matches(".fv-tick");
    this.active = position;
    if (this.canSelect && event.shiftKey && this.selected.size) this.extendTo(position);
    else if (this.canSelect && (selects || event.shiftKey)) this.toggle(position);
    else this.open(position);
  }

  onKey(event) {
    const { key, shiftKey } = event;
    if (!this.tiles.length || event.altKey) return;
    const target = this.targetOf(key);
    if (target !== undefined) {
      if (!this.selected.size) this.anchor = this.active;
      if (shiftKey && this.canSelect) this.extendTo(target);
      else [this.anchor, this.beforeRange] = [target, this.selected];
      this.moveTo(target);
    } else if (key === "Enter") this.open(this.active);
    else if (key === " " && this.canSelect) this.toggle(this.active);
    else if (key === "Escape") this.select([]);
    else if (key === "a" && (event.ctrlKey || event.metaKey) && this.canSelect) this.select(this.positions.keys());
    else return;
    event.preventDefault();
  }

  targetOf(key) {
    const rows = this.rows.filter(({ count }) => count);
    const at = rows.findLastIndex(({ first }) => first <= this.active);
    const inRow = (row) => (row ? row.first + Math.min(this.active - rows[at].first, row.count - 1) : this.active);
    const last = this.tiles.length - 1;
    const [ArrowLeft, ArrowRight] = [Math.max(0, this.active - 1), Math.min(last, this.active + 1)];
    return { ArrowLeft, ArrowRight, ArrowUp: inRow(rows[at - 1]), ArrowDown: inRow(rows[at + 1]), Home: 0, End: last }[key];
  }

  moveTo(position) {
    this.active = position;
    this.draw();
    this.drawn.get(this.tiles[position][0])?.scrollIntoView({ block: "nearest" });
  }

  onShortcut(event) {
    const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
    const pressed = event.ctrlKey || event.metaKey ? `Ctrl+${key}` : key;
    const action = this.data.actions.find(([, , , shortcut]) => shortcut === pressed);
    if (!action || event.altKey || event.shiftKey) return;
    event.preventDefault();
    if (!event.repeat && !this.isWaiting && !this.promptBox.value) this.act(action);
  }

  // Drawing

  drawBars() {
    const { prompt, summary, actions, names, canName } = this.data;
    const count = this.selected.size;
    this.summary.textContent = prompt?.question ?? summary;
    this.top.classList.toggle("fv-prompt", Boolean(prompt));
    this.top.inert = Boolean(prompt && count);
    this.suggested.hidden = !prompt?.face;
    if (prompt?.face) this.suggested.src = prompt.face;
    this.promptBox.form.hidden = !prompt;
    this.promptBox.describe("Type a name, then Enter", names);
    this.bar.hidden = !count;
    this.count.textContent = `${count.toLocaleString()} selected`;
    this.moveBox.form.hidden = !canName;
    this.moveBox.describe("Move to a person", names);
    this.drawButtons(this.wholeButtons, actions.filter(([, on]) => on === "all"));
    this.drawButtons(this.selectionButtons, actions.filter(([, on]) => on === "selection"));
    this.root.ariaBusy = this.isWaiting;
    this.root.classList.toggle("fv-selectable", this.canSelect);
    this.root.classList.toggle("fv-selecting", count > 0);
    this.viewer?.drawTools();
  }

  drawButtons(parent, actions) {
    if (parent.drawn !== JSON.stringify(actions)) {
      parent.drawn = JSON.stringify(actions);
      parent.replaceChildren();
      for (const action of actions) {
        const [label, , primary, shortcut] = action;
        buttonIn(parent, label, () => this.act(action), primary ? "fv-primary" : "").title = shortcut;
      }
    }
    for (const button of parent.children) button.disabled = this.isWaiting;
  }

  layOut() {
    const { kind, sections } = this.data;
    this.width = this.sheet.clientWidth;
    const columns = Math.max(1, Math.floor((this.width + GAP) / (LEAST_WIDTH[kind][+(this.width > NARROW)] + GAP)));
    this.side = (this.width + GAP) / columns - GAP;
    this.rows = [];
    let [top, first] = [0, 0];
    const add = (row) => {
      this.rows.push({ ...row, top, first });
      [top, first] = [top + row.height + GAP, first + row.count];
    };
    for (const [title, size] of sections) {
      if (title) add({ title, count: 0, height: HEADING });
      for (let left = size; left > 0; left -= columns) {
        add({ count: Math.min(left, columns), height: this.side + (kind === "people" ? CAPTION : 0) });
      }
    }
    this.sheet.style.height = `${top}px`;
    this.draw();
  }

  draw() {
    if (!(this.width && this.sheet.clientWidth)) return; // In a hidden tab, hundreds of empty rows would seem to be in view.
    const offset = this.sheet.getBoundingClientRect().top;
    const isNear = ({ top, height }) => offset + top + height > -AHEAD && offset + top < innerHeight + AHEAD;
    const holdsActive = ({ first, count }) => first <= this.active && this.active < first + count;
    const earlier = this.drawn;
    this.drawn = new Map();
    let previous = null;
    const place = (key, create, left, { top, height }, width) => {
      const element = earlier.get(key) ?? create();
      if (!element.isConnected) previous ? previous.after(element) : this.sheet.prepend(element);
      Object.assign(element.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
      earlier.delete(key);
      this.drawn.set(key, element);
      return (previous = element);
    };
    for (const row of this.rows.filter((row) => isNear(row) || holdsActive(row))) {
      if (row.title) place(`${row.first} ${row.title}`, () => textIn(null, "h4", "", row.title), 0, row, this.width);
      for (let column = 0; column < row.count; column++) {
        const [key] = this.tiles[row.first + column];
        this.fill(place(key, () => this.newTile(key), column * (this.side + GAP), row, this.side), row.first + column);
      }
    }
    for (const element of earlier.values()) {
      element.querySelector("img")?.removeAttribute("src"); // Its request would hold up those of the rows in view.
      element.remove();
    }
    const isAtEnd = this.rows.length && isNear(this.rows.at(-1));
    if (isAtEnd && this.data.hasMore && !this.isWaiting) this.request({ do: "more", keys: [] });
  }

  newTile(key) {
    const element = Object.assign(make("div", "fv-tile"), { role: "option", id: `fv-${key}` });
    const image = Object.assign(make("img", "", element), { alt: "", draggable: false });
    image.onerror = async () => {
      element.classList.add("fv-absent");
      const reply = await fetch(image.src).catch(() => null); // An image does not tell why it failed.
      if (reply?.status === EXPIRED && element.isConnected) this.renew();
    };
    image.onload = () => element.classList.remove("fv-absent");
    make("span", "fv-tick", element);
    const caption = make("div", "fv-caption", element);
    for (const className of ["fv-label", "fv-note"]) textIn(caption, "div", className, "");
    return element;
  }

  fill(element, position) {
    const [key, title, label, note] = this.tiles[position];
    const [image, , { firstChild, lastChild }] = element.children;
    const url = `tiles/${key}/${this.data.kind === "photos" ? "thumbnail" : "crop"}`;
    if (image.getAttribute("src") !== url) image.src = url;
    if (firstChild.textContent !== label) {
      const name = label.replace(/\?$/, ""); // A guess keeps its question mark when its name is cut short.
      firstChild.replaceChildren(textIn(null, "span", "", name), label.slice(name.length));
    }
    if (lastChild.textContent !== note) lastChild.textContent = note;
    element.title = element.ariaLabel = [title, label, note].filter(Boolean).join(", ") || "A face";
    Object.assign(element, { position, ariaSelected: this.selected.has(key) });
    element.classList.toggle("fv-active", position === this.active);
    if (position === this.active) this.sheet.setAttribute("aria-activedescendant", element.id);
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const grid = (parentElement.grid ??= new Grid(parentElement));
  grid.update(data, setTriggerValue);
  return () => {
    grid.remove();
    parentElement.grid = null;
  };
}
