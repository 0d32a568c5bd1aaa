/** A report's filters. As in Argo's UI, all that selects by label is in `labels`. */

import { withQuery } from "../lib/api";
import { useJson } from "../lib/hooks";
import { apiOf, KINDS, type Kind } from "../lib/kinds";
import { setQuery, useParam } from "../lib/router";
import { ARGO, type List, type Resource } from "../lib/types";
import { Filter, Select } from "../parts/controls";

const PHASE = `${ARGO}phase`;
const PHASES = ["Succeeded", "Failed", "Error", "Running", "Pending"];
const SOURCES: [Kind, string][] = [
  ["WorkflowTemplate", `${ARGO}workflow-template`],
  ["ClusterWorkflowTemplate", `${ARGO}cluster-workflow-template`],
  ["CronWorkflow", `${ARGO}cron-workflow`],
];
const CHOSEN = [PHASE, ...SOURCES.map(([, key]) => key)];

/** A comma within the parentheses of `in (a,b)` parts nothing. */
export function termsOf(labels: string): string[] {
  return labels.split(/,(?![^(]*\))/).flatMap((term) => term.trim() || []);
}

const sets = (key: string) => (term: string) => term.startsWith(`${key}=`);

interface ChoiceProps {
  noun: string;
  label: string;
  choices: string[];
}

function Choice({ noun, label, choices }: ChoiceProps) {
  const terms = termsOf(useParam("labels")[0]);
  const value = terms.find(sets(label))?.replace(/^[^=]*=+/, "") ?? "";
  const others = terms.filter((term) => !sets(label)(term));
  if (!choices.length && !value) return null;
  return (
    <Select
      label={noun.charAt(0).toUpperCase() + noun.slice(1)}
      value={value}
      // What has been deleted still has its runs.
      options={[["", `Any ${noun}`], ...new Set([...choices, value].filter(Boolean))]}
      onChange={(to) => setQuery({ labels: [...others, ...(to ? [`${label}=${to}`] : [])].join() })}
    />
  );
}

function Source({ kind, label, namespace }: { kind: Kind; label: string; namespace: string }) {
  const fields = "items.metadata.name";
  const { data } = useJson<List<Resource>>(withQuery(apiOf(kind, { namespace }), { fields }));
  const names = data?.items?.map(({ metadata }) => metadata.name).sort() ?? [];
  return <Choice noun={KINDS[kind].noun} label={label} choices={names} />;
}

export function ReportFilters({ namespace }: { namespace: string }) {
  const terms = termsOf(useParam("labels")[0]);
  const isChosen = (term: string) => CHOSEN.some((key) => sets(key)(term));
  // What is typed stays as it is, so that a comma is not taken away under the user's hands.
  const typed = useParam("labels")[0]
    .split(/,(?![^(]*\))/)
    .filter((term) => !isChosen(term.trim()))
    .join();
  return (
    <>
      {SOURCES.map(([kind, label]) => (
        <Source key={kind} kind={kind} label={label} namespace={namespace} />
      ))}
      <Choice noun="phase" label={PHASE} choices={PHASES} />
      <Filter
        label="Labels"
        placeholder="Labels: team=data"
        value={typed}
        onChange={(text) =>
          setQuery({ labels: [...terms.filter(isChosen), text].filter(Boolean).join() })
        }
        isSearch
      />
    </>
  );
}
