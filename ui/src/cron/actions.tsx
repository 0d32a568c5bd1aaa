/** What can be done to a cron workflow. */

import { act } from "../lib/acting";
import { apiOf } from "../lib/kinds";
import type { Cron } from "../lib/types";
import { ActionButton, type Run } from "../parts/action";
import { tell } from "../parts/toast";
import { DeleteButton } from "../templates/deletion";
import { submitFrom } from "../templates/submission";

const KIND = "CronWorkflow";

export function CronActions({ cron, reload }: { cron: Cron; reload: () => void }) {
  const { name, namespace = "" } = cron.metadata;
  const seen = { kind: KIND, object: cron } as const;
  const runNow = async (run: Run) => {
    await submitFrom(seen, namespace, run).finally(reload);
    tell(`Submitted ${name}`);
  };
  const [verb, done] = cron.spec.suspend ? ["Resume", "Resumed"] : ["Suspend", "Suspended"];
  const toggle = async () => {
    await act("PUT", `${apiOf(KIND, cron.metadata)}/${verb.toLowerCase()}`, {}, seen).finally(
      reload,
    );
    tell(`${done} ${name}`);
  };
  return (
    <>
      <ActionButton label="Run now" icon="play" perform={runNow} />
      <ActionButton label={verb} icon={cron.spec.suspend ? "clock" : "pause"} perform={toggle} />
      <DeleteButton
        kind={KIND}
        resource={cron}
        reload={reload}
        warning="The workflows that it started are deleted with it."
      />
    </>
  );
}
