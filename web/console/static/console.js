// What every page does: preferences, buttons, filters and live parts.

import { call, goOn, toast } from "./calls.js";
import { drawCharts } from "./charts.js";
import { prepareForms } from "./forms.js";

const keep = (name, value) => (document.cookie = `qualgate_${name}=${value}; path=/; max-age=31536000; samesite=lax`);

function confirmed({ confirm, name }, label) {
  const dialog = document.getElementById("confirm");
  const [input, yes] = [dialog.querySelector("input"), dialog.querySelector("[value=yes]")];
  dialog.querySelector("p").textContent = confirm;
  yes.textContent = label;
  input.closest(".field").hidden = !name;
  input.value = dialog.returnValue = "";
  input.placeholder = name ?? "";
  (input.oninput = () => (yes.disabled = input.value !== (name ?? "")))();
  dialog.showModal();
  return new Promise((answer) => (dialog.onclose = () => answer(dialog.returnValue === "yes")));
}

async function send(button) {
  const { send, body, version, confirm } = button.dataset;
  if (confirm && !(await confirmed(button.dataset, button.textContent))) return;
  button.disabled = true;
  try {
    const reply = await call(...send.split(" "), body && JSON.parse(body), version && { "if-match": version });
    if (confirm) for (const form of document.querySelectorAll("form.changed")) form.classList.remove("changed");
    await goOn(button, reply);
    button.disabled = button.dataset.then !== "stay";
  } catch (refusal) {
    button.disabled = false;
    toast(refusal.message, "bad");
  }
}

function step(button) {
  const samples = [...button.closest(".preview").querySelectorAll("[data-sample]")];
  const next = (samples.findIndex((sample) => !sample.hidden) + Number(button.dataset.step) + samples.length) % samples.length;
  samples.forEach((sample, index) => (sample.hidden = index !== next));
}

addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(target);
  const button = target.closest("button");
  if (button?.dataset.send) send(button);
  else if (button?.dataset.opens) document.getElementById(button.dataset.opens).showModal();
  else if (button?.dataset.step) step(button);
  else if (button && "closes" in button.dataset) button.closest("dialog").close();
});

// By the key's place, so that it works with a Korean keyboard too.
addEventListener("keydown", ({ code, repeat, ctrlKey, metaKey, altKey, target }) => {
  if (repeat || ctrlKey || metaKey || altKey || !/^Key.$/.test(code) || target.closest("input, select, textarea, dialog")) return;
  if (!document.querySelector("[aria-keyshortcuts]:disabled")) document.querySelector(`[aria-keyshortcuts="${code.at(-1)}"]`)?.click();
});

addEventListener("change", ({ target }) => {
  if (target.dataset.preference) {
    keep(target.dataset.preference, target.value);
    location.reload();
  } else if (target.form?.classList.contains("filters") && target.matches("select, .check:not(.menu *) input")) target.form.requestSubmit();
});

function prepare(root) {
  // On a phone, a row with prose wraps, and its numbers need their headings beside them.
  for (const cell of root.querySelectorAll("td.number")) {
    cell.dataset.label = cell.closest("table").tHead.rows[0].cells[cell.cellIndex].textContent.replace(/ [↕↑↓]$/, "");
  }
  prepareForms(root);
  drawCharts(root);
}

// A part with data-live is fetched again after that many seconds. One that is being used waits.
const shown = new Map([...document.querySelectorAll("[data-part]")].map((part) => [part.id, part.outerHTML]));

async function refresh() {
  const reply = document.hidden ? null : await fetch(location.href).catch(() => ({}));
  if (reply?.ok && !reply.redirected) {
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const part of document.querySelectorAll("[data-part]")) {
      const fresh = page.getElementById(part.id);
      if (!fresh || fresh.outerHTML === shown.get(part.id) || part.querySelector("dialog[open], form.changed")) continue;
      const focused = [...part.querySelectorAll("a, button")].indexOf(document.activeElement);
      shown.set(part.id, fresh.outerHTML);
      part.replaceWith(fresh);
      fresh.querySelectorAll("a, button")[focused]?.focus({ preventScroll: true });
      for (const button of fresh.querySelectorAll("[data-needs-saved]")) button.disabled ||= Boolean(document.querySelector("form.changed"));
      prepare(fresh);
    }
  }
  if (reply) document.getElementById("stale").hidden = reply.ok && !reply.redirected;
  schedule();
}

function schedule() {
  const seconds = [...document.querySelectorAll("[data-live]")].map((part) => Number(part.dataset.live));
  if (seconds.length) setTimeout(refresh, 1000 * Math.min(...seconds));
}

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (!document.cookie.split("; ").includes(`qualgate_zone=${zone}`)) {
  keep("zone", zone);
  if (document.querySelector("time") && document.cookie.includes("qualgate_zone=")) location.reload();
}
if (sessionStorage.getItem("toast")) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
prepare(document);
const nav = document.getElementById("navigation");
if (nav) nav.scrollLeft = (nav.querySelector("[aria-current]")?.offsetLeft ?? 0) - 120;
schedule();
