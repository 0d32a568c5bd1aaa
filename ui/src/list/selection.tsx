/** Which workflows of a list are selected, and the bar that acts on them. */

import { useLayoutEffect, useState } from "preact/hooks";
import { ComparePair } from "../compare/link";
import { get } from "../lib/api";
import { count } from "../lib/format";
import type { List, Workflow } from "../lib/types";
import { askToResume } from "../node/resume";
import { ActionButton } from "../parts/action";
import { Button } from "../parts/controls";
import { Operations } from "../workflow/operations";

/** A dialog lists each one, and acts on each with a request of its own. */
export const MOST_SELECTED = 5000;

interface Picked {
  of: string;
  byUid: Map<string | undefined, Workflow>;
  /** It reaches past the page. */
  isWhole: boolean;
}

export interface Picking {
  chosen: Workflow[];
  isWhole: boolean;
  has: (workflow: Workflow) => boolean;
  pick: (workflows: Workflow[], isPicked: boolean) => void;
  pickWhole: (workflows: Workflow[]) => void;
  clear: () => void;
}

/** A selection ends with the page `of` which it is, and a row that leaves the page leaves it. */
export function usePicking(of: string, rows: Workflow[] | undefined): Picking {
  const none: Picked = { of, byUid: new Map(), isWhole: false };
  const [stored, setPicked] = useState(none);
  const { byUid, isWhole } = stored.of === of ? stored : none;
  const shown = new Map(rows?.map((row) => [row.metadata.uid, row]));
  const chosen = [...byUid].flatMap(([uid, seen]) => shown.get(uid) ?? (isWhole ? seen : []));
  const keyed = (some: Workflow[]) => new Map(some.map((each) => [each.metadata.uid, each]));
  useLayoutEffect(() => {
    if (chosen.length !== stored.byUid.size) setPicked({ of, isWhole, byUid: keyed(chosen) });
  });
  return {
    chosen,
    isWhole,
    has: ({ metadata }) => byUid.has(metadata.uid),
    pick: (some, isPicked) =>
      setPicked((old) => {
        const next = new Map(old.of === of ? old.byUid : []);
        for (const each of some) {
          if (isPicked) next.set(each.metadata.uid, each);
          else next.delete(each.metadata.uid);
        }
        return { of, byUid: next, isWhole: old.of === of && old.isWhole && next.size > 0 };
      }),
    pickWhole: (all) => setPicked({ of, byUid: keyed(all), isWhole: true }),
    clear: () => setPicked(none),
  };
}

interface BarProps {
  picking: Picking;
  /** If all of a page is selected and the list has more: how many, and the address of them. */
  more?: { total: number; address: string };
  reload: () => void;
}

export function PickingBar({ picking, more, reload }: BarProps) {
  const onDone = (_: string, workflow: Workflow) => {
    picking.pick([workflow], false);
    reload();
  };
  const offer = more && !picking.isWhole && (
    <ActionButton
      label={
        more.total > MOST_SELECTED
          ? `Select the first ${count(MOST_SELECTED)} of ${count(more.total)}`
          : `Select all ${count(more.total)}`
      }
      look="quiet"
      perform={async () => picking.pickWhole((await get<List<Workflow>>(more.address)).items ?? [])}
    />
  );
  return (
    <div class="row toolbar picking">
      <strong role="status">
        {count(picking.chosen.length)} selected{more && !picking.isWhole && " on this page"}
      </strong>
      {offer}
      <span class="grow" />
      <ComparePair workflows={picking.chosen} />
      <Operations workflows={picking.chosen} onDone={onDone} resume={askToResume} />
      <Button
        label="Clear the selection"
        icon="close"
        look="quiet"
        isIconOnly
        onClick={picking.clear}
      />
    </div>
  );
}
