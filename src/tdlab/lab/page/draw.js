// What the pictures share.

export function short(value, digits = 3) {
  if (value === null) return "–"; // not finite
  const size = Math.abs(value);
  const decimals = Math.max(digits - 1 - (size >= 10) - (size >= 100) - (size >= 1000), 0);
  const text = size >= 1e4 ? value.toLocaleString("en", { notation: "compact" }) : +value.toFixed(decimals);
  return String(text).replace("-", "−");
}

export const signed = (value) => (value > 0 ? "+" : "") + short(value);
export const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}
