import { path } from "../lib/api";
import { bytes } from "../lib/format";
import { useJson } from "../lib/hooks";
import { setQuery, useRoute } from "../lib/router";
import type { Artifact, NodeStatus } from "../lib/types";
import { Select } from "../parts/controls";
import { Cut } from "../parts/cut";
import { Icon } from "../parts/icon";
import { Await, Empty } from "../parts/states";
import { ownRoute, type Target } from "../workflow/feed";
import { artifactRoute } from "./detail";

const NONE = "none";

interface Preview {
  /** The files of a folder or an archive, and the one of them that is shown. */
  files: string[];
  file: string;
  /** How many it has, or null if it was not read to its end. */
  total: number | null;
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
      <small role={isCut ? "note" : undefined}>
        {isCut ? `Showing the first ${bytes(size)}. The download has the rest.` : bytes(size)}
      </small>
    </>
  );
}

interface ItemProps {
  target: Target;
  node: NodeStatus;
  side: "inputs" | "outputs";
  artifact: Artifact;
  /** The file of it that is shown, which is empty for its first. Without it, it is closed. */
  file?: string;
  setFile: (file?: string) => void;
}

function Item({ target, node, side, artifact: { name, deleted }, file, setFile }: ItemProps) {
  const isOpen = file !== undefined && !deleted;
  const route = ownRoute(target, path`nodes/${node.id}/${side}/${name}`, { file });
  const loaded = useJson<Preview>(isOpen ? route : undefined);
  const address = artifactRoute(target, node.id, side, name);
  return (
    <div class="artifact">
      <div class="row">
        <button
          type="button"
          class="pick grow"
          aria-expanded={isOpen}
          disabled={deleted}
          onClick={() => setFile(isOpen ? undefined : "")}
        >
          <Icon name={isOpen ? "down" : "right"} />
          <strong class="clip">{name}</strong>
          <small>{deleted ? "Garbage collected" : side === "inputs" ? "Input" : "Output"}</small>
        </button>
        {!deleted && (
          <a
            class="button quiet"
            href={`${address}?zip=true`}
            download=""
            aria-label={`Download ${name}`}
          >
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
                <Cut shown={preview.files.length} total={preview.total} noun="file">
                  The download has them all.
                </Cut>
                {preview.isFolder && (
                  <a
                    class="link"
                    href={`${address}/${preview.file.split("/").map(encodeURIComponent).join("/")}`}
                    download=""
                  >
                    Download only {preview.file}
                  </a>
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
  // The address has each that is open, as SIDE/NAME/FILE. Without any, the first is.
  const keys = all.map(({ side, artifact }) => `${side}/${artifact.name}/`);
  const given = useRoute().query.getAll("artifact");
  const open = given.length ? given : keys.slice(0, 1);
  const fileOf = (key = "") => open.find((each) => each.startsWith(key))?.slice(key.length);
  const setFile = (key = "", file?: string) => {
    const others = open.filter((each) => !each.startsWith(key) && each !== NONE);
    const wanted = file === undefined ? others : [...others, key + file];
    setQuery({ artifact: wanted.length ? wanted : NONE });
  };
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
          file={fileOf(keys[index])}
          setFile={(file) => setFile(keys[index], file)}
        />
      ))}
    </section>
  );
}
