// Keeps a live list from changing under the pointer, so that a click goes where it was aimed.
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** How long a pointer has to rest before it no longer counts as being aimed. */
const REST_MS = 1000;
/** Longer than it takes to notice a move and hold a click back. */
const SETTLE_MS = 500;

/**
 * `aim` is set while the pointer moves over the list or rests on a dialog in it. It is the
 * `data-row` under the pointer, or empty between rows. `events` go on the list.
 */
export function useAim() {
  const [aim, setAim] = useState<string | undefined>(undefined);
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  useLayoutEffect(() => () => clearTimeout(timer.current), []);

  const onPointer = ({ target, currentTarget, pointerType }: PointerEvent) => {
    const list = currentTarget as Element;
    const letGo = () => {
      // A finger leaves `:hover` behind where it last touched.
      const isReading = pointerType !== "touch" && list.querySelector("dialog:hover");
      if (isReading) timer.current = setTimeout(letGo, REST_MS);
      else setAim(undefined);
    };
    setAim((target as Element).closest<HTMLElement>("[data-row]")?.dataset.row ?? "");
    clearTimeout(timer.current);
    timer.current = setTimeout(letGo, REST_MS);
  };
  const onPointerLeave = ({ pointerType }: PointerEvent) => {
    if (pointerType !== "touch") setAim(undefined);
  };
  return { aim, events: { onPointerMove: onPointer, onPointerDown: onPointer, onPointerLeave } };
}

/**
 * After each drawing, a `data-row` that has moved or is new takes no click for a moment. The result
 * goes on the list, which has to be the rows' offset parent.
 */
export function useSettling<List extends HTMLElement>() {
  const list = useRef<List>(null);
  const places = useRef<WeakMap<Element, number> | undefined>(undefined);
  useLayoutEffect(() => {
    const rows = [...(list.current?.querySelectorAll<HTMLElement>("[data-row]") ?? [])];
    const before = places.current;
    const after = new WeakMap(rows.map((row) => [row, placeOf(row)]));
    if (before || rows.length > 0) places.current = after;
    if (before) rows.filter((row) => before.get(row) !== after.get(row)).forEach(settle);
  });
  return list;
}

/** That of its dialog's answers if it has one, since what is above them may have grown. */
const placeOf = (row: HTMLElement) =>
  (row.querySelector<HTMLElement>("dialog footer") ?? row).offsetTop;

const timers = new WeakMap<Element, ReturnType<typeof setTimeout>>();

export function settle(element: Element): void {
  element.toggleAttribute("data-settling", true);
  clearTimeout(timers.get(element));
  timers.set(
    element,
    setTimeout(() => element.removeAttribute("data-settling"), SETTLE_MS),
  );
}
