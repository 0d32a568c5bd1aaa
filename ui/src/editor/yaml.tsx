import { useEffect, useRef, useState } from "preact/hooks";
import { messageOf, send } from "../lib/api";
import { count } from "../lib/format";
import type { Resource } from "../lib/types";
import { Button } from "../parts/controls";
import { PhaseIcon } from "../parts/phase";
import { Notice } from "../parts/states";
import type { Editor, Problem } from "./codemirror";

const LINT_DELAY_MS = 350;

function useEditor(label: string, value: object | string, onChange?: (text: string) => void) {
  const host = useRef<HTMLDivElement>(null);
  const [loaded, setLoaded] = useState<{ editor: Editor; toYaml: (value: object) => string }>();
  const [error, setError] = useState("");
  useEffect(() => {
    let editor: Editor | undefined;
    import("./codemirror").then(
      ({ mount, toYaml }) => {
        if (!host.current) return;
        editor = mount(host.current, label, onChange);
        setLoaded({ editor, toYaml });
      },
      () => setError("The editor could not be loaded. Reload the page."),
    );
    return () => editor?.destroy();
  }, [label, onChange]);
  useEffect(() => {
    loaded?.editor.setText(typeof value === "string" ? value : loaded.toYaml(value));
  }, [loaded, value]);
  const element = error ? <Notice>{error}</Notice> : <div class="editor" ref={host} />;
  return { editor: loaded?.editor, element };
}

export function YamlView({ label, value }: { label: string; value: object }) {
  return useEditor(label, value).element;
}

interface Verdict {
  problems: Problem[];
  /** What the text says, read as the engine reads it. Empty if there are errors. */
  resources: Resource[];
}

interface EditorProps {
  value: object | string;
  namespace: string;
  verb: string;
  save: (resources: Resource[]) => Promise<unknown>;
}

/** An editor that lints as the user types, and saves only what is valid. */
export function YamlEditor({ value, namespace, verb, save }: EditorProps) {
  const [text, setText] = useState<string>();
  const [problems, setProblems] = useState<Problem[]>();
  const [error, setError] = useState("");
  const [isBusy, setBusy] = useState(false);
  const { editor, element } = useEditor("Manifest", value, setText);

  useEffect(() => {
    if (text === undefined || !editor) return;
    const timer = setTimeout(async () => {
      try {
        const verdict = await send<Verdict>("POST", "tiphys/v1/lint", { namespace, text });
        if (editor.text() !== text) return;
        editor.mark(verdict.problems);
        setProblems(verdict.problems);
        setError("");
      } catch (caught) {
        setError(messageOf(caught));
      }
    }, LINT_DELAY_MS);
    return () => clearTimeout(timer);
  }, [editor, text, namespace]);

  const submit = async () => {
    setBusy(true);
    try {
      const verdict = await send<Verdict>("POST", "tiphys/v1/lint", { namespace, text });
      const fault = verdict.problems.find(({ severity }) => severity === "error");
      editor?.mark(verdict.problems);
      setProblems(verdict.problems);
      if (fault) editor?.goTo(fault);
      else await save(verdict.resources);
    } catch (caught) {
      setError(messageOf(caught));
    }
    setBusy(false);
  };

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
        <Button label={verb} look="primary" disabled={isBusy || !text} onClick={submit} />
      </div>
    </div>
  );
}
