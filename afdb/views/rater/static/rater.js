// One trial at a time. The page goes on only when the server has said that the answer is on the disk.

const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const CONFLICT = 409;

let context;
let source;
// The trial on show: its handle, sound and questions, its `plays`, and whether it is `heard` or `saving`.
let current;

// Strings become text nodes, never markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

async function ask(path, body) {
  const posted = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}?${new URLSearchParams({ token })}`, body && posted).catch(() => {
    throw new Error("The experiment does not answer. Ask the researcher to start it again.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  const restarted = "The experiment was started again. Ask the researcher for its new address.";
  throw Object.assign(new Error(response.status === 403 ? restarted : error), { status: response.status });
}

function tell(text) {
  byId("message").textContent = text;
  byId("message").hidden = !text;
}

function show(id) {
  for (const part of ["welcome", "trial", "retry", "finished"]) byId(part).hidden = part !== id;
}

// Each kind of question gives its `parts`, and an `answer` that is undefined until there is one.

const ends = ({ labels }) => element("div", { className: "ends" }, ...labels.map((text) => element("span", {}, text)));

function likert(scale) {
  const { name, low, high, labels } = scale;
  const inputs = Array.from({ length: high - low + 1 }, (_, at) => element("input", { type: "radio", name, value: low + at }));
  const each = labels.length > 2;
  const points = inputs.map((input, at) => element("label", {}, input, input.value, element("small", {}, each ? labels[at] : "")));
  return {
    parts: [element("div", { className: "points" }, ...points), each ? "" : ends(scale)],
    answer: () => inputs.filter((input) => input.checked).map((input) => Number(input.value))[0],
    // Where `10` is a point, its first key would give 1.
    press: (key) => high < 10 && low >= 0 && inputs.find((input) => input.value === key)?.click(),
  };
}

function vas(scale) {
  const { name, low, high } = scale;
  const line = element("input", { type: "range", className: "line unset", ariaLabel: name, min: 0, max: 100 });
  // A click on the middle changes no value, but is an answer.
  line.oninput = line.onclick = () => line.classList.remove("unset");
  return {
    parts: [line, ends(scale)],
    answer: () => (line.classList.contains("unset") ? undefined : (100 * low + (high - low) * line.value) / 100),
  };
}

function transcription(scale, maxLength) {
  // A browser's spelling check may send the text away, and would suggest words.
  const box = element("textarea", { rows: 3, maxLength, spellcheck: false, autocomplete: "off", ariaLabel: "The words" });
  const nothing = element("input", { type: "checkbox" });
  return {
    title: "What did you hear?",
    parts: [box, element("label", { className: "hint" }, nothing, " I could not make out any word")],
    answer: () => box.value.trim() || (nothing.checked ? "" : undefined),
  };
}

function update() {
  const { questions, heard, saving } = current;
  byId("next").disabled = !heard || saving || questions.some(({ answer }) => answer() === undefined);
  byId("play").disabled = saving || Boolean(source);
  byId("questions").inert = saving;
  byId("state").textContent = saving ? "Saving…" : source ? "Playing…" : "";
}

function stop() {
  if (source) source.onended = null;
  source?.stop();
  source = undefined;
}

function play() {
  context.resume();
  source = new AudioBufferSourceNode(context, { buffer: current.buffer });
  source.connect(context.destination);
  source.onended = () => {
    source = undefined;
    current.heard = true;
    update();
  };
  source.start();
  current.plays += 1;
  update();
}

async function present({ handle, scales, rate, most_characters }) {
  const samples = new Float32Array(await (await ask(`sound/${handle}`)).arrayBuffer());
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
  buffer.copyToChannel(samples, 0);
  const kinds = { likert, vas, transcription };
  const questions = scales.map((scale) => ({ name: scale.name, ...kinds[scale.kind](scale, most_characters) }));
  const framed = ({ name, title, parts }) =>
    element("fieldset", {}, element("legend", {}, title ?? name.replaceAll("_", " ")), ...parts);
  byId("questions").replaceChildren(...questions.map(framed));
  current = { handle, buffer, questions, plays: 0, heard: false, saving: false };
  show("trial");
  play();
  document.querySelector("textarea")?.focus();
}

async function advance() {
  current = undefined;
  try {
    const trial = await (await ask("trial")).json();
    const total = trial.done + trial.left;
    Object.assign(byId("bar"), { max: total || 1, value: trial.done });
    byId("count").textContent = `${trial.done} of ${total} done`;
    // A browser plays no sound before the first click.
    if (trial.left && context) await present(trial);
    else show(trial.left ? "welcome" : "finished");
    byId("instructions").hidden = !trial.left;
  } catch (error) {
    if (error.status === CONFLICT) return advance();
    tell(error.message);
    show("retry");
  }
}

async function save() {
  const answers = Object.fromEntries(current.questions.map(({ name, answer }) => [name, answer()]));
  stop();
  current.saving = true;
  update();
  try {
    await ask(`answer/${current.handle}`, { answers, plays: current.plays });
    tell("");
  } catch (error) {
    if (error.status !== CONFLICT) {
      tell(`Your answer is not saved. ${error.message} Next tries again.`);
      current.saving = false;
      return update();
    }
    tell(error.message);
  }
  await advance();
}

byId("start").onclick = byId("retry").onclick = () => {
  context ??= new AudioContext();
  tell("");
  show();
  advance();
};
byId("play").onclick = play;
byId("next").onclick = save;
byId("questions").oninput = byId("questions").onclick = () => current && update();

addEventListener("keydown", (event) => {
  if (!current || current.saving || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target !== byId("play")) {
    event.preventDefault();
    if (!event.repeat) byId("next").click();
  } else if (!event.repeat) {
    const rated = current.questions.filter(({ press }) => press);
    (rated.find(({ answer }) => answer() === undefined) ?? rated.at(-1))?.press(event.key);
  }
});

addEventListener("beforeunload", (event) => {
  if (current?.questions.some(({ answer }) => answer() !== undefined)) event.preventDefault();
});

advance();
