import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { setQuery, useRoute } from "../lib/router";
import { Button } from "../parts/controls";
import { lazy } from "../parts/lazy";
import type { Subject } from "./latest";

const Gallery = lazy(async () => (await import("./gallery")).Gallery);

function Shared({ subject }: { subject: Subject }) {
  const [ref, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => ref.current?.showModal(), []);
  return (
    <dialog
      ref={ref}
      class="share"
      aria-labelledby={id}
      onClose={() => setQuery({ sidePanel: "" })}
    >
      <div class="stack">
        <div class="row">
          <h2 id={id} class="grow">
            Embed in another page
          </h2>
          <Button
            label="Close"
            icon="close"
            look="quiet"
            isIconOnly
            onClick={() => ref.current?.close()}
          />
        </div>
        <Gallery subject={subject} />
      </div>
    </dialog>
  );
}

/** A button that shows an object's widgets, at Argo's address for that: `?sidePanel=share`. */
export function Share(subject: Subject) {
  const isShown = useRoute().query.get("sidePanel") === "share";
  return (
    <>
      <Button
        label="Embed"
        icon="embed"
        look="quiet"
        isIconOnly
        onClick={() => setQuery({ sidePanel: "share" })}
      />
      {isShown && <Shared subject={subject} />}
    </>
  );
}
