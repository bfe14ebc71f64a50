// Keeps double-clicks, held keys and typing outside a box from triggering controls by accident.
if (!window.faceverifyGuard) {
  window.faceverifyGuard = true;
  const swallow = (event) => { event.preventDefault(); event.stopImmediatePropagation(); };
  const isTyping = (event) => event.target.closest("input[type=text], input[type=search], textarea");

  // The second click of a double-click would reach whatever took the first one's place.
  for (const kind of ["mousedown", "mouseup", "click"]) {
    window.addEventListener(kind, (event) => {
      if (event.detail > 1 && !event.target.closest("input, textarea, video, .fv-text, .fv-turn, .stPagination")
          && event.target.closest("button, label, a, .fv-tile, [role=dialog], [data-testid=stDialog]")) swallow(event);
    }, true);
  }
  window.addEventListener("keydown", (event) => {
    if (event.repeat && (event.key.length === 1 || event.key === "Enter") && !isTyping(event)) swallow(event);
    // Streamlit has shortcuts of one letter, which a name typed outside a box would fire.
    const isLetter = /^\p{L}$/u.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
    if (isLetter && !event.target.closest("input, textarea, [contenteditable]")) event.stopImmediatePropagation();
  }, true);
}
