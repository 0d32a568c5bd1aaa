/** Two runs side by side. The server compares them, with the code of `tiphys diff`. */

import { path, withQuery } from "../lib/api";
import { seconds } from "../lib/format";
import { useJson, useTitle } from "../lib/hooks";
import { apiOf, pageOf } from "../lib/kinds";
import { setQuery, useRoute } from "../lib/router";
import type { List, Workflow } from "../lib/types";
import { Button, Select } from "../parts/controls";
import { When } from "../parts/layout";
import { isUnderWay, Phase } from "../parts/phase";
import { Await, Empty, Notice } from "../parts/states";
import type { Target } from "../workflow/feed";
import { Changes } from "./changes";
import { Steps, took } from "./steps";
import { type Compared, type RunHead, SIDES, type Side, type Try } from "./types";

const SUGGESTED = 50;
const withoutTry = (name: string) => name.replace(/@\d+$/, "");

interface RunProps {
  side: Side;
  query: URLSearchParams;
  run?: RunHead;
  tries?: Try[];
}

function Run({ side, query, run, tries = [] }: RunProps) {
  const [named, uid] = [query.get(side) ?? "", query.get(`${side}Uid`) ?? ""];
  const choose = (name: string, keptUid = "") =>
    setQuery({ [side]: name, [`${side}Uid`]: keptUid, offset: "" }, { replace: false });
  const page = run && pageOf("Workflow", { namespace: run.namespace, name: withoutTry(run.name) });
  return (
    <div class="card padded stack">
      <div class="row">
        <input
          key={named}
          type="text"
          class="grow"
          aria-label={`The ${side} workflow`}
          placeholder="A workflow's name"
          list="recent-workflows"
          defaultValue={withoutTry(named)}
          spellcheck={false}
          onChange={({ currentTarget: { value } }) => choose(value.trim())}
        />
        {run && tries.length > 1 && (
          <Select
            label={`The ${side} try`}
            value={String(run.tryNumber)}
            options={tries.map(({ number, phase }) => [String(number), `Try ${number}: ${phase}`])}
            onChange={(number) => choose(`${withoutTry(named)}@${number}`, uid)}
          />
        )}
      </div>
      {run && page && (
        <div class="row">
          <Phase phase={run.phase} isBadge />
          {run.startedAt && (
            <span class="muted">
              {took(run.seconds ?? 0)}, started <When time={seconds(run.startedAt)} />
            </span>
          )}
          <span class="grow" />
          <a class="link" href={withQuery(page, { uid })}>
            Open the workflow
          </a>
        </div>
      )}
    </div>
  );
}

function Differences({ compared, query }: { compared: Compared; query: URLSearchParams }) {
  const { diff } = compared;
  const names = SIDES.map((side) => diff[side].name);
  const targetOf = (side: Side): Target => {
    const { namespace, name, tryNumber } = diff[side];
    // The archive's routes give only a workflow's last try.
    const isLast = tryNumber === compared[`${side}Tries`].at(-1)?.number;
    const uid = (isLast && query.get(`${side}Uid`)) || "";
    return { namespace, name: uid ? withoutTry(name) : name, uid };
  };
  const sections = { Parameters: diff.parameters, Outputs: diff.outputs, Spec: diff.spec };
  const alike = Object.entries(sections).filter(([, changes]) => !changes.length);
  return (
    <>
      {SIDES.filter((side) => diff[side].isPartial).map((side) => (
        <Notice key={side} phase="Pending">
          {diff[side].name} was too large to keep whole. It has only the steps that ran again.
        </Notice>
      ))}
      {Object.entries(sections).map(
        ([title, changes]) =>
          changes.length > 0 && (
            <section key={title} class="card" aria-label={title}>
              <div class="row toolbar">
                <h2>{title}</h2>
              </div>
              <Changes changes={changes} names={names} />
            </section>
          ),
      )}
      {alike.length > 0 && (
        <p class="muted">The same in both: {alike.map(([t]) => t.toLowerCase()).join(", ")}.</p>
      )}
      <Steps
        steps={diff.steps}
        targets={{ left: targetOf("left"), right: targetOf("right") }}
        names={names}
      />
    </>
  );
}

export function ComparePage({ namespace }: { namespace: string }) {
  const { query } = useRoute();
  useTitle("Compare");
  const keys = SIDES.flatMap((side) => [side, `${side}Uid`]);
  const asked = Object.fromEntries(keys.map((key) => [key, query.get(key) ?? ""]));
  const hasBoth = !!namespace && SIDES.every((side) => asked[side]);
  const address = withQuery(path`tiphys/v1/compare/${namespace}`, asked);
  const loaded = useJson<Compared>(hasBoth ? address : undefined);
  // Another pair's answer must not stand under these names.
  const data = loaded.isStale ? undefined : loaded.data;
  const recent = useJson<List<Workflow>>(
    withQuery(apiOf("Workflow", { namespace }), {
      "listOptions.limit": SUGGESTED,
      fields: "items.metadata.name",
    }),
  );
  return (
    <div class="page compare">
      <div class="heading">
        <h1>Compare two runs</h1>
        {data && SIDES.some((side) => isUnderWay(data.diff[side].phase)) && (
          <Button label="Compare again" icon="retry" onClick={loaded.reload} />
        )}
      </div>
      <div class="sides">
        {SIDES.map((side) => (
          <Run
            key={side}
            side={side}
            query={query}
            run={data?.diff[side]}
            tries={data?.[`${side}Tries`]}
          />
        ))}
      </div>
      <datalist id="recent-workflows">
        {recent.data?.items?.map(({ metadata: { name } }, index) => (
          <option key={index} value={name} />
        ))}
      </datalist>
      {hasBoth ? (
        <Await loaded={{ ...loaded, data }}>
          {(compared) => <Differences compared={compared} query={query} />}
        </Await>
      ) : (
        <Empty
          icon="search"
          title={namespace ? "Name two workflows" : "Choose a namespace"}
          text="You can also select two rows of the list of workflows."
        />
      )}
    </div>
  );
}
