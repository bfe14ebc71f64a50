// A list of folders to click. Streamlit's own buttons would read their names as Markdown.

export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.querySelector(".fv-folders")?.remove();
  const list = Object.assign(document.createElement("div"), { className: "fv-folders" });
  for (const name of data) {
    const onclick = () => setTriggerValue("enter", name);
    list.append(Object.assign(document.createElement("button"), { type: "button", textContent: name, onclick }));
  }
  parentElement.append(list);
}
