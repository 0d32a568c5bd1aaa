/** One operation, or one schema. */

import type { ComponentChildren } from "preact";
import { withQuery } from "../lib/api";
import { keepingNamespace, useRoute } from "../lib/router";
import { Section } from "../parts/layout";
import { quoted, Snippet } from "../parts/snippet";
import {
  type Content,
  type Document,
  type Operation,
  referenceOf,
  resolved,
  type Schema,
} from "./document";

/** The address of an entry, which keeps the search. */
export function useEntryPage(): (entry: { operation?: string; schema?: string }) => string {
  const search = useRoute().query.get("search") ?? "";
  return (entry) => keepingNamespace(withQuery("apidocs", { search, ...entry }));
}

export function Method({ method }: { method: string }) {
  return (
    <span class="method" data-method={method}>
      {method}
    </span>
  );
}

function Type({ schema }: { schema: Schema }): ComponentChildren {
  const [pageOf, name] = [useEntryPage(), referenceOf(schema)];
  if (name) {
    return (
      <a class="link" href={pageOf({ schema: name })}>
        {name}
      </a>
    );
  }
  const values = schema.properties ? undefined : schema.additionalProperties;
  const inner = schema.items ?? (values?.type === "null" ? undefined : values);
  if (!inner)
    return schema.format === "binary" ? "file" : [schema.type ?? "any"].flat().join(" or ");
  return (
    <>
      {schema.items ? "list of " : "map of "}
      <Type schema={inner} />
    </>
  );
}

function Fields({ schema: { properties = {}, required = [] } }: { schema: Schema }) {
  return (
    <dl class="fields">
      {Object.entries(properties).map(([name, field]) => (
        <div key={name}>
          <dt>
            <code>{name}</code> {required.includes(name) && <small>required</small>}
          </dt>
          <dd>
            <Type schema={field} />
            {field.description && <p>{field.description}</p>}
            {field.examples && <p>Such as {field.examples.join(", ")}</p>}
            {field.deprecationMessage && <p>Deprecated: {field.deprecationMessage}</p>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Body({ content, document }: { content: Content; document: Document }) {
  const schema = Object.values(content).find((each) => each.schema)?.schema;
  const whole = schema && resolved(schema, document);
  return (
    <>
      <p class="muted">
        {schema ? <Type schema={schema} /> : "A file"}, as {Object.keys(content).join(" or ")}.{" "}
        {whole?.description && `${whole.description}.`}
      </p>
      {whole?.properties && <Fields schema={whole} />}
    </>
  );
}

function curlFor({ method, path, requestBody }: Operation): string {
  const address = document.baseURI + path.slice(1).replace(/\{(\w+)\}/g, (_, n) => n.toUpperCase());
  const types = Object.keys(requestBody?.content ?? {});
  return [
    `curl ${method === "GET" ? "" : `-X ${method} `}${quoted(address)}`,
    '-H "Authorization: $ARGO_TOKEN"',
    ...(types.includes("application/json")
      ? ["-H 'Content-Type: application/json'", "--data-binary @body.json"]
      : types.map(() => "-F file=@FILE")),
  ].join(" \\\n  ");
}

export function OperationDetails({ of, document }: { of: Operation; document: Document }) {
  const parameters = (place: string, title: string) => {
    const here = of.parameters.filter((parameter) => parameter.in === place);
    const properties = Object.fromEntries(here.map(({ name, schema }) => [name, schema]));
    const required = here.filter((each) => each.required).map(({ name }) => name);
    return (
      here.length > 0 && (
        <Section title={title}>
          <Fields schema={{ properties, required }} />
        </Section>
      )
    );
  };
  return (
    <>
      <div class="section">
        <p class="route">
          <Method method={of.method} /> {of.path.split(/(?=\/)/).flatMap((part) => [part, <wbr />])}
        </p>
        <small>{of.operationId}</small>
      </div>
      <Snippet label="the command" text={curlFor(of)} />
      {parameters("path", "In the path")}
      {parameters("query", "In the query")}
      {of.requestBody && (
        <Section title="Request body">
          <Body content={of.requestBody.content} document={document} />
        </Section>
      )}
      {Object.entries(of.responses).map(([status, { description, content }]) => (
        <Section
          key={status}
          title={status === "default" ? description : `${description} (${status})`}
        >
          <Body content={content} document={document} />
        </Section>
      ))}
    </>
  );
}

export function SchemaDetails({ schema }: { schema: Schema }) {
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  return (
    <>
      {schema.description && <p>{schema.description}</p>}
      {hasFields ? <Fields schema={schema} /> : <p class="muted">It has no fields.</p>}
    </>
  );
}
