/** What is typed and not yet saved. It lasts as long as the tab, through a reload or a new login. */

import { useState } from "preact/hooks";

export interface Draft {
  text: string;
  /** What the server said the object was when the edit began. */
  base?: object;
}

const PREFIX = "tiphys.draft.";

/** The drafts for which storage had no room, or was switched off. */
const unstored = new Map<string, unknown>();

addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());

function inStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

export function readDraft<T = Draft>(key: string): T | undefined {
  if (unstored.has(key)) return unstored.get(key) as T;
  return inStorage((storage) => JSON.parse(storage.getItem(PREFIX + key) ?? "null") ?? undefined);
}

/** Without a draft, it forgets the one that was kept. */
export function keepDraft(key: string, draft?: object): void {
  if (draft) unstored.set(key, draft);
  else unstored.delete(key);
  inStorage((storage) => {
    storage.removeItem(PREFIX + key);
    if (draft) storage.setItem(PREFIX + key, JSON.stringify(draft));
    unstored.delete(key);
  });
}

/** State that is kept as a draft. */
export function useDraft<T extends object>(key: string): [T | undefined, (draft?: T) => void] {
  const [held, setHeld] = useState(() => ({ key, draft: readDraft<T>(key) }));
  const keep = (draft?: T) => {
    keepDraft(key, draft);
    setHeld({ key, draft });
  };
  return [held.key === key ? held.draft : readDraft<T>(key), keep];
}

export function draftKeys(): string[] {
  const stored = inStorage((storage) => Object.keys(storage)) ?? [];
  const own = stored.filter((key) => key.startsWith(PREFIX)).map((key) => key.slice(PREFIX.length));
  return [...own, ...unstored.keys()];
}

export function forgetDrafts(): void {
  for (const key of draftKeys()) keepDraft(key);
}
