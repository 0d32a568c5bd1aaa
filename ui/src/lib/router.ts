/**
 * The address is the whole state of a page: the same address shows the same thing in any browser.
 * So a page keeps what the user chose in `useParam`, and reads no preference.
 */

import { path, type Query, withQuery } from "./api";
import { info, lastNamespace } from "./session";
import { Store, useStore } from "./store";

export interface Route {
  /** The address below the base path, with its query. */
  address: string;
  segments: string[];
  query: URLSearchParams;
}

const BASE = new URL(document.baseURI).pathname;
const PAGES =
  /^((archived-|cron-)?workflows|(cluster-)?workflow-templates|apidocs|compare|locks|inbox|reports|new|login|userinfo)(\/|$)/;
export const EVENT_SECTIONS = ["workflow-event-bindings", "event-sources", "sensors", "event-flow"];
/** The sections whose second segment is a namespace. The others have `?namespace=`. */
const IN_NAMESPACES = [
  "workflows",
  "archived-workflows",
  "workflow-templates",
  "cron-workflows",
  "compare",
  "locks",
  "inbox",
  "reports",
  ...EVENT_SECTIONS,
];

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function parse(address: string): Route {
  const [below = "", ...search] = address.split("?");
  return {
    address,
    segments: below.split("/").filter(Boolean).map(decode),
    query: new URLSearchParams(search.join("?")),
  };
}

function read(): Route {
  const found = parse(location.pathname.slice(BASE.length) + location.search);
  if (found.segments.length) return found;
  // Only the root depends on the browser, and it gives way to an address that does not.
  const namespace = found.query.get("namespace") ?? lastNamespace.value;
  history.replaceState(null, "", BASE + path`workflows/${namespace}` + location.search);
  return read();
}

// The server also answers without its base path, as it does through a forwarded port.
if (!`${location.pathname}/`.startsWith(BASE)) {
  history.replaceState(null, "", BASE + location.pathname.slice(1) + location.search);
}

const route = new Store(read());

export function useRoute(): Route {
  return useStore(route);
}

export function isInNamespace({ segments: [section = ""] }: Route): boolean {
  return IN_NAMESPACES.includes(section);
}

/** Empty for all of them. */
export function namespaceOf(at: Route): string {
  const named = isInNamespace(at) ? at.segments[1] : undefined;
  return info.value.managedNamespace || (named ?? at.query.get("namespace") ?? "");
}

/** An address with some of its query changed. An empty value removes its key. */
export function changed(address: string, changes: Query): string {
  const { query } = parse(address);
  const kept = [...query].filter(([key]) => !Object.hasOwn(changes, key));
  const added = [...parse(withQuery("", changes)).query];
  const search = new URLSearchParams([...kept, ...added]);
  return address.split("?")[0] + (search.size ? `?${search}` : "");
}

/** For a link to a page that is in no namespace, so that the one chosen at the top stays. */
export function keepingNamespace(address: string): string {
  const target = parse(address);
  if (isInNamespace(target) || target.query.has("namespace")) return address;
  return changed(address, { namespace: namespaceOf(route.value) });
}

function isPage(address: string): boolean {
  return PAGES.test(address.split("?")[0] ?? "") || isInNamespace(parse(address));
}

function go(address: string, replace: boolean): void {
  history[replace ? "replaceState" : "pushState"](null, "", BASE + address);
  route.set(read());
}

export function navigate(address: string, { replace = false } = {}): void {
  go(keepingNamespace(address), replace);
}

/** Change some of the query. Back passes over the change, unless it is not to `replace`. */
export function setQuery(changes: Query, { replace = true } = {}): void {
  go(changed(route.value.address, changes), replace);
}

/** In place of a page over all namespaces, the same page in one. */
export function narrowTo(namespace: string): void {
  const [section = ""] = route.value.segments;
  if (isInNamespace(route.value)) go(path`${section}/${namespace}` + location.search, true);
  else setQuery({ namespace });
}

/** As `useState`, but in the address. The fallback is left out of it. */
export function useParam(name: string, fallback = ""): [string, (value: string) => void] {
  const set = (value: string) => setQuery({ [name]: value !== fallback && value });
  return [useRoute().query.get(name) || fallback, set];
}

export function useFlag(name: string): [boolean, (isOn: boolean) => void] {
  const [value, set] = useParam(name, "false");
  return [value !== "false", (isOn) => set(String(isOn))];
}

/** The keys that say where in a list a page begins. They hold for one set of filters only. */
export const FIRST_PAGE = { offset: "", after: "" };

/** By section, the query that its list last had in this tab. */
const lastQueries = new Map<string, string>();

export function isList(at: Route): boolean {
  return isInNamespace(at) && at.segments.length <= 2;
}

function noteQuery(at: Route): void {
  if (isList(at)) lastQueries.set(at.segments[0] ?? "", String(at.query));
}

/** A link back to a list, with the filters that it last had. */
export function listOf(section: string, namespace: string): string {
  const query = lastQueries.get(section) ?? "";
  return changed(`${path`${section}/${namespace}`}?${query}`, { ...FIRST_PAGE, namespace: "" });
}

/** Follow plain links to our own pages without loading the document again. */
export function startRouting(): void {
  noteQuery(route.value);
  route.listen(noteQuery);
  addEventListener("popstate", () => route.set(read()));
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const isPlain = !(event.button || event.ctrlKey || event.metaKey || event.shiftKey);
    if (!link || link.target || !isPlain || event.defaultPrevented) return;
    if (link.origin !== location.origin || !link.pathname.startsWith(BASE)) return;
    const address = link.pathname.slice(BASE.length) + link.search;
    if (!isPage(address)) return;
    event.preventDefault();
    navigate(address);
    scrollTo(0, 0);
  });
}
