// The page's icons, as strokes on a grid of 16.

const PATHS = {
  back: "M10 3 5 8l5 5",
  bell: "M4 11V7a4 4 0 0 1 8 0v4l1 1H3zM7 14h2",
  branch: "M5 2v12m0-3c0-3 6-1 6-5V5m0 0a1.5 1.5 0 1 0 0-3 1.5 1.5 0 0 0 0 3",
  bulb: "M6 11c0-1.5-2-2.2-2-5a4 4 0 0 1 8 0c0 2.8-2 3.5-2 5zm.5 2.5h3",
  chart: "M3 13V8m5 5V3m5 10V6",
  check: "m3.5 8.5 3 3 6-7",
  chevron: "m6 4 4 4-4 4",
  close: "m4 4 8 8m0-8-8 8",
  comment: "M2.5 3h11v8h-6l-3 2.5V11h-2z",
  copy: "M6 6h7v7H6zM3 10V3h7",
  down: "M8 3v10M4 9l4 4 4-4",
  edit: "m3 13 .5-3L11 2.5 13.5 5 6 12.5z",
  fork: "M5 2v12M5 10c0-3 6-1 6-6V2",
  image: "M2.5 3h11v10h-11zM3 11l3.5-3.5 3 3L11 9l2.5 2.5",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zm0 0h3.5l1 1.5h3l1-1.5H14",
  keys: "M1.5 4h13v8h-13zM5.5 9.5h5M4.5 6.5h0m2.3 0h0m2.4 0h0m2.3 0h0",
  list: "M3 4h10M3 8h10M3 12h10",
  more: "M3 8h.5m4.25 0h.5m4.25 0h.5",
  plus: "M8 3v10M3 8h10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9m3.3 7.8 3.2 3.2",
  shield: "m8 2 5 2v4c0 3-2.5 5-5 6-2.5-1-5-3-5-6V4z",
  stop: "M4.5 4.5h7v7h-7z",
  theme: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11v11M8 6h4.5M8 10h4.5M8 8h5",
  trash: "M3 4.5h10M6.5 4.5v-2h3v2M4.5 4.5l.5 9h6l.5-9",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
