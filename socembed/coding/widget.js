// The page of widget.py. Users' text only ever goes into textContent and value, so none is read as markup.

const KEYS = "0123456789abcdefghijklmopqstuvwxyz"; // n and r are taken, and the first label is "cannot tell"
const PATIENCE = 3000; // milliseconds for which the coder may be ahead of the file

const PAGE = `
  <div class="top"><progress aria-label="Coded"></progress><span class="count"></span></div>
  <blockquote dir="auto" aria-live="polite"><span></span><mark></mark><span></span></blockquote>
  <div class="labels"></div>
  <div class="tools">
    <button data-key="ArrowLeft"><kbd>←</kbd>Back</button>
    <button data-key="ArrowRight"><kbd>→</kbd>Next</button>
    <button data-key="n"><kbd>n</kbd>New label</button>
    <button data-key="r"><kbd>r</kbd>Rename or merge</button>
  </div>
  <form hidden>
    <select aria-label="The label to rename"></select>
    <input aria-label="The label's name" autocomplete="off">
    <button type="submit"></button>
    <button type="button" data-key="Escape"><kbd>Esc</kbd>Cancel</button>
  </form>
  <p class="status" role="status"></p>
  <p class="hint">Click here, and then use the keys.</p>`;

function render({ model, el }) {
  const root = el.appendChild(document.createElement("div"));
  root.className = "socembed-coder tex2jax_ignore mathjax_ignore";
  root.tabIndex = 0;
  root.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes the digits for its own commands
  root.innerHTML = PAGE;
  const find = (selector) => root.querySelector(selector);
  const [form, select, input, submit] = ["form", "select", "input", "[type=submit]"].map(find);
  const passages = model.get("passages");
  let unsaved = []; // the actions that the kernel has not answered yet
  let place = firstOpen(0);

  // The file's state, as it will be after the unsaved labels.
  function state() {
    const { names, labels, ...rest } = structuredClone(model.get("state"));
    for (const action of unsaved.filter((action) => "place" in action)) {
      labels[action.place] = action.name;
      if (!names.includes(action.name)) names.push(action.name);
    }
    return { names, labels, ...rest };
  }

  // The next use without a label, going round; or past the end, if there is none.
  function firstOpen(from) {
    const { labels } = state();
    return [labels.indexOf("", from), labels.indexOf(""), labels.length].find((found) => found >= 0);
  }

  function isStalled() {
    return unsaved.length > 0 && Date.now() - unsaved[0].time >= PATIENCE;
  }

  function send(action) {
    unsaved.push({ ...action, id: String(Math.random()), time: Date.now() });
    setTimeout(draw, PATIENCE + 50);
    model.send(unsaved.at(-1));
  }

  function give(name) {
    if (place >= passages.length || isStalled()) return;
    const isRevision = state().labels[place] !== "";
    send({ place, name });
    place = isRevision && place + 1 < passages.length ? place + 1 : firstOpen(place);
  }

  function ask(renaming) {
    const { names, labels } = state();
    if (renaming ? names.length < 2 : place >= passages.length) return;
    select.replaceChildren(...names.slice(1).map((name) => new Option(name, name, false, name === labels[place])));
    [form.hidden, select.hidden, input.value] = [false, !renaming, ""];
    input.placeholder = renaming ? "A new name, or another label's" : "A label for this use";
    (renaming ? select : input).focus();
  }

  function mergesInto() {
    const typed = input.value.trim().toLowerCase();
    return !select.hidden && state().names.find((name) => name.toLowerCase() === typed && name !== select.value);
  }

  function press(key) {
    const name = key.length === 1 && state().names[KEYS.indexOf(key)];
    if (key === "ArrowLeft" || key === "Backspace") place = Math.max(place - 1, 0);
    else if (key === "ArrowRight") place = Math.min(place + 1, passages.length - 1);
    else if (key === "n" || key === "r") ask(key === "r");
    else if (key === "Escape" && !form.hidden) form.hidden = true;
    else if (name) give(name);
    else return false;
    if (form.hidden) root.focus({ preventScroll: true });
    draw();
    return true;
  }

  function labelButton(name, number) {
    const { labels } = state();
    const button = document.createElement("button");
    const [key, text, count] = ["kbd", "bdi", "small"].map((tag) => button.appendChild(document.createElement(tag)));
    [key.textContent, text.textContent] = [KEYS[number] ?? "", name];
    count.textContent = labels.filter((label) => label === name).length;
    button.setAttribute("aria-pressed", labels[place] === name);
    button.onclick = () => (give(name), root.focus({ preventScroll: true }), draw());
    return button;
  }

  function draw() {
    const { file, names, labels, error } = state();
    const done = labels.filter(Boolean).length;
    const parts = passages[place] ?? [`All ${done} uses are coded. Give ${file} to label().`, "", ""];
    [...find("blockquote").children].forEach((part, i) => (part.textContent = parts[i]));
    Object.assign(find("progress"), { max: labels.length, value: done });
    const position = place < labels.length ? `Use ${place + 1}. ` : "";
    find(".count").textContent = `${position}${done} of ${labels.length} coded`;
    const [cannotTell, ...others] = names.map(labelButton);
    find(".labels").replaceChildren(...others, cannotTell);
    const merged = mergesInto();
    submit.textContent = select.hidden ? "Add" : merged ? `Merge into “${merged}”, for good` : "Rename";
    const stalled = `Not saved yet: ${unsaved.length}. The kernel is busy, or was restarted: then run this cell again.`;
    find(".status").textContent = isStalled() ? stalled : unsaved.length ? "Saving…" : error || `Saved in ${file}`;
    find(".status").classList.toggle("problem", isStalled() || Boolean(error));
  }

  function answered() {
    const { done, error } = model.get("state");
    const last = unsaved.findIndex((action) => action.id === done);
    if (error && last >= 0) place = Math.min(place, unsaved[last].place ?? place);
    unsaved = unsaved.slice(last + 1);
    draw();
  }

  root.addEventListener("keydown", (event) => {
    const isTyping = form.contains(event.target);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping) event.stopPropagation();
    if (isTyping && event.key !== "Escape") return;
    if (event.repeat && !event.key.startsWith("Arrow")) return; // a key that is held must not label unread uses
    const digit = /^Digit(\d)$/.exec(event.code)?.[1]; // a French keyboard has other signs there
    if (press(digit ?? (event.key.length === 1 ? event.key.toLowerCase() : event.key))) {
      event.preventDefault();
      event.stopPropagation();
    }
  });
  for (const button of root.querySelectorAll("[data-key]")) button.onclick = () => press(button.dataset.key);
  form.oninput = draw;
  form.onsubmit = (event) => {
    event.preventDefault();
    const name = input.value.trim();
    if (name && select.hidden) give(name);
    if (name && !select.hidden && !isStalled()) send({ old: select.value, name });
    press("Escape");
  };
  model.on("change:state", answered);
  draw();
  return () => model.off("change:state", answered);
}

export default { render };
