import { path, withQuery } from "../lib/api";
import { count, moment, seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { apiOf, pageOf } from "../lib/kinds";
import { ARGO, type Cron } from "../lib/types";
import { History } from "../list/runs";
import { NewLink } from "../pages/new";
import { Facts, Heading, Section, When } from "../parts/layout";
import { PhaseCounts, PhaseIcon } from "../parts/phase";
import { Await, Notice } from "../parts/states";
import { StoredList, StoredTabs } from "../templates/stored";
import { Share } from "../widgets/share";
import { CronActions } from "./actions";

const KIND = "CronWorkflow";
const REFRESH_SECONDS = 10;

/** By "namespace/name", the times of the next runs. */
function useNextRuns(namespace: string, name?: string) {
  const address = withQuery(path`tiphys/v1/next-runs/${namespace}`, { name });
  return useJson<Record<string, number[]>>(address, REFRESH_SECONDS);
}

const faultsOf = ({ status }: Cron) =>
  status?.conditions?.filter((each) => each.status === "True" && each.message) ?? [];

function State({ cron, isBadge }: { cron: Cron; isBadge?: boolean }) {
  let [phase, text] = ["Succeeded", "Active"];
  if (faultsOf(cron).length) [phase, text] = ["Error", "Faulty"];
  if (cron.status?.phase === "Stopped") [phase, text] = ["Omitted", "Stopped"];
  if (cron.spec.suspend) [phase, text] = ["Suspended", "Suspended"];
  return (
    <span class={isBadge ? "phase badge" : "phase"} data-phase={phase}>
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
  const next = useNextRuns(namespace).data;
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
          ["State", (cron) => <State cron={cron} />],
          ["Schedule", (cron) => <Schedules cron={cron} />],
          [
            "Next run",
            ({ metadata }) => (
              <When time={next?.[`${metadata.namespace}/${metadata.name}`]?.[0] ?? 0} />
            ),
          ],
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

function Timetable({ cron, times }: { cron: Cron; times?: number[] }) {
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
        </Section>
      </div>
    </div>
  );
}

export function CronPage({ namespace, name }: { namespace: string; name: string }) {
  useTitle(name);
  const address = apiOf(KIND, { namespace, name });
  const [loaded, next] = [useJson<Cron>(address, REFRESH_SECONDS), useNextRuns(namespace, name)];
  const reload = () => {
    loaded.reload();
    next.reload();
  };
  return (
    <div class="page">
      <Await loaded={loaded}>
        {(cron) => (
          <>
            <Heading
              metadata={cron.metadata}
              parent={["Cron workflows", pageOf(KIND, { namespace })]}
              badge={<State cron={cron} isBadge />}
            >
              <Share namespace={namespace} label={`${ARGO}cron-workflow=${name}`} />
              <CronActions cron={cron} reload={reload} />
            </Heading>
            {faultsOf(cron).map(({ type, message }) => (
              <Notice key={type}>{message}</Notice>
            ))}
            <StoredTabs kind={KIND} resource={cron} reload={reload}>
              <Timetable cron={cron} times={next.data?.[`${namespace}/${name}`]} />
              <History namespace={namespace} label={`${ARGO}cron-workflow=${name}`} />
            </StoredTabs>
          </>
        )}
      </Await>
    </div>
  );
}
