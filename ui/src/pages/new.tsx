/** The editor for a new object of any kind. */

import { useState } from "preact/hooks";
import { CreatingEditor } from "../editor/creating";
import { useTitle } from "../lib/hooks";
import { KINDS, type Kind } from "../lib/kinds";
import { example } from "./examples";

export function NewPage({ kind, namespace }: { kind: Kind; namespace: string }) {
  const title = `New ${KINDS[kind].noun}`;
  useTitle(title);
  const [restarts, setRestarts] = useState(0);
  return (
    <div class="page whole">
      <div class="heading">
        <div class="about">
          <h1>{title}</h1>
          <p class="description">
            {kind === "ClusterWorkflowTemplate"
              ? "Every namespace can use it."
              : `It goes in the namespace ${namespace}, unless it names another.`}{" "}
            Paste Argo's YAML as it is, or drop a file on the text.
          </p>
        </div>
      </div>
      <CreatingEditor
        key={`${kind} ${restarts}`}
        subject={kind}
        text={example(kind)}
        restart={() => setRestarts(restarts + 1)}
        namespace={namespace}
        verb={kind === "Workflow" ? "Submit" : "Create"}
      />
    </div>
  );
}
