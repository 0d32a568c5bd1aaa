/** When something started and ended, among the events that Kubernetes keeps for it. */

import { useEffect, useState } from "preact/hooks";
import { path, withQuery } from "../lib/api";
import { moment, seconds } from "../lib/format";
import { follow } from "../lib/stream";
import { Icon } from "../parts/icon";
import { PhaseIcon } from "../parts/phase";

interface KubeEvent {
  metadata: { uid: string; creationTimestamp?: string };
  type?: string;
  reason?: string;
  message?: string;
  count?: number;
  lastTimestamp?: string;
}

interface EventsProps {
  namespace: string;
  kind: string;
  name?: string;
  times?: { startedAt?: string; finishedAt?: string; phase?: string; message?: string };
}

export function Events({ namespace, kind, name, times = {} }: EventsProps) {
  const [events, setEvents] = useState<Record<string, KubeEvent>>({});
  const [error, setError] = useState("");
  useEffect(() => {
    if (!name) return;
    const address = withQuery(path`api/v1/stream/events/${namespace}`, {
      "listOptions.fieldSelector": `involvedObject.kind=${kind},involvedObject.name=${name}`,
    });
    return follow<KubeEvent>(
      address,
      (event) => setEvents((known) => ({ ...known, [event.metadata.uid]: event })),
      ({ message }) => setError(`Kubernetes events cannot be read: ${message}`),
    );
  }, [namespace, kind, name]);

  const entries = [
    { key: "start", time: seconds(times.startedAt), phase: "Running", title: "Started", text: "" },
    ...Object.values(events).map((event) => ({
      key: event.metadata.uid,
      time: seconds(event.lastTimestamp ?? event.metadata.creationTimestamp),
      phase: event.type === "Warning" ? "Error" : "",
      title: `${event.reason}${(event.count ?? 1) > 1 ? ` (${event.count} times)` : ""}`,
      text: event.message,
    })),
    {
      key: "end",
      time: seconds(times.finishedAt),
      phase: times.phase ?? "",
      title: times.phase,
      text: times.message,
    },
  ].filter(({ time }) => time);
  return (
    <>
      <ol class="events">
        {entries
          .sort((a, b) => a.time - b.time)
          .map(({ key, time, phase, title, text }) => (
            <li key={key}>
              {phase ? <PhaseIcon phase={phase} isLabelled /> : <Icon name="dot" />}
              <div class="grow">
                <strong>{title}</strong>
                {text && <p class="muted">{text}</p>}
              </div>
              <small>{moment(time)}</small>
            </li>
          ))}
      </ol>
      {!entries.length && <p class="muted">Nothing has happened yet.</p>}
      {error && <p class="muted">{error}</p>}
    </>
  );
}
