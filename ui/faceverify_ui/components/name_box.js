// The controls that the grid and the viewer share.

function textIn(parent, tag, className, text) {
  return Object.assign(make(tag, className, parent), { textContent: text, dir: "auto" });
}

function buttonIn(parent, label, onclick, className = "") {
  return Object.assign(textIn(parent, "button", `fv-button ${className}`, label), { type: "button", onclick });
}

// Enter sends exactly what is typed. The list only offers the people who are enrolled.
function nameBoxIn(parent, onName) {
  const form = make("form", "fv-name-box", parent);
  const list = Object.assign(make("datalist", "", form), { id: `fv-names-${Math.random()}` });
  const input = Object.assign(make("input", "", form), { type: "text", dir: "auto", autocomplete: "off" });
  input.setAttribute("list", list.id);
  input.enterKeyHint = "done";
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = input.value.trim();
    input.value = "";
    if (typed) onName(typed);
  };
  input.describe = (label, names) => {
    input.placeholder = input.ariaLabel = label;
    if (list.names !== names) list.replaceChildren(...names.map((name) => new Option(name, name)));
    list.names = names;
  };
  return input;
}

// The message bar stays above whatever else is fixed to the foot of the window.
function reserveFoot(element, variable) {
  const { style } = document.documentElement;
  new ResizeObserver(() => style.setProperty(variable, `${element.offsetHeight}px`)).observe(element);
}

const hasKeyboard = matchMedia("(hover: hover)").matches; // On a phone, focusing a box would cover half the screen.
