// Calling the server, and telling the viewer how it went.

export const words = document.body.dataset;

export class Refusal extends Error {
  constructor({ message, code, fields }) {
    super(message);
    Object.assign(this, { code, fields: fields ?? [] });
  }
}

export async function call(method, address, body, headers = {}) {
  headers = { ...headers, "x-csrf-token": words.csrf, "x-language": document.documentElement.lang };
  const sent = body === undefined || body instanceof File ? body : JSON.stringify(body);
  const reply = await fetch(address, { method, headers, body: sent }).catch(() => null);
  if (reply?.ok) return reply;
  throw new Refusal((await reply?.json().catch(() => null)) ?? { message: words.unreachable });
}

export function fill(template, values) {
  return template.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(values[name] ?? ""));
}

let fading;
export function toast(text, tone = "good") {
  const box = document.getElementById("toast");
  box.className = `toast ${tone}`;
  box.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => (box.textContent = ""), tone === "good" ? 3000 : 12000);
}

// After a write: show the secret that it made, go to the next page, or load this one again.
export async function goOn(source, reply, values = {}) {
  const answer = await reply.json().catch(() => ({}));
  const { then, done, reveal } = source.dataset;
  if (reveal) {
    const dialog = document.getElementById("reveal");
    dialog.querySelector("input").value = answer[reveal];
    dialog.addEventListener("close", () => location.reload());
    return dialog.showModal();
  }
  if (then === "stay") return toast(done);
  if (done) sessionStorage.setItem("toast", done.replace("{items}", answer.items));
  if (then) location.assign(fill(then, { ...answer, ...values }));
  else location.reload();
}
