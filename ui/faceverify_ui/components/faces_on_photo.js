// A photo with a box and a label on each face. The photo, the camera and the viewer all draw with it.

const FACE_SHARE = 0.4; // of the frame, for a face that is zoomed to
const MOST_ZOOM = 12;

function make(tag, className, parent) {
  const element = Object.assign(document.createElement(tag), { className });
  parent?.append(element);
  return element;
}

const percent = (share) => `${(100 * share).toFixed(3)}%`;

// Draws into `parent`, or updates what it drew there before, and returns the frame (.fv-photo).
// The frame is as large as fits its parent's width and the CSS length --fv-photo-height.
// A face is {box: [x1, y1, x2, y2], label, tone}. `chosen` is a position in `faces`.
function drawPhoto(parent, { url, width, height, faces, chosen = null }, onPick) {
  const frame = parent.querySelector(".fv-photo") ?? newFrame(parent);
  const [stage, zoom] = frame.children;
  const image = stage.querySelector("img") ?? Object.assign(make("img", "", stage), { alt: "The photo" });
  if (image.getAttribute("src") !== url) {
    image.src = url;
    frame.zoomed = false;
  }
  frame.style.setProperty("--fv-aspect", width / height);
  drawFaces(frame, { width, height, faces, chosen }, onPick);

  const face = faces[chosen];
  const applyZoom = () => {
    const view = viewOf(frame.zoomed && face?.box, width, height);
    Object.assign(stage.style, view);
    zoom.textContent = frame.zoomed ? "Whole photo" : "Zoom to face";
    placeLabels(frame);
  };
  zoom.hidden = !face || scaleFor(face.box, width, height) < 1.3;
  zoom.onclick = () => {
    frame.zoomed = !frame.zoomed;
    applyZoom();
  };
  applyZoom();
  return frame;
}

function newFrame(parent) {
  const frame = make("div", "fv-photo", parent);
  make("div", "fv-stage", frame);
  Object.assign(make("button", "fv-zoom", frame), { type: "button", hidden: true });
  new ResizeObserver(() => placeLabels(frame)).observe(frame.firstChild);
  return frame;
}

// The boxes are reused, so that one keeps the keyboard's focus and a camera's boxes glide.
function drawFaces(frame, { width, height, faces, chosen = null }, onPick) {
  const stage = frame.firstChild;
  const boxes = [...stage.querySelectorAll(".fv-box")];
  boxes.splice(faces.length).forEach((box) => box.remove());
  faces.forEach(({ box: [x1, y1, x2, y2], label, tone }, position) => {
    const box = boxes[position] ?? Object.assign(make("button", "", stage), { type: "button" });
    const tag = box.firstChild ?? Object.assign(make("span", "", box), { dir: "auto" });
    box.className = `fv-box fv-tone-${tone ?? "plain"}${position === chosen ? " fv-chosen" : ""}`;
    box.disabled = !onPick;
    box.onclick = () => onPick(position);
    box.setAttribute("aria-label", `Face ${position + 1}${label ? `: ${label}` : ""}`);
    box.setAttribute("aria-pressed", position === chosen);
    tag.textContent = label ?? "";
    const [left, top] = [percent(x1 / width), percent(y1 / height)];
    Object.assign(box.style, { left, top, width: percent((x2 - x1) / width), height: percent((y2 - y1) / height) });
  });
  placeLabels(frame);
}

function scaleFor([x1, y1, x2, y2], width, height) {
  return Math.max(1, Math.min(MOST_ZOOM, FACE_SHARE * Math.min(width / (x2 - x1), height / (y2 - y1))));
}

// The stage grows instead of being scaled, so that lines and labels keep their size.
function viewOf(box, width, height) {
  const scale = box ? scaleFor(box, width, height) : 1;
  const offset = (middle) => percent(Math.min(0, Math.max(1 - scale, 0.5 - scale * middle)));
  const [x1, y1, x2, y2] = box || [0, 0, width, height];
  const [left, top] = [offset((x1 + x2) / 2 / width), offset((y1 + y2) / 2 / height)];
  return { left, top, width: percent(scale), height: percent(scale) };
}

// A label goes under its face, or else over it. One that would cover another is shown only when its face is pointed at.
function placeLabels(frame) {
  const bounds = frame.getBoundingClientRect();
  const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const rank = (box) => -2 * box.matches(".fv-chosen") - box.matches(".fv-tone-good");
  const measured = [...frame.querySelectorAll(".fv-box")]
    .sort((a, b) => rank(a) - rank(b))
    .map((box) => ({ tag: box.firstChild, face: box.getBoundingClientRect(), size: box.firstChild.getBoundingClientRect() }));
  const taken = [];
  for (const { tag, face, size } of measured.filter(({ tag }) => tag.textContent)) {
    const centred = (face.left + face.right - size.width) / 2;
    const left = Math.max(bounds.left + 2, Math.min(centred, bounds.right - size.width - 2));
    const places = [face.bottom + 3, face.top - size.height - 3, face.bottom - size.height - 3]
      .map((top) => ({ left, top, right: left + size.width, bottom: top + size.height }))
      .filter((place) => place.top >= bounds.top && place.bottom <= bounds.bottom);
    const free = overlap(face, bounds) && places.find((place) => !taken.some((other) => overlap(place, other)));
    if (free) taken.push(free);
    tag.className = free ? "" : "fv-crowded";
    tag.style.left = `${left - face.left}px`;
    tag.style.top = `${((free || places[0])?.top ?? face.top) - face.top}px`;
  }
}
