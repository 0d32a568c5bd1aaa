/** Requests to the server. Paths are relative, so that `<base href>` places them. */

export class ApiError extends Error {
  /** 0 when the server could not be reached. */
  readonly status: number;
  /** Of a retry that was refused, since a new value changes steps whose results would be kept. */
  readonly affectedSteps?: string[];

  constructor(status: number, message: string, affectedSteps?: string[]) {
    super(message);
    this.affectedSteps = affectedSteps;
    this.status = status;
  }
}

export type Query = Record<string, string | number | boolean | string[] | undefined>;

/** A template tag that keeps each value within its own segment of the path. */
export function path(parts: TemplateStringsArray, ...values: (string | undefined)[]): string {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value ?? "")));
}

/** Empty values are left out. */
export function withQuery(address: string, query: Query): string {
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) {
    for (const each of [value].flat()) if (each) search.append(key, String(each));
  }
  return search.size ? `${address}?${search}` : address;
}

export const LOGIN_NEEDED = "login-needed";

const PATIENCE_SECONDS = 60;

function unreachable(signal?: AbortSignal | null): ApiError {
  const late = `The server has not answered in ${PATIENCE_SECONDS} seconds.`;
  return new ApiError(
    0,
    signal?.reason?.name === "TimeoutError" ? late : "The server cannot be reached.",
  );
}

/** Whoever embeds a page can disguise its buttons, and frames are allowed for the widgets' sake. */
function refuseInFrame(): void {
  for (let outer: Window = self; outer !== outer.parent; outer = outer.parent) {
    // It is null where the parent has another origin.
    if (outer.frameElement) continue;
    const advice = "Open this page in its own tab.";
    throw new ApiError(403, `Nothing can be changed inside a frame of another site. ${advice}`);
  }
}

export async function request(address: string, init: RequestInit = {}): Promise<Response> {
  if ((init.method ?? "GET") !== "GET") refuseInFrame();
  let response: Response;
  try {
    response = await fetch(address, { cache: "no-store", ...init });
  } catch {
    throw unreachable(init.signal);
  }
  if (response.ok) return response;
  throw refusal(response.status, await response.json().catch(() => ({})));
}

interface Refusal {
  message?: string;
  error?: { message?: string };
  affectedSteps?: string[];
}

function refusal(status: number, body: Refusal): ApiError {
  if (status === 401) dispatchEvent(new Event(LOGIN_NEEDED));
  const message = body.message ?? body.error?.message ?? `The server answered ${status}.`;
  return new ApiError(status, message, body.affectedSteps);
}

export async function get<T>(address: string, signal?: AbortSignal): Promise<T> {
  return (await request(address, { signal })).json();
}

/** A string is sent as it is. */
export async function send<T>(
  method: string,
  address: string,
  value?: object | string,
  more: Record<string, string> = {},
): Promise<T> {
  const headers = { "Content-Type": "application/json", ...more };
  const body = typeof value === "object" ? JSON.stringify(value) : value;
  const signal = AbortSignal.timeout(PATIENCE_SECONDS * 1000);
  const response = await request(address, { method, headers, body, signal });
  const text = await response.text().catch(() => {
    throw unreachable(signal);
  });
  return JSON.parse(text || "{}");
}

/** Post a file as a form. Not with `fetch`, which tells nothing of its progress. */
export function upload<T>(
  address: string,
  file: File,
  onProgress: (share: number) => void,
  cancelled: AbortSignal,
): Promise<T> {
  const [sending, form] = [new XMLHttpRequest(), new FormData()];
  form.append("file", file);
  return new Promise((resolve, reject) => {
    refuseInFrame();
    cancelled.throwIfAborted();
    cancelled.addEventListener("abort", () => sending.abort());
    sending.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
    sending.onloadend = () => {
      if (sending.status === 200) resolve(sending.response);
      else reject(sending.status ? refusal(sending.status, sending.response ?? {}) : unreachable());
    };
    sending.open("POST", address);
    sending.responseType = "json";
    sending.send(form);
  });
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

/** The request may have taken effect all the same. */
export function isUnanswered(error: unknown): error is ApiError {
  return error instanceof ApiError && (error.status === 0 || error.status >= 500);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
