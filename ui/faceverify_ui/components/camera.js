// Shows the camera, posts its frames to the server one at a time, and draws what the server saw in each.

const LONG_SIDE = 1280;
const FRAME_MS = 200; // the least time between frames
const RETRY_MS = 1000;
const PROBLEMS = {
  NotAllowedError: "The browser may not use the camera. Allow it for this site, then try again.",
  NotFoundError: "No camera was found. Plug one in, or upload a photo.",
  NotReadableError: "The camera is busy. Close the other program that uses it, then try again.",
};

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Camera {
  constructor(parent) {
    this.root = make("div", "fv-camera", parent);
    this.status = make("div", "fv-notice", this.root);
    this.status.setAttribute("role", "status");
    this.frame = newFrame(this.root);
    this.video = Object.assign(make("video", "", this.frame.firstChild), { muted: true, playsInline: true });
    this.video.onresize = () => this.frame.style.setProperty("--fv-aspect", this.video.videoWidth / this.video.videoHeight);
    this.steps = make("div", "fv-steps", this.root);
    const buttons = make("div", "fv-camera-buttons", this.root);
    const button = (textContent, onclick) => Object.assign(make("button", "", buttons), { type: "button", textContent, onclick });
    this.shutter = button("Take photo", () => (this.shooting = true));
    this.switcher = Object.assign(button("Switch camera", () => this.switch()), { hidden: true });
    button("Close camera", () => this.tell("close", true));
    this.canvas = document.createElement("canvas");
    this.open({ facingMode: "user" });
    this.run();
  }

  async open(which) {
    this.release();
    this.shutter.disabled = true;
    this.say({ text: "Starting the camera." });
    if (!navigator.mediaDevices) return this.fail("Browsers allow the camera only on localhost or over HTTPS.");
    try {
      this.stream = await navigator.mediaDevices.getUserMedia({ video: { ...which, width: { ideal: LONG_SIDE } } });
      if (this.stopped) return this.release();
      const [track] = this.stream.getVideoTracks();
      track.onended = () => this.fail("The camera was unplugged. Close it, then try again.");
      this.mirrored = track.getSettings().facingMode !== "environment";
      this.video.classList.toggle("fv-mirrored", this.mirrored);
      this.video.srcObject = this.stream;
      await this.video.play();
      this.frame.hidden = this.shutter.disabled = false;
      this.devices = (await navigator.mediaDevices.enumerateDevices()).filter(({ kind }) => kind === "videoinput");
      this.switcher.hidden = this.devices.length < 2;
      this.root.scrollIntoView({ block: "nearest" });
    } catch (error) {
      this.fail(PROBLEMS[error.name] ?? "The camera could not be started.");
    }
  }

  switch() {
    const next = this.devices.findIndex(({ deviceId }) => deviceId === this.deviceId) + 1;
    this.open({ deviceId: { exact: this.devices[next % this.devices.length].deviceId } });
  }

  get deviceId() {
    return this.stream?.getVideoTracks()[0].getSettings().deviceId;
  }

  async run() {
    while (!this.stopped) {
      const due = pause(FRAME_MS);
      if (this.stream?.active && !this.shutter.disabled && !document.hidden) {
        await this.send().catch(() => {
          this.show({ text: "The server does not answer.", tone: "bad" });
          return pause(RETRY_MS);
        });
      }
      await due;
    }
  }

  // Both sides shrink alike, and the frame is not mirrored: a face in other proportions matches strangers.
  async send() {
    const { videoWidth, videoHeight } = this.video;
    const scale = Math.min(1, LONG_SIDE / Math.max(videoWidth, videoHeight));
    const [width, height] = [Math.round(scale * videoWidth), Math.round(scale * videoHeight)];
    Object.assign(this.canvas, { width, height }).getContext("2d").drawImage(this.video, 0, 0, width, height);
    const address = this.shooting ? `${this.data.url}?shoot` : this.data.url;
    this.shooting = false;
    const body = await new Promise((resolve) => this.canvas.toBlob(resolve, "image/jpeg", 0.92));
    const reply = await fetch(address, { method: "POST", body });
    if (this.stopped) return;
    if (reply.status === 404) { // The server no longer knows this camera, as after a restart.
      this.tell("close", true);
      return pause(RETRY_MS);
    }
    const view = await reply.json();
    this.show(view, width, height);
    if (view.shots > Math.max(this.data.shots, this.told ?? 0) || view.done) {
      this.told = view.shots;
      this.tell("shot", view.shots);
      if (view.done) await pause(RETRY_MS);
    }
  }

  show({ faces = [], steps = [], ...words }, width, height) {
    const flipped = ({ box: [x1, y1, x2, y2], ...rest }) => ({ box: [width - x2, y1, width - x1, y2], ...rest });
    drawFaces(this.frame, { width, height, faces: this.mirrored ? faces.map(flipped) : faces }, null);
    const isTaller = steps.length > this.steps.children.length;
    this.steps.replaceChildren();
    for (const [textContent, taken] of steps) Object.assign(make("span", taken ? "fv-taken" : "", this.steps), { textContent });
    this.say(words);
    if (isTaller) this.root.scrollIntoView({ block: "nearest" }); // The steps have pushed the buttons down.
  }

  say({ heading = "", text = "", note = "", tone = "plain" }) {
    const said = JSON.stringify([heading, text, note, tone]);
    if (said === this.said) return; // A screen reader would read it out again.
    this.said = said;
    this.status.className = `fv-notice fv-${tone}`;
    this.status.replaceChildren();
    for (const [tag, textContent] of [["b", heading], ["div", text], ["small", note]]) {
      if (textContent) Object.assign(make(tag, "", this.status), { textContent, dir: "auto" });
    }
  }

  fail(text) {
    this.release();
    this.frame.hidden = this.shutter.disabled = true;
    this.show({ text, tone: "bad" });
  }

  release() {
    this.stream?.getTracks().forEach((track) => track.stop());
  }

  stop() {
    this.stopped = true;
    this.release();
  }
}

export default function ({ parentElement, data, setTriggerValue }) {
  const camera = (parentElement.camera ??= new Camera(parentElement));
  Object.assign(camera, { data, tell: setTriggerValue });
  return () => camera.stop();
}
