// What the pictures share.

export function short(value) {
  if (value === null) return "−∞";
  const size = Math.abs(value);
  const text = size >= 1e4 ? value.toLocaleString("en", { notation: "compact" }) : +value.toFixed(size >= 100 ? 0 : size >= 10 ? 1 : 2);
  return String(text).replace("-", "−");
}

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
