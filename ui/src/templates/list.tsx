/** What the pages of templates and of cron workflows share. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Comparison, Conflict } from "../editor/conflict";
import type { Draft } from "../editor/drafts";
import { YamlEditor } from "../editor/yaml";
import { HistoryTab } from "../history/page";
import { ApiError, path, send, withQuery } from "../lib/api";
import { useJson } from "../lib/hooks";
import { apiOf, KINDS, type Kind, pageOf } from "../lib/kinds";
import { keepingNamespace, setQuery, useParam, useRoute } from "../lib/router";
import type { List, Resource } from "../lib/types";
import { Filter, Tabs } from "../parts/controls";
import { useFirst } from "../parts/cut";
import type { IconName } from "../parts/icon";
import { descriptionOf, Named, titleOf } from "../parts/markdown";
import { Await, Empty } from "../parts/states";
import { tell } from "../parts/toast";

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
  const [search, setSearch] = useParam("search");
  const { noun } = KINDS[kind];
  const hasNamespaces = !namespace && kind !== "ClusterWorkflowTemplate";
  const matches = ({ metadata }: T) => {
    const labels = Object.entries(metadata.labels ?? {}).map((pair) => pair.join("="));
    const text = [metadata.name, titleOf(metadata), descriptionOf(metadata), ...labels].join(" ");
    return text.toLowerCase().includes(search.trim().toLowerCase());
  };
  const found = (loaded.data?.items ?? [])
    .filter(matches)
    .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name));
  const [shown, more] = useFirst(found, { param: "limit", step: PAGE_SIZE, noun });
  const table = ({ items }: List<T>) => {
    if (!items?.length)
      return (
        <Empty
          icon={icon}
          title={`No ${noun}s ${namespace ? `in ${namespace}` : "yet"}`}
          text={purpose}
        />
      );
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
            {shown.map((item) => (
              <tr key={item.metadata.uid}>
                <td class="main">
                  <Named
                    metadata={item.metadata}
                    href={keepingNamespace(pageOf(kind, item.metadata))}
                  />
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
        {more}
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

interface StoredProps {
  kind: Kind;
  resource: Resource;
  reload: () => void;
}

function Edit({ kind, resource, reload, restart }: StoredProps & { restart: () => void }) {
  const { name, namespace = "" } = resource.metadata;
  const address = path`tiphys/v1/text/${kind}/${namespace}/${name}`;
  const loaded = useJson<Draft>(address);
  const save = async (draft: Draft) => {
    const base = await send<object>("PUT", address, draft).catch(async (error) => {
      if (!(error instanceof ApiError && error.status === 409)) throw error;
      const comparison = await send<Comparison>("POST", `${address}/comparison`, draft);
      throw new Conflict(error, draft.text, comparison);
    });
    tell(`Saved ${name}`);
    reload();
    return base;
  };
  return (
    <Await loaded={loaded}>
      {(stored) => (
        <YamlEditor
          subject={address}
          stored={stored}
          destination={{ namespace, edited: { kind, namespace, name } }}
          verb="Save"
          save={save}
          restart={restart}
        />
      )}
    </Await>
  );
}

interface TabsProps extends StoredProps {
  /** The tabs between the two, each a key, its text and its content. By default, the history. */
  more?: [string, string, ComponentChildren][];
  children: ComponentChildren;
}

/** An overview, and the editor. */
export function StoredTabs({ children, more, ...props }: TabsProps) {
  const history = <HistoryTab kind={props.kind} name={props.resource.metadata.name} />;
  const [restarts, setRestarts] = useState(0);
  const editor = <Edit key={restarts} {...props} restart={() => setRestarts(restarts + 1)} />;
  const views: NonNullable<typeof more> = [
    ["overview", "Overview", null],
    ...(more ?? [["history", "History", history]]),
    ["manifest", "Edit", editor],
  ];
  const wanted = useRoute().query.get("tab");
  const [tab = "overview", , content] = views.find(([key]) => key === wanted) ?? [];
  const tabs = views.map(([key, text]): [string, string] => [key, text]);
  return (
    <div class="fill bare">
      <Tabs label="Views" tabs={tabs} current={tab} onChange={(key) => setQuery({ tab: key })}>
        {content}
        {/* It stays, so that the submit form keeps what was entered. */}
        <div class="beside" hidden={tab !== "overview"}>
          {children}
        </div>
      </Tabs>
    </div>
  );
}
