/** The steps that ran with an old value of a parameter: asking about them, and showing them. */

import { useState } from "preact/hooks";
import { ApiError } from "../lib/api";
import type { Workflow } from "../lib/types";
import { Select } from "../parts/controls";
import { Notice } from "../parts/states";

const CHOICES: [string, string][] = [
  ["refuse", "Choose…"],
  ["rerun", "Run them again, with all that follows them"],
  ["keep", "Keep their results, made with the old value"],
];

/** The server refuses at first. The choice then holds only for the request that it was made for. */
export function useAffectedSteps(request: object) {
  const values = JSON.stringify(request);
  const [asked, setAsked] = useState({ values: "", steps: [] as string[], choice: "refuse" });
  const isAsked = asked.values === values;
  const ask = (error: unknown): never => {
    if (!(error instanceof ApiError && error.affectedSteps)) throw error;
    setAsked({ values, steps: error.affectedSteps, choice: "refuse" });
    throw new Error("Say what becomes of the steps that used the old value.");
  };
  const question = isAsked && (
    <>
      <p>These steps ran with the old value:</p>
      <ul aria-label="Affected steps">
        {asked.steps.map((step) => (
          <li key={step}>{step}</li>
        ))}
      </ul>
      <Select
        label="What becomes of them"
        value={asked.choice}
        options={CHOICES}
        onChange={(choice) => setAsked({ ...asked, choice })}
      />
    </>
  );
  return { choice: isAsked ? asked.choice : "refuse", ask, question };
}

/** What the last retry kept or repeated, against what one would expect. */
export function RetryNotices({ workflow }: { workflow: Workflow }) {
  const notices = (workflow.status?.conditions ?? []).filter(({ type }) =>
    ["OldParameterValues", "StepsRepeated"].includes(type),
  );
  return (
    <>
      {notices.map(({ type, message }) => (
        <Notice key={type} phase="Pending">
          {message}
        </Notice>
      ))}
    </>
  );
}
