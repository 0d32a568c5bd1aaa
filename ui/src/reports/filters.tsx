/** A report's filters. As in Argo's UI, all that selects by label is in `labels`. */

import { withQuery } from "../lib/api";
import { useJson } from "../lib/hooks";
import { apiOf, KINDS, type Kind } from "../lib/kinds";
import { labelTerms, SOURCE_LABELS, splitAtCommas } from "../lib/labels";
import { setQuery, useParam } from "../lib/router";
import { ARGO, type List, type Resource } from "../lib/types";
import { Filter, Select } from "../parts/controls";

const PHASE = `${ARGO}phase`;
const PHASES = ["Succeeded", "Failed", "Error", "Running", "Pending"];
const SOURCES = Object.entries(SOURCE_LABELS) as [Kind, string][];
const CHOSEN = [PHASE, ...Object.values(SOURCE_LABELS)];

const sets = (key: string) => (term: string) => term.startsWith(`${key}=`);

interface ChoiceProps {
  noun: string;
  label: string;
  choices: string[];
}

function Choice({ noun, label, choices }: ChoiceProps) {
  const terms = labelTerms(useParam("labels")[0]);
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
  const parts = splitAtCommas(useParam("labels")[0]);
  const isChosen = (term: string) => CHOSEN.some((key) => sets(key)(term.trim()));
  // What is typed stays as it is, so that a comma is not taken away under the user's hands.
  const typed = parts.filter((term) => !isChosen(term)).join();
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
          setQuery({ labels: [...parts.filter(isChosen), text].filter(Boolean).join() })
        }
        isSearch
      />
    </>
  );
}
