// A form's fields as a request. A name is a place in the body, with slashes; or {part} of the address, ?query, or ~local.

import { Refusal, fill, words } from "./calls.js";

const first = new WeakMap();
const own = (scope) => [...scope.querySelectorAll("[name]")].filter((input) => input.closest("[data-row], form") === scope);
const shown = (element) => !element.closest("[hidden]");
// The same text is another value once it is read as a list.
const raw = (input) => (input.type === "checkbox" ? input.checked : input.dataset.listWhen ? holds(input, input.dataset.listWhen) + input.value : input.value);
const refuse = (place, message) => new Refusal({ message, fields: [{ place, message }] });
const empty = (value) => value === undefined || value === "" || value?.length === 0;

export function remember(form) {
  for (const input of form.querySelectorAll("[name]")) first.set(input, raw(input));
}

export function snapshot(form) {
  return JSON.stringify([...form.querySelectorAll("[name]:not([data-trial])")].map(raw));
}

// Whether "type=judge regex" holds for the field of that name, in the same row or else the form.
function holds(element, condition) {
  const [name, wanted] = condition.split(/=(.*)/);
  const scopes = [element.closest("[data-row]"), element.closest("form")];
  const input = scopes.map((scope) => scope?.querySelector(`[name="${name}"]`)).find(Boolean);
  return !input || wanted.split(" ").includes(String(raw(input)));
}

export function arrange(form) {
  for (const element of form.querySelectorAll("[data-when]")) {
    element.hidden = !holds(element, element.dataset.when);
    if (element.tagName === "OPTION") element.disabled = element.hidden;
  }
  for (const select of form.querySelectorAll("select")) {
    if (select.selectedOptions[0]?.disabled) select.value = select.querySelector("option:enabled").value;
  }
  for (const input of form.querySelectorAll("[data-suggest]")) {
    input.setAttribute("list", `values-${input.closest("[data-row]").querySelector("[name=field]").value}`);
  }
  for (const input of form.querySelectorAll("[data-longest]")) {
    const [length, most] = [[...input.value].length, Number(input.dataset.longest)];
    input.nextElementSibling.textContent = `${length.toLocaleString("en")} / ${most.toLocaleString("en")}`;
    input.nextElementSibling.classList.toggle("over", length > most);
  }
  for (const rows of form.querySelectorAll("[data-most]")) {
    rows.querySelector("[data-add]").disabled = rows.querySelectorAll("[data-row]").length >= Number(rows.dataset.most);
  }
}

function read(input, place) {
  if (input.type === "checkbox") return input.checked;
  const { type, listWhen } = input.dataset;
  const text = input.type === "password" || (input.tagName === "TEXTAREA" && !type) ? input.value : input.value.trim();
  const parts = (separator) => text.split(separator).map((part) => part.trim()).filter(Boolean);
  if (!text) return undefined;
  if (type === "list" || (listWhen && holds(input, listWhen))) return parts(",");
  if (type === "lines") return parts("\n");
  if (type === "passages") return parts(/\n\s*\n/);
  if (input.dataset.shares && Math.abs(Number(text)) > 1 && !holds(input, "mode=ratio")) {
    const metric = input.closest("[data-row]").querySelector("[name=metric]").value;
    if (JSON.parse(input.dataset.shares).includes(metric)) throw refuse(place, words.notShare);
  }
  if (type === "number") return Number.isFinite(Number(text)) ? Number(text) : text;
  if (type === "date") return new Date(`${text}T00:00`).toISOString();
  try {
    return type === "json" ? JSON.parse(text) : text;
  } catch {
    throw refuse(place, words.notJson);
  }
}

function put(target, [key, ...rest], value, evenEmpty = false) {
  const gone = empty(value) && !evenEmpty;
  if (rest.length) {
    if (!Object.hasOwn(target, key) || !target[key]) {
      if (gone) return;
      target[key] = {};
    }
    put(target[key], rest, value, evenEmpty);
  } else if (gone) delete target[key];
  else target[key] = value;
}

// What was not touched stays as it is stored, and so do the keys that the form has no field for.
function collect(scope, at, places, trial) {
  const body = JSON.parse(scope.dataset.base ?? "{}");
  const inputs = own(scope).filter((input) => /^[^{?~]/.test(input.name) && (trial || !("trial" in input.dataset)));
  for (const input of inputs) {
    const path = input.dataset.key ? [input.dataset.key] : input.name.split("/");
    if (!shown(input)) {
      put(body, path, undefined);
      continue;
    }
    places.set([...at, ...path].join("/"), input);
    if (input.dataset.type === "set") {
      const all = inputs.filter((other) => other.name === input.name);
      if (all.every((each) => each.checked === first.get(each))) continue;
      put(body, path, all.filter((each) => each.checked).map((each) => each.value), true);
    } else if (raw(input) !== first.get(input) || "always" in input.dataset) put(body, path, read(input, [...at, ...path]));
  }
  if (scope.tagName !== "FORM") return body;
  for (const group of scope.querySelectorAll("[data-object]")) {
    put(body, [group.dataset.object], shown(group) ? (body[group.dataset.object] ?? {}) : undefined);
  }
  for (const rows of scope.querySelectorAll("[data-rows]")) {
    const entries = [...rows.querySelectorAll("[data-row]")].map((row, index) => {
      const key = row.querySelector('[name="~key"]')?.value.trim() ?? index;
      const twice = places.has(`${rows.dataset.rows}/${key}`);
      places.set(`${rows.dataset.rows}/${key}`, row);
      if (twice) throw refuse([rows.dataset.rows, key], words.twice);
      return [key, collect(row, [rows.dataset.rows, key], places, trial)];
    });
    places.set(rows.dataset.rows, rows);
    put(body, [rows.dataset.rows], entries.length && "keyed" in rows.dataset ? Object.fromEntries(entries) : entries.map(([, row]) => row));
  }
  return body;
}

// `places` is filled with the element behind each place, for showing errors. A chosen file is the whole body.
export function request(form, template, places, trial = false) {
  const values = {};
  const query = new URLSearchParams();
  for (const input of own(form).filter((each) => /^[{?]/.test(each.name) && shown(each))) {
    const name = input.name.replace(/[{}?]/g, "");
    places.set(name, input);
    if (input.type === "file") {
      if (input.files[0]) query.set(name, name === "format" ? input.files[0].name.split(".").pop().toLowerCase() : input.files[0].name);
    } else if (input.name.startsWith("{")) values[name] = input.value.trim();
    else if (input.type === "checkbox" ? input.checked : input.value && (trial || !("trial" in input.dataset))) query.append(name, input.value);
  }
  const file = form.querySelector("[type=file]");
  const body = file ? file.files[0] : collect(form, [], places, trial);
  const wrong = Object.keys(values).filter((name) => template.includes(`{${name}}`) && /^\.{0,2}$|\//.test(values[name]));
  const fields = wrong.map((name) => ({ place: [name], message: values[name] ? words.badName : words.required }));
  if (!body) fields.push({ place: [file.name.slice(1)], message: words.required });
  if (fields.length) throw new Refusal({ message: words.required, fields });
  const address = fill(template, values) + (query.size ? `${template.includes("?") ? "&" : "?"}${query}` : "");
  return { address, body, values };
}
