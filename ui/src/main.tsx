import { render } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { LOGIN_NEEDED } from "./lib/api";
import { useJson } from "./lib/hooks";
import { useOwnNamespace } from "./lib/own_namespace";
import { isList, namespaceOf, type Route, startRouting, useRoute } from "./lib/router";
import { type Info, info, lastNamespace, noteNamespaces, theme } from "./lib/session";
import { Store, useStore } from "./lib/store";
import { Bar } from "./pages/bar";
import { Login } from "./pages/login";
import { Page } from "./pages/routes";
import { Overlays } from "./parts/dialog";
import { lazy } from "./parts/lazy";
import { Failure } from "./parts/states";

const Widget = lazy(async () => (await import("./widgets/page")).Widget);
const needsLogin = new Store(false);

/** A fault in one page leaves the bar, and so the other pages, working. */
function Guarded({ route }: { route: Route }) {
  const [error, reset] = useErrorBoundary((caught) => console.error(caught));
  useLayoutEffect(
    () => () => {
      // The focus would go with this page, and a screen reader would say nothing of the next.
      const main = document.querySelector("main");
      if (main?.contains(document.activeElement)) main.focus({ preventScroll: true });
    },
    [],
  );
  return error ? <Failure error={error} retry={reset} /> : <Page route={route} />;
}

function App() {
  const [route, isLockedOut] = [useRoute(), useStore(needsLogin)];
  const loaded = useJson<Info>("api/v1/info", 60);
  useStore(info);
  useLayoutEffect(() => loaded.data && info.set(loaded.data), [loaded.data]);
  const namespace = namespaceOf(route);
  useOwnNamespace(route.segments[0] ?? "", namespace);
  const isOnList = isList(route);
  useEffect(() => {
    noteNamespaces([namespace]);
    if (isOnList) lastNamespace.set(namespace);
  }, [namespace, isOnList]);

  if (route.segments[0] === "login") return <Login address="" />;
  if (isLockedOut) return <Login address={route.address} />;
  return (
    <>
      <button
        type="button"
        class="button skip"
        onClick={() => document.querySelector("main")?.focus()}
      >
        Skip to the content
      </button>
      <Bar route={route} />
      <main tabIndex={-1}>
        <Guarded key={route.segments.join("/")} route={route} />
      </main>
    </>
  );
}

function Root() {
  if (useRoute().segments[0] === "widgets") return <Widget />;
  return (
    <>
      <App />
      <Overlays />
    </>
  );
}

function focusSearch(event: KeyboardEvent): void {
  const [target] = event.composedPath();
  const isTyping =
    target instanceof HTMLElement &&
    (target.isContentEditable || target.matches("input, textarea, select"));
  const search = [...document.querySelectorAll<HTMLElement>(".search input")].at(-1);
  if (event.key !== "/" || isTyping || !search) return;
  event.preventDefault();
  search.focus();
}

function applyTheme(): void {
  document.documentElement.dataset.theme = theme.value;
}

applyTheme();
theme.listen(applyTheme);
startRouting();
addEventListener(LOGIN_NEEDED, () => needsLogin.set(true));
addEventListener("keydown", focusSearch);
render(<Root />, document.getElementById("app") as HTMLElement);
