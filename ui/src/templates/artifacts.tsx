/** Files for a template's artifact arguments. They are uploaded when its form is submitted. */

import { useId, useRef } from "preact/hooks";
import { messageOf, path, upload, withQuery } from "../lib/api";
import { bytes } from "../lib/format";
import type { Kind } from "../lib/kinds";
import type { Artifact } from "../lib/types";
import type { Run } from "../parts/action";
import { Button } from "../parts/controls";

/** By the artifact's name. */
export type Files = Map<string, File>;

/** By file and address, so that a second try of Submit sends no file again. */
const keys = new WeakMap<File, Map<string, string>>();

interface Destination {
  kind: Kind;
  namespace: string;
  template: string;
}

/** Gives `NAME=KEY` for each, as a submission takes them. */
export async function uploadAll(files: Files, to: Destination, run: Run): Promise<string[]> {
  const pairs = [];
  for (const [name, file] of files) {
    const address = withQuery(path`upload-artifacts/${to.namespace}/${to.template}/${name}`, {
      clusterScope: to.kind === "ClusterWorkflowTemplate",
    });
    const known = keys.get(file) ?? new Map<string, string>();
    keys.set(file, known);
    if (!known.has(address)) {
      const report = (share: number) =>
        run.report(`Uploading ${file.name}: ${Math.floor(share * 100)}%`, true);
      report(0);
      const { key } = await upload<{ key: string }>(address, file, report, run.cancelled).catch(
        (error) => {
          const fault = run.cancelled.aborted ? "The upload was cancelled." : messageOf(error);
          throw new Error(`Nothing was submitted. ${file.name}: ${fault}`);
        },
      );
      known.set(address, key);
    }
    pairs.push(`${name}=${known.get(address)}`);
  }
  run.report("");
  return pairs;
}

interface FieldProps {
  artifact: Artifact;
  file?: File;
  onChange: (file?: File) => void;
}

export function ArtifactField({ artifact, file, onChange }: FieldProps) {
  const [id, ref] = [useId(), useRef<HTMLInputElement>(null)];
  const remove = () => {
    if (ref.current) ref.current.value = "";
    ref.current?.focus();
    onChange();
  };
  return (
    <div class="field">
      <label for={id}>{artifact.name}</label>
      <div class="row unwrapped">
        <input
          id={id}
          ref={ref}
          class="grow"
          type="file"
          aria-describedby={`${id}-help`}
          onChange={(event) => onChange(event.currentTarget.files?.[0])}
        />
        {file && (
          <Button
            label={`Remove ${file.name}`}
            icon="close"
            look="quiet"
            isIconOnly
            onClick={remove}
          />
        )}
      </div>
      <small id={`${id}-help`}>
        {file
          ? `${bytes(file.size)}, uploaded when you submit.`
          : "Without a file, the template's own artifact is used."}
      </small>
    </div>
  );
}
