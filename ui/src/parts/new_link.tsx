import { withQuery } from "../lib/api";
import { KINDS, type Kind } from "../lib/kinds";
import { keepingNamespace } from "../lib/router";
import { Icon } from "./icon";

export function NewLink({ kind }: { kind: Kind }) {
  return (
    <a class="button primary" href={keepingNamespace(withQuery("new", { kind }))}>
      <Icon name="plus" />
      New {KINDS[kind].noun}
    </a>
  );
}
