/** What the server says of itself and of the user, and the user's own preferences. */

import { preference, Store } from "./store";

export interface Link {
  name: string;
  scope: string;
  url: string;
  target?: string;
}

export interface Info {
  managedNamespace?: string;
  links?: Link[];
  columns?: { name: string; type: string; key: string }[];
  navColor?: string;
}

export const info = new Store<Info>({});
export const theme = preference("theme", "");
/** The namespace last listed, to which the root leads. Empty for all of them. */
export const lastNamespace = preference("namespace", "");
/** Those seen so far, to suggest: listing namespaces takes rights that few users have. */
export const knownNamespaces = new Store<string[]>([]);

export function noteNamespaces(names: (string | undefined)[]): void {
  const all = new Set([...knownNamespaces.value, ...names.flatMap((name) => name || [])]);
  if (all.size > knownNamespaces.value.length) knownNamespaces.set([...all].sort());
}
