import type { Change } from "./types";

function Value({ value, side }: { value: unknown; side: string }) {
  if (value === undefined) return <span class="muted">None</span>;
  const text = typeof value === "string" && value ? value : JSON.stringify(value, null, 2);
  return <pre class={`value ${side}`}>{text}</pre>;
}

function Lines({ lines }: { lines: string[] }) {
  const sideOf = (line: string) => ({ "-": "left", "+": "right", "@": "muted" })[line.charAt(0)];
  return (
    <pre class="value">
      {lines.map((line, index) => (
        <span key={index} class={sideOf(line)}>
          {`${line}\n`}
        </span>
      ))}
    </pre>
  );
}

/** `names` are those of the two runs. */
export function Changes({ changes, names }: { changes: Change[]; names: string[] }) {
  return (
    <table class="changes">
      <thead>
        <tr>
          <th>Field</th>
          {names.map((name, index) => (
            <th key={index}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {changes.map(({ path, left, right, lines }) => (
          <tr key={path}>
            <td>
              <code>{path}</code>
            </td>
            {lines ? (
              <td colSpan={2}>
                <Lines lines={lines} />
              </td>
            ) : (
              <>
                <td>
                  <Value value={left} side="left" />
                </td>
                <td>
                  <Value value={right} side="right" />
                </td>
              </>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
