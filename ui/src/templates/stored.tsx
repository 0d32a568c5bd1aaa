/** What the pages of templates and of cron workflows share. */

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { YamlEditor } from "../editor/yaml";
import { send, withQuery } from "../lib/api";
import { count } from "../lib/format";
import { useJson } from "../lib/hooks";
import { apiOf, KINDS, type Kind, pageOf, update } from "../lib/kinds";
import { navigate, setQuery, useRoute } from "../lib/router";
import type { List, Resource } from "../lib/types";
import { Button, Filter, Tabs } from "../parts/controls";
import { Dialog, showDialog, tell } from "../parts/dialog";
import type { IconName } from "../parts/icon";
import { descriptionOf, Named, titleOf } from "../parts/markdown";
import { Await, Empty } from "../parts/states";

const PAGE_SIZE = 100;

interface ListProps<T> {
  kind: Kind;
  namespace: string;
  icon: IconName;
  /** What such an object is for, where there is none. */
  purpose: string;
  /** The parts of each object that the columns need, beside its metadata. */
  fields: string[];
  columns: [string, (item: T) => ComponentChildren][];
  children?: ComponentChildren;
}

export function StoredList<T extends Resource>({
  kind,
  namespace,
  icon,
  purpose,
  columns,
  ...rest
}: ListProps<T>) {
  const fields = ["metadata", ...rest.fields].map((field) => `items.${field}`).join(",");
  const loaded = useJson<List<T>>(withQuery(apiOf(kind, { namespace }), { fields }), 10);
  const [search, setSearch] = useState("");
  const [most, setMost] = useState(PAGE_SIZE);
  const { noun } = KINDS[kind];
  const hasNamespaces = !namespace && kind !== "ClusterWorkflowTemplate";
  const matches = ({ metadata }: T) => {
    const labels = Object.entries(metadata.labels ?? {}).map((pair) => pair.join("="));
    const text = [metadata.name, titleOf(metadata), descriptionOf(metadata), ...labels].join(" ");
    return text.toLowerCase().includes(search.trim().toLowerCase());
  };
  const table = ({ items }: List<T>) => {
    if (!items?.length)
      return (
        <Empty
          icon={icon}
          title={`No ${noun}s ${namespace ? `in ${namespace}` : "yet"}`}
          text={purpose}
        />
      );
    const found = items
      .filter(matches)
      .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
    if (!found.length) return <Empty icon="search" title={`No ${noun} matches`} />;
    return (
      <div class="scrolls">
        <table>
          <thead>
            <tr>
              <th>Name</th>
              {hasNamespaces && <th class="minor">Namespace</th>}
              {columns.map(([title], index) => (
                <th key={title} class={index ? "minor" : undefined}>
                  {title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {found.slice(0, most).map((item) => (
              <tr key={item.metadata.uid}>
                <td class="main">
                  <Named metadata={item.metadata} href={pageOf(kind, item.metadata)} />
                </td>
                {hasNamespaces && <td class="minor">{item.metadata.namespace}</td>}
                {columns.map(([title, cell], index) => (
                  <td key={title} class={index ? "minor" : undefined}>
                    {cell(item)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
        {found.length > most && (
          <div class="row footer">
            <span class="muted grow">
              {most} of {count(found.length)}
            </span>
            <Button label="Show more" onClick={() => setMost(most + PAGE_SIZE)} />
          </div>
        )}
      </div>
    );
  };
  return (
    <div class="card">
      <div class="row toolbar">
        <Filter label={`Search ${noun}s`} value={search} onChange={setSearch} isSearch />
        {rest.children}
      </div>
      <Await loaded={loaded}>{table}</Await>
    </div>
  );
}

export function DeleteButton({
  kind,
  resource: { metadata },
  warning,
}: {
  kind: Kind;
  resource: Resource;
  warning: string;
}) {
  const action = async () => {
    await send("DELETE", apiOf(kind, metadata));
    tell(`Deleted ${metadata.name}`);
    navigate(pageOf(kind, { namespace: metadata.namespace }));
  };
  const ask = () =>
    showDialog(
      <Dialog title={`Delete ${metadata.name}?`} verb="Delete" isDangerous action={action}>
        <p class="muted">{warning} This cannot be undone.</p>
      </Dialog>,
    );
  return <Button label="Delete" icon="trash" onClick={ask} />;
}

interface StoredProps {
  kind: Kind;
  resource: Resource & { spec: object };
  reload: () => void;
}

function Edit({ kind, resource, reload }: StoredProps) {
  // What the user began from. A later answer from the server must not replace what they type.
  const [base, setBase] = useState(resource);
  const { name, namespace } = base.metadata;
  const written = ({ metadata: { labels, annotations }, spec }: typeof resource) => ({
    apiVersion: "argoproj.io/v1alpha1",
    kind,
    metadata: { name, namespace, labels, annotations },
    spec,
  });
  const value = useMemo(() => written(base), []);
  const save = async ([edited, ...others]: Resource[]) => {
    const isSame = edited?.kind === kind && edited.metadata.name === name;
    if (!isSame || others.length || (edited.metadata.namespace || namespace) !== namespace) {
      throw new Error(
        `This page edits only the ${KINDS[kind].noun} ${name}. Keep its kind, name and namespace.`,
      );
    }
    // A cron workflow's version changes with each run, which is no reason to refuse an edit.
    const stored = await send<typeof resource>("GET", apiOf(kind, base.metadata));
    if (JSON.stringify(written(stored)) !== JSON.stringify(written(base))) {
      throw new Error(
        `${name} has been changed since you opened it. Copy your text, and reload the page.`,
      );
    }
    const metadata = {
      ...edited.metadata,
      namespace,
      resourceVersion: stored.metadata.resourceVersion,
    };
    await update(kind, { ...edited, metadata });
    setBase(await send("GET", apiOf(kind, base.metadata)));
    tell(`Saved ${name}`);
    reload();
  };
  return <YamlEditor value={value} namespace={namespace ?? ""} verb="Save" save={save} />;
}

/** An overview, and the editor. */
export function StoredTabs({ children, ...props }: StoredProps & { children: ComponentChildren }) {
  const tab = useRoute().query.get("tab") === "manifest" ? "manifest" : "overview";
  const tabs: [string, string][] = [
    ["overview", "Overview"],
    ["manifest", "Edit"],
  ];
  return (
    <div class="fill bare">
      <Tabs label="Views" tabs={tabs} current={tab} onChange={(key) => setQuery({ tab: key })}>
        {tab === "manifest" ? <Edit {...props} /> : <div class="beside">{children}</div>}
      </Tabs>
    </div>
  );
}

export async function submitFrom(
  kind: Kind,
  name: string,
  namespace: string,
  submitOptions: object = {},
) {
  const body = { resourceKind: kind, resourceName: name, submitOptions };
  const workflow = await send<Resource>(
    "POST",
    apiOf("Workflow", { namespace, name: "submit" }),
    body,
  );
  navigate(pageOf("Workflow", workflow.metadata));
}
