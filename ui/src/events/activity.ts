/** Counts the events that pass, from the logs of the pods: Argo Events tells of them nowhere else. */

import { useEffect, useState } from "preact/hooks";
import { path, withQuery } from "../lib/api";
import { follow } from "../lib/stream";
import { idOf } from "./flow_model";

const LOGS = [
  ["event-sources", "EventSource", "(?i)succeeded to publish an event"],
  ["sensors", "Trigger", "(?i)successfully processed"],
] as const;

type Entry = Record<string, string | undefined>;

export function useActivity(namespace: string, isOn: boolean) {
  const [counts, setCounts] = useState(new Map<string, number>());
  const [error, setError] = useState("");
  useEffect(() => {
    setCounts(new Map());
    setError("");
    if (!isOn) return;
    const stops = LOGS.map(([segment, type, grep]) => {
      const query = { grep, "podLogOptions.follow": true, "podLogOptions.tailLines": "0" };
      const receive = (entry: Entry) => {
        const name = entry.sensorName ?? entry.eventSourceName ?? "";
        const key = entry.triggerName ?? entry.eventName;
        const id = idOf(type, { namespace: entry.namespace, name }, key);
        setCounts((old) => new Map(old).set(id, (old.get(id) ?? 0) + 1));
      };
      const address = withQuery(path`api/v1/stream/${segment}/${namespace}/logs`, query);
      return follow(address, receive, ({ message }) => setError(message));
    });
    return () => {
      for (const stop of stops) stop();
    };
  }, [namespace, isOn]);
  return { counts, error };
}
