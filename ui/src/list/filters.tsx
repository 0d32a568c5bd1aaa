/** The list's filters. They live in the address, under the names that Argo's UI gives them. */

import { WaitingFilter } from "../inbox/waiting";
import type { Query } from "../lib/api";
import { labelTerms } from "../lib/labels";
import { FIRST_PAGE, setQuery } from "../lib/router";
import { ARGO } from "../lib/types";
import { Button, Filter, Select } from "../parts/controls";
import { PhaseIcon } from "../parts/phase";

const PHASES = ["Running", "Pending", "Succeeded", "Failed", "Error"];
const NAME_TESTS = ["Contains", "Prefix", "Exact"];
const KEYS = [
  "phase",
  "waiting",
  "label",
  "in",
  "within",
  "createdAfter",
  "finishedBefore",
  ...NAME_TESTS,
];
const SPANS: [string, string][] = [
  ["", "Any time"],
  ["3600", "Last hour"],
  ["86400", "Last 24 hours"],
  ["604800", "Last 7 days"],
  ["2592000", "Last 30 days"],
  ["custom", "Between…"],
];

const PLACES: [string, string][] = [
  ["", "Live and archived"],
  ["live", "Live only"],
  ["archived", "Archived only"],
];

function setFilter(changes: Query): void {
  setQuery({ ...changes, ...FIRST_PAGE });
}

export function isFiltered(query: URLSearchParams): boolean {
  return KEYS.some((key) => query.get(key));
}

export function clearFilters(): void {
  setFilter(Object.fromEntries(KEYS.map((key) => [key, ""])));
}

/** The filters as parameters of Argo's list route. */
export function selectionOf(query: URLSearchParams): Query {
  const span = Math.floor(Number(query.get("within")));
  const phases = query.getAll("phase");
  const labels = [
    ...query.getAll("label").flatMap(labelTerms),
    ...(phases.length ? [`${ARGO}phase in (${phases})`] : []),
  ];
  const nameFilter = NAME_TESTS.find((test) => query.get(test));
  const name =
    nameFilter &&
    query
      .get(nameFilter)
      ?.trim()
      .toLowerCase()
      .replace(/[\\,=]/g, "\\$&");
  return {
    "listOptions.labelSelector": labels.join(","),
    "listOptions.fieldSelector": name && `metadata.name=${name}`,
    nameFilter: nameFilter === "Contains" ? "NameOrTitle" : nameFilter,
    archived: query.get("in") === "live" ? "false" : "true",
    archivedOnly: query.get("in") === "archived",
    waiting: query.get("waiting") ?? "",
    createdWithin: span > 0 && span < 1e10 && span,
    createdAfter: query.get("createdAfter") ?? "",
    finishedBefore: query.get("finishedBefore") ?? "",
  };
}

function Moment({ label, name, query }: { label: string; name: string; query: URLSearchParams }) {
  const time = new Date(query.get(name) ?? "");
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return (
    <label class="row snug muted">
      {label}
      <input
        type="datetime-local"
        value={local.toJSON()?.slice(0, 16) ?? ""}
        onChange={({ currentTarget }) =>
          setFilter({ [name]: new Date(currentTarget.value).toJSON() ?? "" })
        }
      />
    </label>
  );
}

export function Filters({ query }: { query: URLSearchParams }) {
  const phases = query.getAll("phase");
  const nameTest = NAME_TESTS.find((test) => query.get(test)) ?? "Contains";
  const span =
    query.get("createdAfter") || query.get("finishedBefore")
      ? "custom"
      : (query.get("within") ?? "");
  const toggle = (phase: string) =>
    setFilter({
      phase: phases.includes(phase) ? phases.filter((each) => each !== phase) : [...phases, phase],
    });
  return (
    <>
      <Filter
        label="Search by name"
        placeholder={nameTest === "Contains" ? "Search by name or title" : undefined}
        value={query.get(nameTest) ?? ""}
        onChange={(name) => setFilter({ [nameTest]: name })}
        isSearch
      />
      <div class="toggles" role="group" aria-label="Phase">
        {PHASES.map((phase) => (
          <button
            key={phase}
            type="button"
            aria-pressed={phases.includes(phase)}
            onClick={() => toggle(phase)}
          >
            <PhaseIcon phase={phase} isLabelled />
            {phase}
          </button>
        ))}
      </div>
      <WaitingFilter />
      <Filter
        label="Labels"
        placeholder="Labels: team=data"
        value={query.getAll("label").join(",")}
        onChange={(label) => setFilter({ label })}
      />
      <Select
        label="Archived"
        value={query.get("in") ?? ""}
        options={PLACES}
        onChange={(place) => setFilter({ in: place })}
      />
      <Select
        label="Time"
        value={span}
        options={SPANS}
        onChange={(within) => setFilter({ within, createdAfter: "", finishedBefore: "" })}
      />
      {span === "custom" && (
        <>
          <Moment label="Created after" name="createdAfter" query={query} />
          <Moment label="Finished before" name="finishedBefore" query={query} />
        </>
      )}
      {isFiltered(query) && <Button label="Clear" look="quiet" onClick={clearFilters} />}
    </>
  );
}
