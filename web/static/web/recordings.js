// Plays the recordings of both sides together.
"use strict";

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".play-both")) return;
  for (const video of target.closest(".recording").querySelectorAll("video")) {
    video.currentTime = 0;
    // The video's own controls show that it cannot be played.
    video.play().catch(() => {});
  }
});
