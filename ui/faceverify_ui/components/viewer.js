// A grid's pictures one at a time, over the whole window. A face in one can be named or corrected.

async function fetched(url) {
  const response = await fetch(url);
  if (!response.ok) throw Object.assign(new Error(await response.text()), { status: response.status });
  return response;
}

async function largePhoto(key) {
  const response = await fetched(`tiles/${key}/large`);
  const [width, height] = response.headers.get("X-Photo-Size").split(" ").map(Number);
  return { url: URL.createObjectURL(await response.blob()), width, height };
}

class Viewer {
  constructor(grid, position) {
    this.grid = grid;
    this.photos = new Map(); // by key: the one shown, and the next
    this.root = make("div", "fv-viewer", document.body);
    Object.assign(this.root, { role: "dialog", ariaLabel: "Photo", tabIndex: -1 });
    const top = make("div", "fv-viewer-top", this.root);
    buttonIn(top, "✕", () => this.close(), "fv-quiet").ariaLabel = "Close the photo";
    this.heading = make("div", "fv-viewer-heading", top);
    this.save = Object.assign(textIn(top, "a", "fv-button", "Save"), { download: "" });
    const middle = make("div", "fv-viewer-middle", this.root);
    this.stage = make("div", "fv-viewer-stage", middle);
    this.previous = Object.assign(buttonIn(middle, "‹", () => this.turn(-1), "fv-turn"), { ariaLabel: "Previous photo" });
    this.next = Object.assign(buttonIn(middle, "›", () => this.turn(1), "fv-turn"), { ariaLabel: "Next photo" });
    const foot = make("div", "fv-viewer-foot", this.root);
    this.chips = make("div", "fv-chips", foot);
    const tools = make("div", "fv-row", foot);
    this.hint = make("span", "fv-hint", tools);
    this.nameBox = nameBoxIn(tools, (name) => this.correct({ do: "name", name }));
    this.buttons = make("span", "fv-buttons", tools);
    reserveFoot(foot, "--fv-viewer-foot");
    this.onKey = this.onKey.bind(this);
    window.addEventListener("keydown", this.onKey);
    this.show(position);
  }

  close() {
    window.removeEventListener("keydown", this.onKey);
    this.root.remove();
    this.keepOnly();
    this.key = null;
    this.grid.viewerClosed(this.position);
  }

  onKey(event) {
    if (event.key === "Escape") return this.close();
    if (event.key === "Tab") return this.keepFocus(event);
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (step && !event.altKey && !event.target.matches("video") && !event.target.value) this.turn(step);
  }

  // The message bar, with its Undo, is the one thing outside that the viewer does not cover.
  keepFocus(event) {
    const controls = ":is(a, button:enabled, input, video)";
    const inside = [...this.root.querySelectorAll(controls), ...document.querySelectorAll(`.st-key-message ${controls}`)];
    const stops = inside.filter((control) => control.checkVisibility());
    const at = stops.indexOf(document.activeElement);
    stops.at(event.shiftKey ? Math.max(at, 0) - 1 : (at + 1) % stops.length).focus();
    event.preventDefault();
  }

  // A correction may take this picture out of the grid. It stays on show, and its successor has its position.
  get isListed() {
    return this.grid.tiles[this.position]?.[0] === this.key;
  }

  neighbour(step) {
    return this.position + (step > 0 && !this.isListed ? 0 : step);
  }

  turn(step) {
    if (this.grid.tiles[this.neighbour(step)]) this.show(this.neighbour(step));
  }

  show(position) {
    [this.key, this.title] = this.grid.tiles[position];
    Object.assign(this, { position, details: null, chosen: undefined });
    this.nameBox.value = "";
    this.stage.replaceChildren();
    this.root.focus();
    this.drawFrame();
    this.load();
  }

  gridChanged() {
    const position = this.grid.positions.get(this.key);
    this.position = position ?? Math.min(this.position, this.grid.tiles.length);
    this.drawFrame();
    this.load();
  }

  photo(key) {
    if (!this.photos.has(key)) this.photos.set(key, largePhoto(key).catch(({ message }) => ({ problem: message })));
    return this.photos.get(key);
  }

  keepOnly(...keys) {
    for (const [key, photo] of this.photos) {
      if (keys.includes(key)) continue;
      photo.then(({ url }) => url && URL.revokeObjectURL(url));
      this.photos.delete(key);
    }
  }

