import { type Query, withQuery } from "./api";
import { Store, useStore } from "./store";

export interface Route {
  /** The address below the base path, with its query. */
  address: string;
  segments: string[];
  query: URLSearchParams;
}

const BASE = new URL(document.baseURI).pathname;
const PAGES =
  /^((archived-|cron-)?workflows|(cluster-)?workflow-templates|locks|new|login|userinfo)(\/|$)/;

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function read(): Route {
  const below = location.pathname.slice(BASE.length);
  return {
    address: below + location.search,
    segments: below.split("/").filter(Boolean).map(decode),
    query: new URLSearchParams(location.search),
  };
}

// The server also answers without its base path, as it does through a forwarded port.
if (!`${location.pathname}/`.startsWith(BASE)) {
  history.replaceState(null, "", BASE + location.pathname.slice(1) + location.search);
}

const route = new Store(read());

export function useRoute(): Route {
  return useStore(route);
}

function isPage(address: string): boolean {
  return PAGES.test(address.split("?")[0] ?? "");
}

export function navigate(address: string, { replace = false } = {}): void {
  history[replace ? "replaceState" : "pushState"](null, "", BASE + address);
  route.set(read());
}

/** Change some of the query, without a new entry in the history. */
export function setQuery(changes: Query): void {
  const { query } = route.value;
  const kept = Object.fromEntries([...query.keys()].map((key) => [key, query.getAll(key)]));
  const below = location.pathname.slice(BASE.length);
  navigate(withQuery(below, { ...kept, ...changes }), { replace: true });
}

/** Follow plain links to our own pages without loading the document again. */
export function startRouting(): void {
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
