// A spectrogram with its axes, and the sound that a cursor follows across it.
const percent = (share) => `${100 * share}%`;

function tick(text) {
  return Object.assign(document.createElement("span"), { textContent: text });
}

export class Player {
  constructor(section) {
    this.part = (selector) => section.querySelector(selector);
    this.audio = this.part("audio");
    this.seconds = 0; // none while there is nothing to play
    this.audio.addEventListener("play", () => {
      for (const other of document.querySelectorAll("audio")) if (other !== this.audio) other.pause();
      this.follow();
    });
    this.part(".picture").addEventListener("click", (event) => {
      this.play((this.seconds * event.offsetX) / event.currentTarget.clientWidth);
    });
  }

  // `excerpt` is the server's answer to `query`.
  show(excerpt, query, topHz) {
    this.audio.pause();
    this.seconds = excerpt.seconds ?? 0;
    this.part(".origin").textContent = this.part("h2").title = excerpt.origin ?? "";
    Object.assign(this.part(".problem"), { textContent: excerpt.problem ?? "", hidden: !excerpt.problem });
    this.part(".plot").hidden = !this.seconds;
    if (!this.seconds) return;
    this.audio.src = `/sound?${query}`;
    this.part("img").src = `/spectrogram?${query}&top=${topHz}`;
    this.part(".cursor").hidden = true;
    this.part(".call").hidden = !excerpt.call;
    const [start, end] = excerpt.call ?? [0, 0];
    Object.assign(this.part(".call").style, {
      left: percent(start / this.seconds),
      width: percent((end - start) / this.seconds),
    });
    this.drawAxes(topHz);
  }

  drawAxes(topHz) {
    this.part(".hertz").replaceChildren(...[0, 1, 2, 3, 4].map((step) => tick(`${(step * topHz) / 4000} kHz`)));
    this.part(".seconds").replaceChildren();
    for (let second = 0; second < 0.97 * this.seconds; second += Math.ceil(this.seconds / 8)) {
      this.part(".seconds").appendChild(tick(`${second} s`)).style.left = percent(second / this.seconds);
    }
  }

  // A browser plays nothing before the first key or click, so that refusal is no fault.
  play(from = 0) {
    if (!this.seconds) return;
    this.audio.currentTime = from;
    this.audio.play().catch(() => {});
  }

  toggle() {
    if (this.audio.paused) this.play();
    else this.audio.pause();
  }

  follow() {
    const cursor = this.part(".cursor");
    cursor.hidden = this.audio.paused;
    cursor.style.left = percent(this.audio.currentTime / this.seconds);
    if (!this.audio.paused) requestAnimationFrame(() => this.follow());
  }
}
