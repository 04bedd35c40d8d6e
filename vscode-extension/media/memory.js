// The page of the memory plot. The server has escaped all the user's text in the SVG.
/* global acquireVsCodeApi, document, window */
const editor = acquireVsCodeApi();
const plot = document.getElementById("plot");

window.addEventListener("message", ({ data: { svg, note } }) => {
  document.getElementById("note").textContent = note;
  plot.classList.toggle("stale", Boolean(note));
  if (svg === undefined) return;
  plot.innerHTML = svg;
  for (const link of plot.querySelectorAll("[data-line]")) {
    link.setAttribute("tabindex", "0");
    link.setAttribute("role", "link");
  }
});

function follow({ target }) {
  const { line, column } = target.closest("[data-line]")?.dataset ?? {};
  if (line) editor.postMessage({ kind: "go", line: Number(line), column: Number(column) });
}

plot.addEventListener("click", follow);
plot.addEventListener("keydown", (event) => event.key === "Enter" && follow(event));

const draw = () => editor.postMessage({ kind: "draw", width: document.body.clientWidth });
let timer;
window.addEventListener("resize", () => {
  window.clearTimeout(timer);
  timer = window.setTimeout(draw, 200);
});
draw();
