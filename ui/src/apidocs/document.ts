/** The parts of an OpenAPI document that the reference shows, and the search in them. */

export interface Schema {
  $ref?: string;
  allOf?: Schema[];
  type?: string | string[];
  format?: string;
  description?: string;
  deprecationMessage?: string;
  examples?: unknown[];
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
}

export type Content = Record<string, { schema?: Schema }>;

interface Written {
  operationId: string;
  tags: string[];
  summary: string;
  parameters: { name: string; in: string; required?: boolean; schema: Schema }[];
  requestBody?: { content: Content };
  responses: Record<string, { description: string; content: Content }>;
}

export interface Operation extends Written {
  method: string;
  path: string;
}

export interface Document {
  info: { title: string; version: string };
  paths: Record<string, Record<string, Written>>;
  components: { schemas: Record<string, Schema> };
}

export function operationsOf({ paths }: Document): Operation[] {
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, rest]) => ({
      ...rest,
      path,
      method: method.toUpperCase(),
    })),
  );
}

/** The name of the schema that this one stands for, if any. */
export function referenceOf(schema: Schema): string | undefined {
  return (schema.$ref ?? schema.allOf?.[0]?.$ref)?.split("/").at(-1);
}

export function resolved(schema: Schema, { components }: Document): Schema {
  return components.schemas[referenceOf(schema) ?? ""] ?? schema;
}

function wordsOf(search: string): string[] {
  return search.toLowerCase().split(/\s+/).filter(Boolean);
}

function hasAll(texts: string[], words: string[]): boolean {
  const text = texts.join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

export function findOperations(document: Document, search: string): Operation[] {
  return operationsOf(document).filter((each) => {
    const body = each.requestBody?.content["application/json"]?.schema ?? {};
    const fields = Object.keys(resolved(body, document).properties ?? {});
    const parameters = each.parameters.map(({ name }) => name);
    const texts = [each.method, each.path, each.operationId, each.summary];
    return hasAll([...texts, ...parameters, ...fields], wordsOf(search));
  });
}

/** Each schema's name, with those of its fields that the search found. Argo's come first. */
export function findSchemas(document: Document, search: string): [string, string[]][] {
  const words = wordsOf(search);
  const isCore = (name: string) => Number(name.startsWith("k8s."));
  return Object.entries(document.components.schemas)
    .flatMap(([name, { properties = {} }]): [string, string[]][] => {
      if (hasAll([name], words)) return [[name, []]];
      const fields = Object.keys(properties).filter((field) => hasAll([name, field], words));
      return fields.length ? [[name, fields]] : [];
    })
    .sort(([a], [b]) => isCore(a) - isCore(b) || a.localeCompare(b));
}
