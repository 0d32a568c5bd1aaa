import type { Resource } from "../lib/types";

interface TargetsProps<T> {
  targets: T[];
  /** The state that it was seen in. */
  version: (target: T) => string;
}

/** Every object that a dialog's action applies to. */
export function Targets<T extends Resource>({ targets, version }: TargetsProps<T>) {
  return (
    <ul class="targets" aria-label="Applies to" tabIndex={targets.length > 3 ? 0 : undefined}>
      {targets.map((target) => {
        const { uid, namespace, name } = target.metadata;
        return (
          <li key={uid}>
            <span>{namespace ? `${namespace}/${name}` : name}</span>
            <small>{version(target)}</small>
          </li>
        );
      })}
    </ul>
  );
}
