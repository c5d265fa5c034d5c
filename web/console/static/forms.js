// Saving a form as a whole, showing its errors and previews, and guarding unsaved changes.

import { Refusal, call, goOn, words } from "./calls.js";
import { arrange, remember, request, snapshot } from "./fields.js";

const saved = new WeakMap();
const latest = new WeakMap();
let errorCount = 0;

function clearErrors(form) {
  for (const box of form.querySelectorAll(".error, .refusal")) box.replaceChildren();
  for (const input of form.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
}

// A place may start with the section and the name, and may go deeper than any field.
function elementAt(place, places) {
  for (let length = place.length; length > 0; length--) {
    for (const start of [0, 2, 4].filter((each) => each < length)) {
      const found = places.get(place.slice(start, length).join("/"));
      if (found) return found;
    }
  }
}

function showErrors(form, refusal, places) {
  if (!(refusal instanceof Refusal)) throw refusal;
  if (refusal.code === "conflict" && "new" in form.dataset && places.has("name")) refusal.fields.push({ place: ["name"], message: refusal.message });
  let unplaced = !refusal.fields.length;
  for (const { place, message } of refusal.fields) {
    const element = elementAt(place, places);
    const box = (element?.closest(".field") ?? element)?.querySelector(":scope > .error");
    unplaced ||= !box;
    if (!box || box.textContent) continue;
    box.textContent = message;
    element.setAttribute("aria-describedby", (box.id ||= `error-${++errorCount}`));
    if (element.name) element.setAttribute("aria-invalid", "true");
    element.closest("details")?.setAttribute("open", "");
  }
  if (unplaced) {
    const box = form.querySelector(".refusal");
    box.textContent = refusal.message;
    if (refusal.code === "unauthenticated" || (refusal.code === "conflict" && form.dataset.version)) {
      box.append("\n", Object.assign(document.createElement("a"), { href: location.href, target: "_blank", textContent: words.newTab }));
    }
  }
  const box = form.querySelector(".refusal:not(:empty), .error:not(:empty)");
  box.scrollIntoView({ block: "center" });
  (box.parentElement.querySelector("[aria-invalid]") ?? box).focus({ preventScroll: true });
}

function noteChanges(form) {
  if (!("guarded" in form.dataset)) return;
  form.classList.toggle("changed", snapshot(form) !== saved.get(form));
  for (const button of document.querySelectorAll("[data-needs-saved]")) {
    button.disabled = button.dataset.needsSaved === "off" || Boolean(document.querySelector("form.changed"));
  }
}

async function submit(form) {
  const [method, template] = form.dataset.send.split(" ");
  const { version } = form.dataset;
  const headers = version ? { "if-match": version } : "new" in form.dataset ? { "if-none-match": "*" } : {};
  const [places, button] = [new Map(), form.querySelector("[type=submit]")];
  clearErrors(form);
  button.disabled = true;
  try {
    const { address, body, values } = request(form, template, places);
    const reply = await call(method, address, body, headers);
    form.classList.remove("changed");
    await goOn(form, reply, values);
  } catch (refusal) {
    button.disabled = false;
    showErrors(form, refusal, places);
  }
}

// One that was asked for marks the wrong fields. One that follows the typing only says what is wrong.
export async function preview(box, asked) {
  const [form, places, turn] = [box.closest("form"), new Map(), Symbol()];
  latest.set(box, turn);
  box.setAttribute("aria-busy", "true");
  if (asked && form) clearErrors(form);
  if (asked || !box.childElementCount) box.replaceChildren(Object.assign(document.createElement("p"), { className: "soft", textContent: words.working }));
  try {
    const { address, body } = form && !("bare" in box.dataset) ? request(form, box.dataset.preview, places, true) : { address: box.dataset.preview };
    const { only, without } = box.dataset;
    for (const key of without?.split(" ") ?? []) delete body[key];
    const text = await (await call("POST", address, only ? { [only]: body[only] ?? {} } : body)).text();
    if (latest.get(box) === turn) box.innerHTML = text;
  } catch (refusal) {
    if (latest.get(box) !== turn) return;
    box.replaceChildren();
    if (asked && refusal.fields?.length) showErrors(form, refusal, places);
    else box.append(Object.assign(document.createElement("p"), { className: "banner bad prose", textContent: refusal.message }));
  } finally {
    if (latest.get(box) === turn) box.removeAttribute("aria-busy");
  }
}

function composeSchedule(form) {
  const [hour, minute] = (form.elements["~time"].value || "02:00").split(":").map(Number);
  const daily = `${minute} ${hour} * *`;
  const made = { off: "", hourly: "0 * * * *", daily: `${daily} *`, weekly: `${daily} ${form.elements["~day"].value}` };
  form.elements["triggers/cron"].value = made[form.elements["~preset"].value] ?? form.elements["triggers/cron"].value;
}

const waiting = new WeakMap();
function changed(form, name = "") {
  if (["~preset", "~time", "~day"].includes(name)) composeSchedule(form);
  if (name === "triggers/cron") form.elements["~preset"].value = "custom";
  arrange(form);
  noteChanges(form);
  for (const box of form.querySelectorAll("[data-follows]")) {
    if (!new RegExp(box.dataset.follows).test(name)) continue;
    clearTimeout(waiting.get(box));
    waiting.set(box, setTimeout(preview, 400, box));
  }
}

export function prepareForms(root) {
  for (const form of root.querySelectorAll("form")) {
    arrange(form);
    remember(form);
    saved.set(form, snapshot(form));
    if ("atOnce" in form.dataset) submit(form);
  }
  for (const box of root.querySelectorAll("[data-preview][data-at-once]")) preview(box);
}

addEventListener("submit", (event) => {
  if (!event.target.dataset.send) return;
  event.preventDefault();
  submit(event.target);
});
addEventListener("input", ({ target }) => target.form && changed(target.form, target.name));
addEventListener("beforeunload", (event) => document.querySelector("form.changed") && event.preventDefault());
addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  const { add, remove, discard, tries, clears } = button?.dataset ?? {};
  const form = button?.form;
  if (add !== undefined) {
    const template = button.closest("[data-rows]").querySelector("template");
    template.before(template.content.cloneNode(true));
    template.previousElementSibling.querySelector("[name]").focus();
  } else if (remove !== undefined) {
    button.closest("[data-rows]").querySelector("[data-add]")?.focus();
    button.closest("[data-row]").remove();
  } else if (clears) {
    for (const input of form.querySelectorAll(`[data-inherits="${clears}"]`)) input.value = "";
  } else if (discard !== undefined) {
    form.classList.remove("changed");
    return location.reload();
  } else return tries && preview(document.getElementById(tries), true);
  changed(form);
});
