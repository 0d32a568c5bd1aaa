import { useHistoryTab } from "../history/page";
import { hasStatus, path, withQuery } from "../lib/api";
import { count, moment, seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { apiOf } from "../lib/kinds";
import { runsOf } from "../lib/labels";
import { listOf } from "../lib/router";
import type { Cron } from "../lib/types";
import { History } from "../list/runs";
import { Facts, Heading, Section, When } from "../parts/layout";
import { NewLink } from "../parts/new_link";
import { PhaseCounts, PhaseIcon } from "../parts/phase";
import { Notice } from "../parts/states";
import { AwaitStored } from "../templates/editing";
import { StoredList } from "../templates/list";
import { StoredTabs } from "../templates/tabs";
import { Share } from "../widgets/share";
import { CronActions } from "./actions";

const KIND = "CronWorkflow";
const REFRESH_SECONDS = 10;

/** What the controller will do with one, by its own rules. */
interface Outlook {
  /** Why it starts no runs. Empty if it does. */
  hold: string;
  faults: string[];
  times: number[];
  provisos: string[];
}

const HOLDS: Record<string, [string, string]> = {
  Suspended: ["Suspended", "Suspended"],
  Invalid: ["Error", "Faulty"],
};
const DELETED: Outlook = { hold: "Deleted", faults: [], times: [], provisos: [] };

/** By "namespace/name". */
function useOutlooks(namespace: string, name?: string) {
  const address = withQuery(path`tiphys/v1/next-runs/${namespace}`, { name });
  return useJson<Record<string, Outlook>>(address, REFRESH_SECONDS);
}

function State({ outlook, isBadge }: { outlook?: Outlook; isBadge?: boolean }) {
  if (!outlook) return null;
  const { hold, faults } = outlook;
  const unheld = faults.length ? ["Error", "Last run not submitted"] : ["Succeeded", "Active"];
  const [phase = "", text] = hold ? (HOLDS[hold] ?? ["Omitted", hold]) : unheld;
  return (
    <span class={isBadge ? "phase badge" : "phase"} data-phase={phase} title={faults.join("\n")}>
      <PhaseIcon phase={phase} isLabelled />
      {text}
    </span>
  );
}

function Schedules({ cron: { spec } }: { cron: Cron }) {
  return (
    <span class="row snug">
      {spec.schedules?.map((schedule) => (
        <code key={schedule}>{schedule}</code>
      ))}
      {spec.timezone && <small>{spec.timezone}</small>}
    </span>
  );
}

export function CronList({ namespace }: { namespace: string }) {
  useTitle("Cron workflows");
  const outlooks = useOutlooks(namespace).data;
  const outlookOf = ({ metadata }: Cron) => outlooks?.[`${metadata.namespace}/${metadata.name}`];
  return (
    <div class="page">
      <div class="heading">
        <h1>Cron workflows</h1>
        <NewLink kind={KIND} />
      </div>
      <StoredList<Cron>
        kind={KIND}
        namespace={namespace}
        icon="clock"
        purpose="A cron workflow submits a workflow on a schedule."
        fields={["spec.schedules", "spec.timezone", "spec.suspend", "status"]}
        columns={[
          ["State", (cron) => <State outlook={outlookOf(cron)} />],
          ["Schedule", (cron) => <Schedules cron={cron} />],
          ["Next run", (cron) => <When time={outlookOf(cron)?.times[0] ?? 0} />],
          ["Last run", ({ status }) => <When time={seconds(status?.lastScheduledTime)} />],
          [
            "Results",
            ({ status }) => (
              <PhaseCounts
                counts={{ Succeeded: status?.succeeded ?? 0, Failed: status?.failed ?? 0 }}
              />
            ),
          ],
        ]}
      />
    </div>
  );
}

function Timetable({ cron, outlook }: { cron: Cron; outlook?: Outlook }) {
  const times = outlook?.times;
  const { spec, status } = cron;
  return (
    <div class="card">
      <div class="row toolbar">
        <h2>Schedule</h2>
      </div>
      <div class="stack padded">
        <Facts
          facts={[
            ["When", <Schedules key="schedules" cron={cron} />],
            ["Overlap", spec.concurrencyPolicy || "Allow"],
            ["Last run", moment(seconds(status?.lastScheduledTime))],
            [
              "Results",
              `${count(status?.succeeded ?? 0)} succeeded, ${count(status?.failed ?? 0)} failed`,
            ],
          ]}
        />
        <Section title="Next runs, in your time zone">
          {times?.length === 0 && <p class="muted">None is due.</p>}
          <ol class="events">
            {times?.map((time) => (
              <li key={time}>
                <span class="grow">{moment(time)}</span>
                <small>
                  <When time={time} />
                </small>
              </li>
            ))}
          </ol>
          {outlook?.provisos.map((text) => (
            <small key={text}>{text}</small>
          ))}
        </Section>
      </div>
    </div>
  );
}

export function CronPage({ namespace, name }: { namespace: string; name: string }) {
  useTitle(name);
  const address = apiOf(KIND, { namespace, name });
  const [loaded, next] = [useJson<Cron>(address, REFRESH_SECONDS), useOutlooks(namespace, name)];
  const history = useHistoryTab(KIND, name);
  const isDeleted = [loaded, next].some(({ error }) => hasStatus(error, 404));
  const outlook = isDeleted ? DELETED : next.data?.[`${namespace}/${name}`];
  const reload = () => {
    loaded.reload();
    next.reload();
  };
  return (
    <div class="page">
      <AwaitStored
        loaded={isDeleted && loaded.data ? { ...loaded, error: undefined } : loaded}
        kind={KIND}
        namespace={namespace}
        name={name}
      >
        {(cron) => (
          <>
            <Heading
              metadata={cron.metadata}
              parent={["Cron workflows", listOf("cron-workflows", namespace)]}
              badge={<State outlook={outlook} isBadge />}
            >
              <Share namespace={namespace} label={runsOf(KIND, name)} />
              {!isDeleted && <CronActions cron={cron} reload={reload} />}
            </Heading>
            {isDeleted && <Notice phase="Omitted">This cron workflow has been deleted.</Notice>}
            {next.error && !loaded.error && !isDeleted && (
              <Notice>Its next runs may be out of date. {next.error.message}</Notice>
            )}
            {outlook?.faults.map((fault) => (
              <Notice key={fault}>{fault}</Notice>
            ))}
            <StoredTabs kind={KIND} resource={cron} reload={reload} more={[history]}>
              <Timetable cron={cron} outlook={outlook} />
              <History namespace={namespace} label={runsOf(KIND, name)} />
            </StoredTabs>
          </>
        )}
      </AwaitStored>
    </div>
  );
}
