// A name box by itself. It takes the focus as it appears, so that a click on a face can be followed by typing.
export default function ({ parentElement, data, setTriggerValue }) {
  const isNew = !parentElement.input;
  parentElement.input ??= nameBoxIn(make("div", "fv-name-field", parentElement), (name) => setTriggerValue("name", name));
  parentElement.input.describe(data.label, data.names);
  if (isNew && hasKeyboard) parentElement.input.focus({ preventScroll: true });
}
