/** YAML in CodeMirror, whose code is fetched when it is first shown. */

import { useEffect, useRef, useState } from "preact/hooks";
import { Notice } from "../parts/states";
import type { Editor } from "./codemirror";

export function useEditor(label: string, text: string, onChange?: (text: string) => void) {
  const host = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<Editor>();
  const [error, setError] = useState("");
  useEffect(() => {
    let mounted: Editor | undefined;
    import("./codemirror").then(
      ({ mount }) => {
        if (!host.current) return;
        mounted = mount(host.current, label, onChange);
        setEditor(mounted);
      },
      () => setError("The editor could not be loaded. Reload the page."),
    );
    return () => mounted?.destroy();
  }, [label, onChange]);
  useEffect(() => editor?.setText(text), [editor, text]);
  const element = error ? <Notice>{error}</Notice> : <div class="editor" ref={host} />;
  return { editor, element };
}

export function YamlView({ label, text }: { label: string; text: string }) {
  return useEditor(label, text).element;
}
