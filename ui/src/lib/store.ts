import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the component tree, and redraws those that use it. */
export class Store<T> {
  #listeners = new Set<(value: T) => void>();
  value: T;

  constructor(value: T) {
    this.value = value;
  }

  set(value: T): void {
    this.value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  listen(listener: (value: T) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setValue] = useState(store.value);
  useLayoutEffect(() => {
    setValue(store.value);
    return store.listen(setValue);
  }, [store]);
  return store.value;
}

/** A preference that outlives the tab, where the browser allows that. */
export function preference(key: string, fallback: string): Store<string> {
  const store = new Store(fallback);
  try {
    store.value = localStorage.getItem(`tiphys.${key}`) ?? fallback;
    store.listen((value) => localStorage.setItem(`tiphys.${key}`, value));
  } catch {
    // Storage is switched off, so the preference lasts for this page only.
  }
  return store;
}
