/** What is shown when someone else has changed an object during an edit. */

import { ApiError } from "../lib/api";
import { Button } from "../parts/controls";
import type { Draft } from "./drafts";

export interface Comparison {
  theirs: string[];
  mine: string[];
  /** The base with which the text is saved over the version that was compared. */
  replacing: object;
  merged: Draft | null;
}

export class Conflict extends ApiError {
  readonly comparison: Comparison;
  /** The text that was compared. */
  readonly text: string;

  constructor(refusal: ApiError, text: string, comparison: Comparison) {
    super(refusal.status, refusal.message);
    this.text = text;
    this.comparison = comparison;
  }
}

function Difference({ title, lines }: { title: string; lines: string[] }) {
  return (
    <section class="section" aria-label={title}>
      <h2>{title}</h2>
      <pre class="value block difference" tabIndex={0}>
        {lines.map((line, index) => {
          const Tag = ({ "+": "ins", "-": "del" } as const)[line[0] as "+" | "-"] ?? "span";
          return <Tag key={index}>{line}</Tag>;
        })}
      </pre>
    </section>
  );
}

interface ConflictProps {
  conflict: Conflict;
  /** What the editor holds now. */
  text: string;
  onMerge: (merged: Draft) => void;
  onReplace: (base: object) => void;
}

export function ConflictView({ conflict, text, onMerge, onReplace }: ConflictProps) {
  const { theirs, mine, merged, replacing } = conflict.comparison;
  return (
    <div class="conflict stack">
      <div class="differences">
        <Difference title="What was changed meanwhile" lines={theirs} />
        <Difference title="What your text would change in that" lines={mine} />
      </div>
      {text === conflict.text ? (
        <div class="row">
          <span class="muted grow">
            {merged ? "The two sets of changes can be merged." : "Both changed the same lines."}
          </span>
          {merged && <Button label="Merge into my text" onClick={() => onMerge(merged)} />}
          <Button label="Overwrite with my text" onClick={() => onReplace(replacing)} />
        </div>
      ) : (
        <p class="muted">Your text has changed since. Press Save to compare it again.</p>
      )}
    </div>
  );
}
