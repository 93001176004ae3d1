// Keeps the page up to date without disturbing its form, focus or selected text. The page works without this script.
const EVERY_MS = 5000;

function linksLike(link, part) {
  return [...part.querySelectorAll("a")].filter((other) => other.text === link.text);
}

function update(part, fresh) {
  const selected = !getSelection().isCollapsed && getSelection().containsNode(part, true);
  if (part.innerHTML === fresh.innerHTML || selected) return;
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const twin = focused && linksLike(focused, part).indexOf(focused);
  const place = focused && [...part.querySelectorAll("a")].indexOf(focused);
  const scrolled = [...part.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  part.innerHTML = fresh.innerHTML;
  part.querySelectorAll(".scroll").forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
  if (focused) (linksLike(focused, part)[twin] ?? part.querySelectorAll("a")[place])?.focus({ preventScroll: true });
}

async function refresh() {
  if (!document.hidden) {
    try {
      const response = await fetch(location.origin + location.pathname + location.search);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of document.querySelectorAll("[data-live]")) update(part, fresh.getElementById(part.id));
      for (const list of document.querySelectorAll("select")) {
        const present = new Set([...list.options].map((option) => option.value));
        list.append(...[...fresh.getElementById(list.id).options].filter((option) => !present.has(option.value)));
      }
      document.getElementById("stale").hidden = true;
    } catch {
      document.getElementById("stale").hidden = false;
    }
  }
  setTimeout(refresh, EVERY_MS);
}
setTimeout(refresh, EVERY_MS);

// After Back, a browser may restore what was last typed, which is the choice of the later page.
addEventListener("pageshow", (event) => event.persisted && document.querySelector("form")?.reset());
