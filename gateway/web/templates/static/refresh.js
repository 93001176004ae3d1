// Keeps the page up to date without disturbing its form. The page works without this script.
async function refresh() {
  if (!document.hidden) {
    try {
      const response = await fetch(location.href);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of document.querySelectorAll("[data-live]")) {
        const html = fresh.getElementById(part.id).innerHTML;
        if (part.innerHTML === html) continue;
        const scrolled = [...part.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
        part.innerHTML = html;
        part.querySelectorAll(".scroll").forEach((table, index) => (table.scrollLeft = scrolled[index] ?? 0));
      }
      for (const list of document.querySelectorAll("select")) {
        const present = new Set([...list.options].map((option) => option.value));
        list.append(...[...fresh.getElementById(list.id).options].filter((option) => !present.has(option.value)));
      }
      document.getElementById("stale").hidden = true;
    } catch {
      document.getElementById("stale").hidden = false;
    }
  }
  setTimeout(refresh, 5000);
}
setTimeout(refresh, 5000);
