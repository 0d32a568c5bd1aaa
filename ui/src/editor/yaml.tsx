import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Encoded } from "../lib/kinds";
import { ActionState, type Run, useAction } from "../parts/action";
import { Button } from "../parts/controls";
import { Notice } from "../parts/states";
import { Conflict, ConflictView } from "./conflict";
import { type Draft, keepDraft, readDraft } from "./drafts";
import { type Destination, isError, Problems, useLint } from "./lint";
import { useEditor } from "./view";

const DONE = { Save: "saved", Create: "created", Submit: "submitted" };

interface EditorProps {
  /** What is edited. Text that is not saved is kept under this name. */
  subject: string;
  /** Only the first counts: a later answer from the server must not replace what the user types. */
  stored: Draft;
  destination: Destination;
  verb: keyof typeof DONE;
  /** It gives the base for the next save, and may throw a `Conflict`. */
  save: (draft: Draft, resources: Encoded[], run: Run) => Promise<object | undefined>;
  /** It must show a new editor, which begins with the draft if there is one. */
  restart: () => void;
}

/** An editor that lints as the user types, and saves only what is valid. */
export function YamlEditor({ subject, stored, destination, verb, save, restart }: EditorProps) {
  const [first] = useState(() => {
    const draft = readDraft(subject);
    return draft && draft.text !== stored.text ? draft : stored;
  });
  const [saved, setSaved] = useState<Draft>({ text: stored.text, base: first.base });
  const [text, setText] = useState(first.text);
  const { editor, element } = useEditor("Manifest", first.text, setText);
  const { lint, problems, error: lintError, summary } = useLint(editor, text, destination);
  const action = useAction();
  const isChanged = text !== saved.text;
  const hasComments = useMemo(() => editor?.hasComments(), [editor, summary]);

  useLayoutEffect(() => {
    keepDraft(subject, isChanged ? { text, base: saved.base } : undefined);
  }, [subject, isChanged, text, saved]);

  const saveOn = (old?: object) =>
    action.start(async (run) => {
      const verdict = await lint(text);
      const fault = verdict.problems.find(isError);
      if (fault) {
        editor?.goTo(fault);
        throw new Error(`${fault.message.replace(/[^.?]$/, "$&.")} Nothing was ${DONE[verb]}.`);
      }
      const base = await save({ text, base: old }, verdict.resources, run);
      // The editor may be gone by now, and then no effect runs.
      const latest = readDraft(subject)?.text ?? text;
      keepDraft(subject, latest === text ? undefined : { text: latest, base });
      setSaved({ text, base });
    });

  const restartWith = (draft?: Draft) => {
    keepDraft(subject, draft);
    restart();
  };

  return (
    <div class="card manifest">
      {element}
      <Problems problems={problems} editor={editor} />
      {lintError && !action.error && <Notice>{lintError}</Notice>}
      <ActionState action={action} />
      {action.error instanceof Conflict && (
        <ConflictView
          conflict={action.error}
          text={text}
          onMerge={restartWith}
          onReplace={saveOn}
        />
      )}
      <div class="row footer">
        <span class="muted grow" role="status">
          {summary}
        </span>
        {hasComments && <small>YAML comments are not stored.</small>}
        {isChanged && <span class="chip">Draft</span>}
        {action.canCancel && <Button label="Cancel" onClick={action.cancel} />}
        {(isChanged || action.error) && (
          <Button label="Discard changes" disabled={action.isBusy} onClick={() => restartWith()} />
        )}
        <Button
          label={verb}
          look="primary"
          disabled={!editor || !text}
          isBusy={action.isBusy}
          onClick={() => saveOn(saved.base)}
        />
      </div>
    </div>
  );
}
