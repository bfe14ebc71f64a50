// The parts of the Enrol form that only the browser can do: Enter, the focus, and noticing a restart.

const RESTARTED = "The server was restarted, so the photos that were waiting here were not enrolled. Add them again.";

export default function ({ parentElement, data, setTriggerValue }) {
  const form = document.querySelector(".st-key-enrol-form");
  const before = window.faceverifyEnrolForm; // It outlives this element, which a new session may draw afresh.
  window.faceverifyEnrolForm = data;

  const isNewSession = before && before.session !== data.session;
  if (isNewSession && before.waiting) {
    const notice = Object.assign(document.createElement("div"), { className: "fv-notice fv-unsure", role: "alert" });
    notice.textContent = RESTARTED;
    parentElement.append(notice);
  } else if (data.waiting) {
    parentElement.querySelector(".fv-notice")?.remove();
  }

  // On a touch screen, the focus would cover the page with a keyboard.
  const isNextPerson = before && !isNewSession && before.draft !== data.draft;
  if (isNextPerson && matchMedia("(hover: hover)").matches) form.querySelector("input")?.focus();

  // When Enter is let go, the box has sent its text. An Enter that ends an input method's word is left alone.
  form.onkeydown = ({ key, isComposing }) => {
    form.entered = key === "Enter" && !isComposing;
  };
  form.onkeyup = ({ key, target }) => {
    if (key !== "Enter" || !form.entered || !target.matches("input") || !data.waiting) return;
    form.entered = false;
    target.select(); // The next name can be typed at once.
    setTriggerValue("submit", true);
  };
}
