/**
 * A request for a binding's event, with what its expressions read. The server alone evaluates them.
 * One user writes the binding, and another pastes the command into a terminal.
 */

import { path } from "../lib/api";
import { quoted } from "../parts/snippet";

const TEXT = String.raw`"(?:[^"\\]|\\.)*"|'[^'\\]*'`;
const NUMBER = String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?![\w.])`;
const EQUALS = String.raw`(?:\s*==\s*\[?\s*(${TEXT}|${NUMBER}|true|false))?`;
const STEP = String.raw`\??\.([A-Za-z_]\w*)|\[(${TEXT}|\d{1,2})\]`;
// It matches a string too, so that the words inside one are passed over.
const READ = new RegExp(
  String.raw`${TEXT}|(?<![\w.])(payload|metadata|discriminator)\b((?:${STEP})*)${EQUALS}`,
  "g",
);
const ANY = '"VALUE"';
// A terminal obeys these, such as Ctrl+C, before the shell sees any quote.
const CONTROLS = /[\p{Cc}\p{Cf}\p{Cs}]/gu;
// A binding is given no others. To curl, `@name` is a file to read, and `Host` a header to replace.
const HEADER = /^x-[\w.-]+$/i;

/** A string is the JSON of a value, since parsing would round a large number. */
type Shape = string | Shape[] | Map<string, Shape>;

function unquoted(literal: string): string {
  try {
    return JSON.parse(literal);
  } catch {
    return literal.slice(1, -1);
  }
}

const isText = (literal: string) => /^["']/.test(literal);

/** The shape with `leaf` at a path. Where there is something already, that stays. */
function placed(
  shape: Shape | undefined,
  [key, ...rest]: (string | number)[],
  leaf: string,
): Shape {
  if (key === undefined) return shape === undefined || shape === ANY ? leaf : shape;
  if (typeof key === "number") {
    const items = Array.isArray(shape) ? shape : [];
    items[key] = placed(items[key], rest, leaf);
    return items;
  }
  const fields = shape instanceof Map ? shape : new Map<string, Shape>();
  return fields.set(key, placed(fields.get(key), rest, leaf));
}

function jsonOf(shape: Shape = "null"): string {
  if (typeof shape === "string") return shape;
  if (Array.isArray(shape)) return `[${Array.from(shape, (item) => jsonOf(item))}]`;
  return `{${[...shape].map(([key, value]) => `${JSON.stringify(key)}:${jsonOf(value)}`)}}`;
}

function escaped(json: string): string {
  const code = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return json.replace(CONTROLS, (control) => control.split("").map(code).join(""));
}

/** For a header or the address. */
function plainOf(shape: Shape): string {
  const json = typeof shape === "string" ? shape : ANY;
  const text = isText(json) ? unquoted(json) : json;
  return text.search(CONTROLS) < 0 ? text : unquoted(ANY);
}

function eventOf(expressions: string[]): Map<string, Shape> {
  const event = new Map<string, Shape>();
  for (const match of expressions.flatMap((text) => [...text.matchAll(READ)])) {
    const [, root, steps = "", , , compared = ANY] = match;
    if (!root) continue;
    const keys = [...steps.matchAll(new RegExp(STEP, "g"))].map(
      ([, name, index = ""]) => name ?? (isText(index) ? unquoted(index) : Number(index)),
    );
    const leaf = isText(compared) ? JSON.stringify(unquoted(compared)) : compared;
    placed(event, [root, ...keys.slice(0, root === "metadata" ? 1 : undefined)], leaf);
  }
  return event;
}

export function curlFor(namespace: string, expressions: string[]): string {
  const event = eventOf(expressions);
  const [metadata, payload = ANY] = [event.get("metadata"), event.get("payload")];
  const discriminator = plainOf(event.get("discriminator") ?? "");
  const headers = [...(metadata instanceof Map ? metadata : [])]
    .filter(([name]) => HEADER.test(name))
    // curl leaves out a header that has nothing after its colon.
    .map(([name, value]) => (plainOf(value) ? `${name}: ${plainOf(value)}` : `${name};`));
  return [
    `curl ${quoted(document.baseURI + path`api/v1/events/${namespace}/${discriminator}`)}`,
    '-H "Authorization: $ARGO_TOKEN"',
    ...headers.map((header) => `-H ${quoted(header)}`),
    `-d ${quoted(payload === ANY ? "{}" : escaped(jsonOf(payload)))}`,
  ].join(" \\\n  ");
}
