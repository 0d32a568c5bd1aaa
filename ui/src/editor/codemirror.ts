/** CodeMirror. This module is loaded only when a page shows YAML. */

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import {
  ensureSyntaxTree,
  foldGutter,
  HighlightStyle,
  syntaxHighlighting,
} from "@codemirror/language";
import { lintKeymap, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { EditorState, type Text, Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { messageOf } from "../lib/api";
import { tell } from "../parts/toast";
import { textOf } from "./files";

export interface Problem {
  message: string;
  severity: "error" | "warning";
  /** From 1, and 0 for the text as a whole. */
  line: number;
  column: number;
  width: number;
}

export interface Editor {
  text(): string;
  /** It cannot be undone, unlike what the user does. */
  setText(text: string): void;
  /** A `#` in a script is no comment of YAML's. */
  hasComments(): boolean;
  mark(problems: Problem[]): void;
  goTo(problem: Problem): void;
  destroy(): void;
}

const COLOURS = HighlightStyle.define([
  { tag: [tags.propertyName, tags.definition(tags.propertyName)], color: "var(--accent)" },
  { tag: tags.string, color: "var(--succeeded)" },
  { tag: [tags.comment, tags.meta, tags.punctuation], color: "var(--muted)" },
  { tag: [tags.labelName, tags.typeName], color: "var(--suspended)" },
]);

const THEME = EditorView.theme({
  "&": { height: "100%", fontSize: "var(--text-s)", color: "var(--text)" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "20px" },
  ".cm-content": { padding: "12px 0", caretColor: "var(--text) !important" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  ".cm-lineNumbers .cm-gutterElement": { paddingLeft: "16px" },
  ".cm-tooltip, .cm-panels, .cm-foldPlaceholder, .cm-textfield, .cm-button": {
    background: "var(--sunken)",
    color: "var(--text)",
    border: "1px solid var(--line)",
  },
  ".cm-diagnostic": { font: "var(--text-s) var(--sans)", maxWidth: "60ch", padding: "8px" },
  ".cm-searchMatch": { background: "var(--highlight)" },
});

function span(text: Text, { line, column, width }: Problem): { from: number; to: number } {
  const found = text.line(Math.min(Math.max(line, 1), text.lines));
  const from = Math.min(found.from + Math.max(column - 1, 0), found.to);
  return { from, to: Math.min(from + Math.max(width, 1), found.to) };
}

function replacing(view: EditorView, text: string) {
  return { changes: { from: 0, to: view.state.doc.length, insert: text } };
}

/** A file takes the place of the text. */
function drop({ dataTransfer }: DragEvent, view: EditorView): boolean {
  const files = [...(dataTransfer?.files ?? [])];
  if (!files.length || view.state.readOnly) return false;
  Promise.all(files.map(textOf)).then(
    (texts) => view.dispatch(replacing(view, texts.join("\n---\n"))),
    (error) => tell(messageOf(error), { isError: true }),
  );
  return true;
}

/** With no `onChange`, the text cannot be edited. */
export function mount(host: HTMLElement, label: string, onChange?: (text: string) => void): Editor {
  // In a shadow root CodeMirror adds no <style> element, which our security policy would refuse.
  const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  const view = new EditorView({
    root,
    parent: root,
    extensions: [
      lineNumbers(),
      foldGutter(),
      history(),
      yaml(),
      syntaxHighlighting(COLOURS),
      THEME,
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap, ...lintKeymap]),
      EditorState.readOnly.of(!onChange),
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
      EditorView.domEventHandlers({ drop }),
      EditorView.updateListener.of((update) => {
        if (update.docChanged) onChange?.(update.state.doc.toString());
      }),
    ],
  });
  return {
    text: () => view.state.doc.toString(),
    setText(text) {
      if (text === this.text()) return;
      view.dispatch({ ...replacing(view, text), annotations: Transaction.addToHistory.of(false) });
    },
    hasComments() {
      if (!this.text().includes("#")) return false;
      const cursor = ensureSyntaxTree(view.state, view.state.doc.length)?.cursor();
      while (cursor?.next()) if (cursor.name === "Comment") return true;
      return !cursor; // A text too long to parse in time may have some.
    },
    mark(problems) {
      const marks = problems.map((problem) => ({ ...problem, ...span(view.state.doc, problem) }));
      view.dispatch(setDiagnostics(view.state, marks));
    },
    goTo(problem) {
      const { from, to } = span(view.state.doc, problem);
      view.dispatch({ selection: { anchor: from, head: to }, scrollIntoView: true });
      view.focus();
    },
    destroy: () => view.destroy(),
  };
}
