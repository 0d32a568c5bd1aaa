/** The bar at the top of every page. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { path } from "../lib/api";
import {
  EVENT_SECTIONS,
  FIRST_PAGE,
  isInNamespace,
  keepingNamespace,
  listOf,
  namespaceOf,
  navigate,
  type Route,
  setQuery,
} from "../lib/router";
import { info, knownNamespaces, lastNamespace, theme } from "../lib/session";
import { useStore } from "../lib/store";
import { brokenStreams } from "../lib/stream";
import { Button } from "../parts/controls";
import { Icon, Logo } from "../parts/icon";
import { Links } from "../parts/links";

const SECTIONS = [
  ["workflows", "Workflows", "archived-workflows"],
  ["workflow-templates", "Templates", "cluster-workflow-templates"],
  ["cron-workflows", "Cron"],
  ["inbox", "Inbox"],
  ["workflow-event-bindings", "Events", ...EVENT_SECTIONS],
  ["locks", "Locks"],
  ["reports", "Reports"],
];

function NamespacePicker({ route }: { route: Route }) {
  const [known, { managedNamespace }] = [useStore(knownNamespaces), useStore(info)];
  const namespace = namespaceOf(route);
  // A `value` would undo typing at each render, and a `key` would lose the focus.
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (field.current) field.current.value = namespace;
  }, [namespace]);
  const choose = (wanted: string) => {
    if (wanted === namespace) return;
    lastNamespace.set(wanted);
    const [section = "workflows"] = route.segments;
    if (isInNamespace(route)) navigate(listOf(section, wanted));
    else setQuery({ ...FIRST_PAGE, namespace: wanted }, { replace: false });
  };
  return (
    <label class="namespace">
      <span>Namespace</span>
      <input
        ref={field}
        type="text"
        list="namespaces"
        placeholder="All"
        spellcheck={false}
        readOnly={!!managedNamespace}
        onChange={(event) => choose(event.currentTarget.value.trim())}
      />
      <datalist id="namespaces">
        {known.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </label>
  );
}

export function Bar({ route }: { route: Route }) {
  const [section = "workflows"] = route.segments;
  const isDark =
    (useStore(theme) || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  const [isBroken, { navColor }] = [useStore(brokenStreams) > 0, useStore(info)];
  return (
    <header>
      <div class="top" style={{ borderTopColor: navColor }}>
        <a class="brand" href={path`workflows/${namespaceOf(route)}`}>
          <Logo />
          Tiphys
        </a>
        <nav aria-label="Sections">
          {SECTIONS.map(([own, text, ...others]) => (
            <a
              key={own}
              href={listOf(own ?? "", namespaceOf(route))}
              aria-current={section === own || others.includes(section) ? "page" : undefined}
            >
              {text}
            </a>
          ))}
          <a
            href={keepingNamespace("apidocs")}
            aria-current={section === "apidocs" ? "page" : undefined}
          >
            API
          </a>
        </nav>
        <div class="row snug unwrapped">
          <Links scope="chat" />
          <NamespacePicker route={route} />
          <Button
            label={isDark ? "Use the light theme" : "Use the dark theme"}
            icon={isDark ? "sun" : "moon"}
            look="quiet"
            isIconOnly
            onClick={() => theme.set(isDark ? "light" : "dark")}
          />
          <a
            class="button quiet square"
            href={keepingNamespace("userinfo")}
            aria-label="Account"
            title="Account"
          >
            <Icon name="user" />
          </a>
        </div>
      </div>
      <div role="status">
        {isBroken && (
          <p class="outage">
            <Icon name="warning" /> The connection to the server is lost, so this page may be out of
            date. Reconnecting…
          </p>
        )}
      </div>
    </header>
  );
}
