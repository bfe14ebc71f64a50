export default function ({ parentElement, data, setTriggerValue }) {
  parentElement.dataset.photoSize = data.size;
  drawPhoto(parentElement, data, data.pickable ? (position) => setTriggerValue("pick", position) : null);
}
