/** Text that is not saved yet. It lasts as long as the tab, through a reload or a new login. */

export interface Draft {
  text: string;
  /** What the server said the object was when the edit began. */
  base?: object;
}

const PREFIX = "tiphys.draft.";

function inStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined; // Storage is switched off or full, so the text lasts for this page only.
  }
}

export function readDraft(key: string): Draft | undefined {
  return inStorage((storage) => JSON.parse(storage.getItem(PREFIX + key) ?? "null") ?? undefined);
}

/** Without a draft, it forgets the one that was kept. */
export function keepDraft(key: string, draft?: Draft): void {
  inStorage((storage) => {
    storage.removeItem(PREFIX + key);
    if (draft) storage.setItem(PREFIX + key, JSON.stringify(draft));
  });
}

export function forgetDrafts(): void {
  inStorage((storage) => {
    for (const key of Object.keys(storage)) if (key.startsWith(PREFIX)) storage.removeItem(key);
  });
}
