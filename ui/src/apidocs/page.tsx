/** The API reference, drawn from the server's own OpenAPI document. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { count } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { setQuery, useRoute } from "../lib/router";
import { Filter } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Await, Empty } from "../parts/states";
import { Method, OperationDetails, SchemaDetails, useEntryPage } from "./details";
import { type Document, findOperations, findSchemas, operationsOf } from "./document";

function Index({ document }: { document: Document }) {
  const [{ query }, pageOf] = [useRoute(), useEntryPage()];
  const search = query.get("search") ?? "";
  const [operations, schemas] = [findOperations(document, search), findSchemas(document, search)];
  const current = (key: string, name: string) => (query.get(key) === name ? "page" : undefined);
  const ref = useRef<HTMLElement>(null);
  useLayoutEffect(
    () => void ref.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }),
    [query.get("operation"), query.get("schema")],
  );
  return (
    <div class="card fill index">
      <div class="row toolbar">
        <Filter
          label="Search the API"
          value={search}
          onChange={(text) => setQuery({ search: text })}
          isSearch
        />
        <small role="status">
          {count(operations.length, "operation")}, {count(schemas.length, "schema")}
        </small>
      </div>
      <nav ref={ref} class="rows" aria-label="Operations and schemas">
        {[...new Set(operations.flatMap(({ tags }) => tags))].map((service) => (
          <div key={service}>
            <h2>{service}</h2>
            {operations
              .filter(({ tags }) => tags.includes(service))
              .map(({ operationId: operation, method, summary }) => (
                <a
                  key={operation}
                  href={pageOf({ operation })}
                  aria-current={current("operation", operation)}
                >
                  <Method method={method} /> {summary}
                </a>
              ))}
          </div>
        ))}
        {schemas.length > 0 && <h2>Schemas</h2>}
        {schemas.map(([schema, fields]) => (
          <a key={schema} href={pageOf({ schema })} aria-current={current("schema", schema)}>
            {schema} {fields.length > 0 && <small>{fields.join(", ")}</small>}
          </a>
        ))}
        {!operations.length && !schemas.length && <Empty icon="search" title="Nothing matches" />}
      </nav>
    </div>
  );
}

function Entry({ document }: { document: Document }) {
  const [{ query }, pageOf] = [useRoute(), useEntryPage()];
  const [id, name] = [query.get("operation"), query.get("schema")];
  const operation = operationsOf(document).find(({ operationId }) => operationId === id);
  const schema = Object.entries(document.components.schemas).find(([key]) => key === name)?.[1];
  const ref = useRef<HTMLElement>(null);
  // Hundreds of links lie between the one that was followed and what it leads to.
  useLayoutEffect(() => ref.current?.focus(), [id, name]);
  if (!id && !name) {
    return (
      <div class="card fill entry unchosen">
        <Empty
          icon="file"
          title="Choose an operation or a schema"
          text={
            <>
              Every request takes the header <code>Authorization: Bearer TOKEN</code>, and{" "}
              <code>tiphys auth token</code> prints its value. The search also finds paths,
              parameters and fields.
            </>
          }
        />
      </div>
    );
  }
  return (
    <section key={id ?? name} ref={ref} class="card fill entry" aria-label="Entry" tabIndex={-1}>
      <div class="row toolbar">
        <h2 class="grow">{operation?.summary ?? id ?? name}</h2>
        <a class="button quiet square" href={pageOf({})} aria-label="Close" title="Close">
          <Icon name="close" />
        </a>
      </div>
      <div class="summary" tabIndex={0}>
        {operation && <OperationDetails of={operation} document={document} />}
        {!operation && schema && <SchemaDetails schema={schema} />}
        {!operation && !schema && <p class="muted">This server's API has no such entry.</p>}
      </div>
    </section>
  );
}

export function ApiReference() {
  useTitle("API reference");
  const loaded = useJson<Document>("openapi.json");
  const about = loaded.data?.info;
  return (
    <div class="page whole">
      <div class="heading">
        <div class="about">
          <h1>API reference</h1>
          <p class="description">{about && `${about.title}, in version ${about.version}.`}</p>
        </div>
        <a class="button" href="openapi.json" download>
          <Icon name="download" /> OpenAPI document
        </a>
      </div>
      <Await loaded={loaded}>
        {(document) => (
          <div class="split reference">
            <Index document={document} />
            <Entry document={document} />
          </div>
        )}
      </Await>
    </div>
  );
}
