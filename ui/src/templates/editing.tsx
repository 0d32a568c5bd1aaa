/** Editing a stored object, and what becomes of an edit whose object is deleted. */

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Comparison, Conflict } from "../editor/conflict";
import { CreatingEditor } from "../editor/creating";
import { type Draft, readDraft } from "../editor/drafts";
import { YamlEditor } from "../editor/yaml";
import { hasStatus, path, send } from "../lib/api";
import { type Loaded, useJson } from "../lib/hooks";
import type { Kind } from "../lib/kinds";
import type { Resource } from "../lib/types";
import { Await, Notice } from "../parts/states";
import { tell } from "../parts/toast";

interface Place {
  kind: Kind;
  namespace: string;
  name: string;
}

/** Its draft is kept under this too. */
function textRoute({ kind, namespace, name }: Place): string {
  const scope = kind === "ClusterWorkflowTemplate" ? "" : namespace;
  return path`tiphys/v1/text/${kind}/${scope}/${name}`;
}

export interface StoredProps {
  kind: Kind;
  resource: Resource;
  reload: () => void;
}

export function Edit({ kind, resource, reload, restart }: StoredProps & { restart: () => void }) {
  const { name, namespace = "" } = resource.metadata;
  const edited = { kind, namespace, name };
  const address = textRoute(edited);
  const loaded = useJson<Draft>(address);
  const save = async (draft: Draft) => {
    const base = await send<object>("PUT", address, draft).catch(async (error) => {
      if (hasStatus(error, 404)) {
        const advice = "Reload the page to create it again from your text.";
        throw new Error(`${name} has been deleted, so nothing was saved. ${advice}`);
      }
      if (!hasStatus(error, 409)) throw error;
      const comparison = await send<Comparison>("POST", `${address}/comparison`, draft);
      throw new Conflict(error, draft.text, comparison);
    });
    tell(`Saved ${name}`);
    reload();
    return base;
  };
  return (
    <Await loaded={loaded}>
      {(stored) => (
        <YamlEditor
          subject={address}
          stored={stored}
          destination={{ namespace, edited }}
          verb="Save"
          save={save}
          restart={restart}
        />
      )}
    </Await>
  );
}

interface AwaitProps<T> extends Place {
  loaded: Loaded<T>;
  children: (object: T) => ComponentChildren;
}

/** As `Await`, but in place of "Not found" it shows the draft that an edit of the object left. */
export function AwaitStored<T>({ loaded, children, ...place }: AwaitProps<T>) {
  const [, redraw] = useState({});
  const subject = textRoute(place);
  const isGone = loaded.data === undefined && hasStatus(loaded.error, 404);
  if (!isGone || !readDraft(subject)) return <Await loaded={loaded}>{children}</Await>;
  return (
    <div class="fill stack">
      <h1>{place.name}</h1>
      <Notice phase="Omitted">It has been deleted. You can create it again from your draft.</Notice>
      <CreatingEditor
        subject={subject}
        text=""
        namespace={place.namespace || "default"}
        verb="Create"
        restart={() => redraw({})}
        onCreated={loaded.reload}
      />
    </div>
  );
}
