/** The problems of the editor's text, as the server finds them. */

import { useEffect, useState } from "preact/hooks";
import { messageOf, send } from "../lib/api";
import { count } from "../lib/format";
import type { Encoded, Kind } from "../lib/kinds";
import { PhaseIcon } from "../parts/phase";
import type { Editor, Problem } from "./codemirror";

const LINT_DELAY_MS = 350;

/** Where the text is to go: over the object that is `edited`, or else into new ones. */
export interface Destination {
  namespace: string;
  edited?: { kind: Kind; namespace: string; name: string };
}

interface Verdict {
  problems: Problem[];
  /** What the text says, read as the engine reads it. Empty if there are errors. */
  resources: Encoded[];
}

export const isError = ({ severity }: Problem) => severity === "error";

/** It lints once typing has paused, and whenever `lint` is called. */
export function useLint(editor: Editor | undefined, text: string, destination: Destination) {
  const [found, setFound] = useState<{ of?: string; problems: Problem[] }>({ problems: [] });
  const [error, setError] = useState("");
  const lint = async (linted: string) => {
    const verdict = await send<Verdict>("POST", "tiphys/v1/lint", { ...destination, text: linted });
    setError("");
    if (editor?.text() === linted) {
      editor.mark(verdict.problems);
      setFound({ of: linted, problems: verdict.problems });
    }
    return verdict;
  };
  useEffect(() => {
    if (!editor) return;
    const fail = (caught: unknown) => editor.text() === text && setError(messageOf(caught));
    const timer = setTimeout(() => lint(text).catch(fail), LINT_DELAY_MS);
    return () => clearTimeout(timer);
  }, [editor, text, destination.namespace]);

  const { problems } = found;
  const errors = problems.filter(isError).length;
  const counts = `${count(errors, "error")}, ${count(problems.length - errors, "warning")}`;
  const verdict = problems.length ? counts : "No problems found";
  return { lint, problems, error, summary: found.of === text ? verdict : "" };
}

export function Problems({ problems, editor }: { problems: Problem[]; editor?: Editor }) {
  if (!problems.length) return null;
  return (
    <ul class="problems" aria-label="Problems">
      {problems.map((problem) => (
        <li key={`${problem.line}:${problem.column}:${problem.message}`}>
          <button type="button" onClick={() => editor?.goTo(problem)}>
            <PhaseIcon phase={isError(problem) ? "Failed" : "Error"} isLabelled />
            <span class="muted">{problem.line ? `Line ${problem.line}` : ""}</span>
            <span>{problem.message}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
