import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { CARD, neighbour } from "../graph/drawing";
import { ARROWS } from "../graph/graph";
import type { Cell } from "../graph/layers";
import { Edges } from "../graph/scene";
import { count } from "../lib/format";
import { Icon } from "../parts/icon";
import { PhaseIcon } from "../parts/phase";
import { COLUMNS, type FlowCard } from "./flow_model";

const EVERYWHERE = { x: 0, y: 0, width: Infinity, height: Infinity };

interface GraphProps {
  cards: FlowCard[];
  lanes: Cell[];
  /** By a card's ID, how many events have passed it. */
  activity: Map<string, number>;
  chosenId: string;
  choose: (id: string) => void;
}

function Face({ card, passed }: { card: FlowCard; passed?: number }) {
  return (
    <>
      <span class="line">
        {card.phase ? <PhaseIcon phase={card.phase} isLabelled /> : <Icon name="workflow" />}
        <strong>{card.title}</strong>
        {passed && (
          // A new element for each number, so that its animation begins again.
          <small key={passed} class="passed">
            {count(passed)}
          </small>
        )}
      </span>
      <span class="remark">{card.remark}</span>
    </>
  );
}

export function FlowGraph({ cards, lanes, activity, chosenId, choose }: GraphProps) {
  const ref = useRef<HTMLElement>(null);
  const [focusedId, setFocusedId] = useState("");
  const faceOf = (id: string) =>
    ref.current?.querySelector<HTMLElement>(`[data-id="${CSS.escape(id)}"]`);
  const chosen = cards.find(({ id }) => id === chosenId);
  const tabStop = cards.find(({ id }) => id === focusedId) ?? chosen ?? cards[0];
  useLayoutEffect(
    () => faceOf(chosenId)?.scrollIntoView({ block: "nearest", inline: "nearest" }),
    [chosenId],
  );
  const move = (event: KeyboardEvent, from: FlowCard) => {
    const arrow = event.altKey ? undefined : ARROWS[event.key];
    const next = arrow && neighbour(cards, from, arrow[1], arrow[0]);
    if (!next) return;
    event.preventDefault();
    faceOf(next.id)?.focus();
  };
  const reach = (end: (card: FlowCard) => number) =>
    `${cards.reduce((most, card) => Math.max(most, end(card)), 0)}px`;
  const size = {
    width: reach(({ y }) => y + CARD.width),
    height: reach(({ x }) => x + CARD.height),
  };
  return (
    <div class="graph">
      <section ref={ref} class="canvas flow" aria-label="Flow. The arrow keys move between cards.">
        <div class="sheet" style={size}>
          {COLUMNS.map((title, layer) => {
            const left = cards.find((card) => card.layer === layer)?.y;
            // Cards without any edge lie in one column.
            const isOwn = left !== undefined && (left > 0 || cards[0]?.layer === layer);
            return (
              isOwn && (
                <h2 key={title} style={{ left: `${left}px` }}>
                  {title}
                </h2>
              )
            );
          })}
          <Edges drawing={{ boxes: cards, lanes }} seen={EVERYWHERE} chosen={chosen} />
          {cards.map((card) => {
            const face = {
              class: "face",
              "data-id": card.id,
              tabIndex: card === tabStop ? 0 : -1,
              title: `${card.title}\n${card.remark}`,
              children: <Face card={card} passed={activity.get(card.id)} />,
              onFocus: () => setFocusedId(card.id),
              onKeyDown: (event: KeyboardEvent) => move(event, card),
            };
            return (
              <div
                key={card.id}
                class={card === chosen ? "node chosen" : "node"}
                data-phase={card.phase}
                style={{
                  left: `${card.y}px`,
                  top: `${card.x}px`,
                  width: `${CARD.width}px`,
                  height: `${CARD.height}px`,
                }}
              >
                {card.href ? (
                  <a href={card.href} {...face} />
                ) : (
                  <button type="button" onClick={() => choose(card.id)} {...face} />
                )}
              </div>
            );
          })}
        </div>
      </section>
    </div>
  );
}
