// Keeps a page current. Every page works without it.
const main = document.querySelector("main");
const behind = document.getElementById("behind");
let served = main.cloneNode(true);

// Only what the server has changed is replaced, so typed text, focus and open sections stay.
function update(fresh) {
  for (const region of document.querySelectorAll("[data-live]")) {
    const [shown, before, after] = [main, served, fresh].map((version) => [
      ...version.querySelector(`#${region.id}`).children,
    ]);
    after.forEach((child, place) => {
      if (before[place]?.isEqualNode(child)) return;
      if (shown[place]) shown[place].replaceWith(child.cloneNode(true));
      else region.append(child.cloneNode(true));
    });
    shown.slice(after.length).forEach((child) => child.remove());
  }
  served = fresh;
}

async function look() {
  const reply = await fetch(main.dataset.from, { redirect: "error" });
  if (!reply.ok) throw new Error(reply.statusText);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  // A new request is to be read from the top, and must not slip in under a resting pointer.
  if (fresh.querySelector("form.decision")) return location.assign(main.dataset.from);
  document.title = fresh.title;
  update(fresh.querySelector("main"));
}

async function keepCurrent() {
  let seconds;
  while ((seconds = served.dataset.poll)) {
    await new Promise((wake) => setTimeout(wake, 1000 * (behind.hidden ? seconds : 10)));
    if (document.hidden) continue;
    behind.hidden = await look().then(() => true, () => false);
  }
}

keepCurrent();
