import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf, send } from "../lib/api";
import { count } from "../lib/format";
import type { Encoded } from "../lib/kinds";
import { Button } from "../parts/controls";
import { PhaseIcon } from "../parts/phase";
import { Notice } from "../parts/states";
import type { Editor, Problem } from "./codemirror";
import { type Draft, keepDraft, readDraft } from "./drafts";

const LINT_DELAY_MS = 350;

function useEditor(label: string, text: string, onChange?: (text: string) => void) {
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

interface Verdict {
  problems: Problem[];
  /** What the text says, read as the engine reads it. Empty if there are errors. */
  resources: Encoded[];
}

interface EditorProps {
  /** What is edited. Text that is not saved is kept under this name. */
  subject: string;
  /** Only the first counts: a later answer from the server must not replace what the user types. */
  stored: Draft;
  namespace: string;
  verb: string;
  /** It gives the base for the next save. */
  save: (draft: Draft, resources: Encoded[]) => Promise<object | undefined>;
  /** It must show a new editor. */
  onDiscard: () => void;
}

/** An editor that lints as the user types, and saves only what is valid. */
export function YamlEditor({ subject, stored, namespace, verb, save, onDiscard }: EditorProps) {
  const [first] = useState(() => {
    const draft = readDraft(subject);
    return draft && draft.text !== stored.text ? draft : stored;
  });
  const [saved, setSaved] = useState<Draft>({ text: stored.text, base: first.base });
  const [text, setText] = useState(first.text);
  const [problems, setProblems] = useState<Problem[]>();
  const [lintError, setLintError] = useState("");
  const [saveError, setSaveError] = useState("");
  const { editor, element } = useEditor("Manifest", first.text, setText);
  const isChanged = text !== saved.text;

  useLayoutEffect(() => {
    keepDraft(subject, isChanged ? { text, base: saved.base } : undefined);
  }, [subject, isChanged, text, saved]);

  useEffect(() => {
    if (!editor) return;
    const timer = setTimeout(async () => {
      try {
        const verdict = await send<Verdict>("POST", "tiphys/v1/lint", { namespace, text });
        if (editor.text() !== text) return;
        editor.mark(verdict.problems);
        setProblems(verdict.problems);
        setLintError("");
      } catch (caught) {
        setLintError(messageOf(caught));
      }
    }, LINT_DELAY_MS);
    return () => clearTimeout(timer);
  }, [editor, text, namespace]);

  const submit = async () => {
    setSaveError("");
    try {
      const verdict = await send<Verdict>("POST", "tiphys/v1/lint", { namespace, text });
      const fault = verdict.problems.find(({ severity }) => severity === "error");
      editor?.mark(verdict.problems);
      setProblems(verdict.problems);
      setLintError("");
      if (fault) return editor?.goTo(fault);
      const base = await save({ text, base: saved.base }, verdict.resources);
      // The editor may be gone by now, and then no effect runs.
      const latest = readDraft(subject)?.text ?? text;
      keepDraft(subject, latest === text ? undefined : { text: latest, base });
      setSaved({ text, base });
    } catch (caught) {
      setSaveError(messageOf(caught));
    }
  };

  const discard = () => {
    keepDraft(subject);
    onDiscard();
  };

  const error = saveError || lintError;
  const errors = problems?.filter(({ severity }) => severity === "error").length ?? 0;
  return (
    <div class="card manifest">
      {element}
      {!!problems?.length && (
        <ul class="problems" aria-label="Problems">
          {problems.map((problem) => (
            <li key={`${problem.line}:${problem.column}:${problem.message}`}>
              <button type="button" onClick={() => editor?.goTo(problem)}>
                <PhaseIcon phase={problem.severity === "error" ? "Failed" : "Error"} isLabelled />
                <span class="muted">{problem.line ? `Line ${problem.line}` : ""}</span>
                <span>{problem.message}</span>
              </button>
            </li>
          ))}
        </ul>
      )}
      {error && <Notice>{error}</Notice>}
      <div class="row footer">
        <span class="muted grow" role="status">
          {problems && !problems.length && "No problems found"}
          {!!problems?.length &&
            `${count(errors, "error")}, ${count(problems.length - errors, "warning")}`}
        </span>
        {/(^|\s)#/.test(text) && <small>YAML comments are not stored.</small>}
        {(isChanged || saveError) && <Button label="Discard changes" onClick={discard} />}
        <Button label={verb} look="primary" disabled={!editor || !text} onClick={submit} />
      </div>
    </div>
  );
}