  async load() {
    const [key, following] = [this.key, this.grid.tiles[this.neighbour(1)]?.[0]];
    const turn = (this.latest = Symbol());
    this.keepOnly(key, following);
    const [details, photo] = await Promise.all([
      fetched(`tiles/${key}/details`)
        .then((reply) => reply.json())
        .catch(({ message, status }) => ({ faces: [], problem: message, status })),
      this.photo(key),
    ]);
    if (turn !== this.latest || key !== this.key) return;
    if (details.status === EXPIRED && this.isListed) {
      this.keepOnly();
      return this.grid.renew(); // The grid's reply calls `load` again.
    }
    Object.assign(this, { details, shown: { ...photo, problem: details.problem ?? photo.problem } });
    this.chosen ??= details.found;
    // A near match has no guess of its own, so it is asked about as the person whose results it is among.
    const found = details.faces.find(({ face }) => face === details.found);
    if (found && !found.who && this.isListed) Object.assign(found, details.foundAs);
    this.drawFrame();
    this.drawPicture();
    if (following) this.photo(following);
  }

  get face() {
    return this.details?.faces.find(({ face }) => face === this.chosen);
  }

  pick(face) {
    this.chosen = face.face;
    const video = this.stage.querySelector("video");
    if (video) video.currentTime = face.time;
    this.drawFrame();
    this.drawPicture();
    if (hasKeyboard) this.nameBox.focus();
  }

  correct(request) {
    const { face, who, owner } = this.face;
    this.root.focus();
    this.grid.request({ ...request, face: { face, who, owner } });
  }

  drawPicture() {
    const { details, shown, stage } = this;
    if (details.isVideo) {
      if (stage.querySelector("video")) return;
      const video = Object.assign(make("video", "", stage), { controls: true, preload: "auto" });
      video.onerror = () => this.drawProblem("This browser cannot play the video. Save it instead.");
      video.src = `tiles/${this.key}/original#t=${details.start}`;
    } else if (shown.problem) {
      this.drawProblem(shown.problem);
    } else {
      const chosen = this.face ? details.faces.indexOf(this.face) : null;
      drawPhoto(stage, { ...shown, faces: details.faces, chosen }, (position) => this.pick(details.faces[position]));
    }
  }

  drawProblem(text) {
    this.stage.replaceChildren();
    if (this.face?.crop) Object.assign(make("img", "fv-lone-face", this.stage), { src: this.face.crop, alt: "The face" });
    textIn(this.stage, "p", "", text);
  }

  drawFrame() {
    const { details, grid } = this;
    const place = this.isListed && `${(this.position + 1).toLocaleString()} of ${grid.tiles.length.toLocaleString()}`;
    const copies = details?.copies?.length && `also ${details.copies.join(", ")}`;
    const facts = [place, details?.taken, details?.path, copies].filter(Boolean).join(" · ");
    this.heading.replaceChildren();
    textIn(this.heading, "b", "", this.title || "A face");
    textIn(this.heading, "div", "", facts).title = facts;
    this.save.href = `tiles/${this.key}/original`;
    this.save.hidden = !details || Boolean(this.shown.problem && !details.isVideo);
    this.previous.hidden = !grid.tiles[this.neighbour(-1)];
    this.next.hidden = !grid.tiles[this.neighbour(1)];
    this.chips.replaceChildren();
    for (const face of details?.faces.filter(({ crop }) => crop) ?? []) {
      const label = [face.label || "No name", face.when].filter(Boolean).join(" · ");
      const chip = buttonIn(this.chips, label, () => this.pick(face), "fv-chip");
      chip.prepend(Object.assign(make("img", ""), { src: face.crop, alt: "" }));
      chip.ariaPressed = face === this.face;
    }
    this.drawTools();
  }

  drawTools() {
    const { details, face } = this;
    const hint = details?.faces.length ? "Click a face to name or correct it." : "No face is known here.";
    Object.assign(this.hint, { hidden: Boolean(face), textContent: details ? hint : "" });
    this.nameBox.form.hidden = !face;
    this.nameBox.describe(face?.who ? "Someone else? Type a name" : "Who is this? Type a name", this.grid.data.names);
    this.buttons.replaceChildren();
    const offer = (label, request, className) => {
      buttonIn(this.buttons, label, () => this.correct(request), className).disabled = this.grid.isWaiting;
    };
    if (face?.who && (!face.owner || face.disputed)) offer("It is them", { do: ["It is them", "selection"] }, "fv-primary");
    if (face?.who) offer("Not them", { do: ["Not them", "selection"] });
    for (const name of face?.listed ?? []) offer(`It is ${name}`, { do: "name", name });
  }
}
