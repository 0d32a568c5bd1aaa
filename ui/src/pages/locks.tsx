import { path, withQuery } from "../lib/api";
import { useChanges } from "../lib/changes";
import { count, seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { pageOf } from "../lib/kinds";
import { namespaceOf, useRoute } from "../lib/router";
import { useFirst } from "../parts/cut";
import { Section, When } from "../parts/layout";
import { PhaseIcon } from "../parts/phase";
import { Await, Empty } from "../parts/states";

const MOST_SHOWN = 50;
const REFRESH_SECONDS = 10;

interface Party {
  namespace: string;
  /** Empty if the user may not see it. */
  workflow: string;
  nodeId: string;
  step: string;
  askedAt: string | null;
  grantedAt: string | null;
  priority: number;
}

interface Lock {
  name: string;
  isMutex: boolean;
  /** 0 if the user may not read it. */
  limit: number;
  holders: Party[];
  queue: Party[];
  /** How many more workflows have steps that wait, and are not in `queue`. */
  unread: number;
}

function Parties({ parties, phase }: { parties: Party[]; phase: string }) {
  const noun = phase === "Running" ? "holder" : "waiter";
  const [shown, rest] = useFirst(parties, { param: "limit", step: MOST_SHOWN, noun });
  const route = useRoute();
  if (!parties.length) return <p class="muted">Nobody</p>;
  return (
    <>
      <ol class="events parties">
        {shown.map(({ namespace, workflow, nodeId, step, askedAt, grantedAt, priority }, index) => (
          <li key={workflow ? `${namespace}/${workflow}/${nodeId}` : index}>
            <PhaseIcon phase={phase} isLabelled />
            <span class="grow">
              {!workflow ? (
                <span class="muted">A workflow in another namespace or cluster</span>
              ) : (
                <a
                  class="link"
                  href={withQuery(pageOf("Workflow", { namespace, name: workflow }), { nodeId })}
                >
                  {namespace !== namespaceOf(route) && `${namespace}/`}
                  {workflow}
                </a>
              )}
              {step && <span class="muted"> · {step}</span>}
            </span>
            {priority !== 0 && <span class="chip">Priority {priority}</span>}
            {(grantedAt || askedAt) && (
              <small>
                {grantedAt ? "got it" : "asked"} <When time={seconds(grantedAt ?? askedAt)} />
              </small>
            )}
          </li>
        ))}
      </ol>
      {rest}
    </>
  );
}

function LockCard({ lock: { name, isMutex, limit, holders, queue, unread } }: { lock: Lock }) {
  const [namespace, source, ...rest] = name.split("/");
  return (
    <article class="card">
      <div class="row toolbar">
        <h2>{rest.join("/")}</h2>
        <span class="chip">{isMutex ? "Mutex" : "Semaphore"}</span>
        {source === "Database" && <span class="chip">Database</span>}
        <span class="muted grow">{namespace}</span>
        <span class="muted">
          {count(holders.length)} {limit > 0 && `of ${count(limit)}`} held, {count(queue.length)}{" "}
          waiting
        </span>
      </div>
      <div class="halves padded">
        <Section title="Held by">
          <Parties parties={holders} phase="Running" />
        </Section>
        <Section title="Waiting, in order">
          <Parties parties={queue} phase="Pending" />
          {unread > 0 && (
            <p class="cut" role="note">
              Steps of {count(unread, "more workflow")} wait too, and are not listed.
            </p>
          )}
        </Section>
      </div>
    </article>
  );
}

export function LocksPage({ namespace }: { namespace: string }) {
  useTitle("Locks");
  // No change in this namespace tells of holders and waiters in others.
  const loaded = useJson<Lock[]>(path`tiphys/v1/locks/${namespace}`, REFRESH_SECONDS);
  useChanges(namespace, loaded.reload, 2);
  return (
    <div class="page">
      <div class="heading">
        <h1>Locks</h1>
      </div>
      <Await loaded={loaded}>
        {(locks) =>
          locks.length ? (
            locks.map((lock) => <LockCard key={`${lock.isMutex} ${lock.name}`} lock={lock} />)
          ) : (
            <div class="card">
              <Empty
                icon="lock"
                title="No lock is held"
                text="Mutexes and semaphores appear here while a workflow holds one, or waits for one."
              />
            </div>
          )
        }
      </Await>
    </div>
  );
}
