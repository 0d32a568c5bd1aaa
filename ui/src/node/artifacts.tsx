import { useState } from "preact/hooks";
import { path } from "../lib/api";
import { bytes } from "../lib/format";
import { useJson } from "../lib/hooks";
import type { Artifact, NodeStatus } from "../lib/types";
import { Select } from "../parts/controls";
import { Icon } from "../parts/icon";
import { Await, Empty } from "../parts/states";
import { ownRoute, type Target } from "../workflow/feed";

interface Preview {
  /** The files of a folder or an archive, and the one of them that is shown. */
  files: string[];
  file: string;
  hasMoreFiles: boolean;
  isFolder: boolean;
  size: number;
  isCut: boolean;
  text?: string;
  /** A `data:` address. */
  image?: string;
}

function Content({ preview: { text, image, file, size, isCut } }: { preview: Preview }) {
  if (image) return <img src={image} alt={`Preview of ${file}`} />;
  if (text === undefined)
    return <p class="muted">This file has no preview. Download it to open it.</p>;
  return (
    <>
      <pre class="value block" tabIndex={0}>
        {text}
      </pre>
      <small>{isCut ? `The first ${bytes(size)}. Download it for the rest.` : bytes(size)}</small>
    </>
  );
}

interface ItemProps {
  target: Target;
  node: NodeStatus;
  side: "inputs" | "outputs";
  artifact: Artifact;
  startsOpen: boolean;
}

function Item({ target, node, side, artifact: { name, deleted }, startsOpen }: ItemProps) {
  const [isOpen, setOpen] = useState(startsOpen && !deleted);
  const [file, setFile] = useState("");
  const route = ownRoute(target, path`nodes/${node.id}/${side}/${name}`, { file });
  const loaded = useJson<Preview>(isOpen ? route : undefined);
  const workflow = target.uid
    ? path`archived-workflows/${target.uid}`
    : path`workflows/${target.name}`;
  const inner = loaded.data?.isFolder
    ? `/${loaded.data.file.split("/").map(encodeURIComponent).join("/")}`
    : "";
  const download =
    path`artifact-files/${target.namespace}/` +
    workflow +
    path`/${node.id}/${side}/${name}` +
    inner;
  return (
    <div class="artifact">
      <div class="row">
        <button
          type="button"
          class="pick grow"
          aria-expanded={isOpen}
          disabled={deleted}
          onClick={() => setOpen(!isOpen)}
        >
          <Icon name={isOpen ? "down" : "right"} />
          <strong class="clip">{name}</strong>
          <small>{deleted ? "Garbage collected" : side === "inputs" ? "Input" : "Output"}</small>
        </button>
        {!deleted && (
          <a class="button quiet" href={download} download aria-label={`Download ${name}`}>
            <Icon name="download" /> Download
          </a>
        )}
      </div>
      {isOpen && (
        <div class="stack">
          <Await loaded={loaded}>
            {(preview) => (
              <>
                {preview.files.length > 1 && (
                  <Select
                    label={`File in ${name}`}
                    value={file || preview.file}
                    options={preview.files}
                    onChange={setFile}
                  />
                )}
                {preview.hasMoreFiles && (
                  <small>
                    Not every file may be listed. <code>tiphys cp</code> copies them all.
                  </small>
                )}
                <Content preview={preview} />
              </>
            )}
          </Await>
        </div>
      )}
    </div>
  );
}

export function Artifacts({ target, node }: { target: Target; node: NodeStatus }) {
  const all = (["outputs", "inputs"] as const).flatMap((side) =>
    (node[side]?.artifacts ?? []).map((artifact) => ({ side, artifact })),
  );
  if (!all.length)
    return <Empty icon="file" title="No artifacts" text="This step took and left no files." />;
  return (
    <section class="summary tight" aria-label="Artifacts" tabIndex={0}>
      {all.map((each, index) => (
        <Item
          key={each.side + each.artifact.name}
          target={target}
          node={node}
          {...each}
          startsOpen={index === 0}
        />
      ))}
    </section>
  );
}
