/** The list of any kind of object but workflows. */

import type { ComponentChildren } from "preact";
import { withQuery } from "../lib/api";
import { useJson } from "../lib/hooks";
import { apiOf, KINDS, type Kind, pageOf } from "../lib/kinds";
import { keepingNamespace, useParam } from "../lib/router";
import type { List, Resource } from "../lib/types";
import { Filter } from "../parts/controls";
import { useFirst } from "../parts/cut";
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
