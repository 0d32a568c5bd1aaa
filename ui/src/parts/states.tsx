/** What a page shows in place of its content. */

import type { ComponentChildren } from "preact";
import { ApiError } from "../lib/api";
import type { Loaded } from "../lib/hooks";
import { Button } from "./controls";
import { Icon, type IconName } from "./icon";

export function Loading() {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

interface EmptyProps {
  icon: IconName;
  title: string;
  text?: ComponentChildren;
  children?: ComponentChildren;
}

export function Empty({ icon, title, text, children }: EmptyProps) {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon name={icon} />
      </span>
      <h2>{title}</h2>
      {text && <p>{text}</p>}
      {children}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error; retry?: () => void }) {
  const status = error instanceof ApiError ? error.status : 500;
  const title =
    { 403: "You do not have access", 404: "Not found" }[status] ?? "Could not load this";
  return (
    <div role="alert">
      <Empty
        icon={status === 403 ? "lock" : "warning"}
        title={title}
        text={
          status === 403
            ? `${error.message}. Another namespace can be entered at the top.`
            : error.message
        }
      >
        {retry && <Button label="Try again" onClick={retry} />}
      </Empty>
    </div>
  );
}

export function Notice({
  phase = "Failed",
  children,
}: {
  phase?: string;
  children: ComponentChildren;
}) {
  return (
    <div class="notice" data-phase={phase} role={phase === "Failed" ? "alert" : "status"}>
      {children}
    </div>
  );
}

/** Draws the data once it is there. If asking again fails, the last answer stays, under a notice. */
export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, reload } = loaded;
  if (data === undefined) return error ? <Failure error={error} retry={reload} /> : <Loading />;
  return (
    <>
      {error && <Notice>This may be out of date. {error.message}</Notice>}
      {children(data)}
    </>
  );
}
