import { useRef } from "preact/hooks";
import { Button } from "./controls";
import { tell } from "./toast";

/** One word of a shell command, whatever it holds. */
export function quoted(text: string): string {
  return `'${text.replaceAll("'", "'\\''")}'`;
}

/** Text to be pasted elsewhere. */
export function Snippet({ label, text }: { label: string; text: string }) {
  const ref = useRef<HTMLPreElement>(null);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      tell("Copied");
    } catch {
      // A page without TLS has no clipboard.
      if (ref.current) getSelection()?.selectAllChildren(ref.current);
      tell("The text is selected. Copy it with your keyboard.");
    }
  };
  return (
    <div class="snippet">
      <pre ref={ref} class="value">
        {text}
      </pre>
      <Button label={`Copy ${label}`} icon="copy" look="quiet" isIconOnly onClick={copy} />
    </div>
  );
}
