/** Line icons on a 16-unit grid. */
const PATHS = {
  archive: "M2 3h12v3H2zM3 6v7h10V6M6.5 9h3",
  bolt: "M9 1.5L3 9h4.5L7 14.5 13 7H8.5z",
  clock: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3l2 1.5",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  dot: "M8 6.5a1.5 1.5 0 100 3 1.5 1.5 0 000-3z",
  down: "M4 6l4 4 4-4",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  embed: "M5 4.5L1.5 8 5 11.5M11 4.5L14.5 8 11 11.5M9 3l-2 10",
  external: "M9.5 2.5h4v4M13.5 2.5l-6 6M11.5 9.5v4h-9v-9h4",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  fold: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3",
  left: "M10 4L6 8l4 4",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 015 0v2",
  minus: "M3 8h10",
  moon: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  play: "M4.5 3l8 5-8 5z",
  plus: "M8 3v10M3 8h10",
  repeat:
    "M2.5 8V7a2.5 2.5 0 012.5-2.5h8M11 2l2.5 2.5L11 7M13.5 8v1A2.5 2.5 0 0111 11.5H3M5 14l-2.5-2.5L5 9",
  retry: "M2.8 9a5.3 5.3 0 101.2-4.5L2.5 6M2.5 2.5V6H6",
  right: "M6 4l4 4-4 4",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.5 10.5l3 3",
  stop: "M4 4h8v8H4z",
  sun: "M8 5.3a2.7 2.7 0 100 5.4 2.7 2.7 0 000-5.4zM8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  terminate: "M5.5 2h5L14 5.5v5L10.5 14h-5L2 10.5v-5zM6 6l4 4M10 6l-4 4",
  trash: "M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.5 9h7l.5-9",
  unfold: "M5 5.5l3-3 3 3M5 10.5l3 3 3-3",
  up: "M4 10l4-4 4 4",
  user: "M8 2.5a2.75 2.75 0 100 5.5 2.75 2.75 0 000-5.5zM3 13.5c.6-2.2 2.5-3.2 5-3.2s4.4 1 5 3.2",
  warning: "M8 2.5l6 11H2zM8 7v3M8 11.7v.1",
  workflow: "M5.5 2h5v3.5h-5zM1.5 10.5h5V14h-5zM9.5 10.5h5V14h-5zM8 5.5V8M4 10.5V8h8v2.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo() {
  return (
    <svg class="logo" viewBox="0 0 24 24" aria-hidden="true">
      <rect width="24" height="24" rx="6" />
      <path d="M12.8 4.5v10h5.7c-.6-4.2-2.6-7.6-5.7-10zM11.2 8l-4.7 6.5h4.7zM5 16h14l-2.2 3H7.2z" />
    </svg>
  );
}
