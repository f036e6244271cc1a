// Adds zoom, search and arrow keys to each blame graph. Without it, a path is a link to its evidence.
"use strict";

(() => {
  function enliven(root) {
    const graph = root.querySelector(".pg-flame");
    const tools = root.querySelector(".pg-flame-tools");
    const search = tools.querySelector("input");
    const frames = new Map();
    for (const link of graph.querySelectorAll("a")) {
      const box = link.querySelector("svg");
      const [x, y, width] = ["x", "y", "width"].map((name) => parseFloat(box.getAttribute(name)));
      const parent = frames.get(link.dataset.parent);
      const name = link.querySelector("text").textContent.toLowerCase();
      frames.set(link.getAttribute("href"), { link, box, x, y, width, parent, name });
      link.setAttribute("tabindex", "-1");
    }
    const all = [...frames.values()];
    const linked = (element) => frames.get(element.closest("a")?.getAttribute("href"));
    const isShown = (frame) => !frame.link.classList.contains("pg-outside");
    let current;
    let matches = [];

    function isWithin(frame, ancestor) {
      while (frame && frame !== ancestor) frame = frame.parent;
      return Boolean(frame);
    }

    function zoom(top) {
      const { x, width } = top?.width ? top : { x: 0, width: 100 };
      for (const frame of all) {
        const isAbove = isWithin(top, frame);
        frame.link.classList.toggle("pg-outside", Boolean(top) && !isAbove && !isWithin(frame, top));
        frame.box.setAttribute("x", `${isAbove ? 0 : (100 * (frame.x - x)) / width}%`);
        frame.box.setAttribute("width", `${isAbove ? 100 : (100 * frame.width) / width}%`);
      }
    }

    function open(frame) {
      if (!isShown(frame)) zoom();
      current?.link.setAttribute("tabindex", "-1");
      for (const element of root.querySelectorAll(".pg-open")) element.classList.remove("pg-open");
      current = frame;
      frame.link.setAttribute("tabindex", "0");
      frame.link.classList.add("pg-open");
      document.getElementById(frame.link.getAttribute("href").slice(1)).classList.add("pg-open");
    }

    function visit(frame) {
      if (!frame) return;
      open(frame);
      frame.link.focus();
    }

    function beside(step) {
      const row = all.filter((frame) => frame.y === current.y && isShown(frame));
      return row[row.indexOf(current) + step];
    }

    const keys = {
      ArrowLeft: () => visit(beside(-1)),
      ArrowRight: () => visit(beside(1)),
      ArrowUp: () => visit(current.parent),
      ArrowDown: () => visit(all.find((frame) => frame.parent === current && isShown(frame))),
      z: () => zoom(current),
      Z: () => zoom(current),
      Escape: () => zoom(),
      "/": () => search.focus(),
    };
    graph.addEventListener("keydown", (event) => {
      if (!keys[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys[event.key]();
    });
    graph.addEventListener("dblclick", (event) => zoom(linked(event.target)));
    root.addEventListener("click", (event) => {
      const frame = linked(event.target);
      if (frame) event.preventDefault();
      visit(frame);
      if (!event.target.dataset.zoom) return;
      zoom(event.target.dataset.zoom === "in" ? current : undefined);
      visit(current);
    });
    search.addEventListener("input", () => {
      const wanted = search.value.trim().toLowerCase();
      matches = all.filter((frame) => frame.name.includes(wanted));
      for (const frame of all) frame.link.classList.toggle("pg-unlike", !matches.includes(frame));
      tools.querySelector("output").value = wanted && `${matches.length} found. Enter opens the next.`;
    });
    search.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !matches.length) return;
      open(matches[(matches.indexOf(current) + 1) % matches.length]);
    });

    root.classList.add("pg-live");
    for (const element of root.querySelectorAll("[hidden]")) element.hidden = false;
    const topSuspect = root.querySelector(".pg-suspects a");
    open(frames.get(location.hash) ?? (topSuspect && linked(topSuspect)) ?? all[0]);
    graph.scrollTop = current.y - graph.clientHeight * 0.75;
  }

  function enlivenAll() {
    document.querySelectorAll(".pg-blame:not(.pg-live):has(.pg-flame)").forEach(enliven);
  }

  // A job's page swaps its report in once the job ends.
  document.addEventListener("DOMContentLoaded", () => {
    new MutationObserver(enlivenAll).observe(document.body, { childList: true, subtree: true });
    enlivenAll();
  });
})();
