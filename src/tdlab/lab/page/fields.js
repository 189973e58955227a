// Reading what is typed, and saying what is wrong with it.

import { $ } from "./draw.js";

const LARGEST = 1e6;

// With no message, it goes back to that of a field which is still marked.
export function say(message = "", isError = false) {
  const refusal = !message && document.querySelector("[aria-invalid=true]")?.title;
  const text = refusal || (message && `${message[0].toUpperCase()}${message.slice(1)}.`);
  Object.assign($("status"), { textContent: text, className: isError || refusal ? "error" : "" });
}

// With no message, the mark is cleared.
export function mark(input, message) {
  input.ariaInvalid = Boolean(message);
  input.title = message ? `${message[0].toUpperCase()}${message.slice(1)}. Nothing has changed.` : "";
  message ? say(input.title.slice(0, -1), true) : say();
}

// A decimal comma becomes a point. 1,000 could mean two things, so it is left to be refused.
export function textIn(input) {
  const text = input.value.trim().replaceAll("−", "-");
  return /^[-+]?\d*,\d+$/.test(text) && !/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text) ? text.replace(",", ".") : text;
}

// A number within the field's bounds; null if it may be empty and is; or else undefined, and the field is marked.
export function numberIn(input) {
  const { min = -LARGEST, max = LARGEST, whole } = input.dataset;
  const [text, kind] = [textIn(input), whole === undefined ? "number" : "whole number"];
  const value = text ? Number(text) : NaN;
  const fits = value >= min && value <= max && (whole === undefined || Number.isInteger(value));
  if (fits || (!text && input.placeholder)) return mark(input), fits ? value : null;
  const name = input.ariaLabel ?? input.labels[0].textContent.trim().replace("γ discount", "the discount γ");
  mark(input, `${name} must be a ${kind} from ${min} to ${max}, not “${text.slice(0, 30)}”`);
}

// A field that is marked, or that is being typed in, keeps its text.
export function fill(input, value) {
  if (input.type === "checkbox") input.checked = value;
  else if (input.ariaInvalid !== "true" && !input.isTyping && input.value !== `${value ?? ""}`) input.value = value ?? "";
}

addEventListener("input", ({ target }) => (target.isTyping = true), true);
for (const type of ["change", "focusout"]) addEventListener(type, ({ target }) => (target.isTyping = false), true);
