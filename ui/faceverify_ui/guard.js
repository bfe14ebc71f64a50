// The second click of a double-click, or a key that is held down, would act on whatever took the first one's place.
if (!window.faceverifyGuard) {
  window.faceverifyGuard = true;
  const swallow = (event) => { event.preventDefault(); event.stopImmediatePropagation(); };
  for (const kind of ["mousedown", "mouseup", "click"]) {
    window.addEventListener(kind, (event) => {
      if (event.detail > 1 && !event.target.closest("input, textarea, video, .fv-text, .stPagination")
          && event.target.closest("button, label, a, [role=dialog], [data-testid=stDialog]")) swallow(event);
    }, true);
  }
  window.addEventListener("keydown", (event) => {
    const acts = event.key.length === 1 || event.key === "Enter";
    if (event.repeat && acts && !event.target.closest("input[type=text], input[type=search], textarea")) swallow(event);
  }, true);
}
