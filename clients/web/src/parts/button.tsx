// The button for every action. One gesture acts once, and does what the button said when it began.
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { isCutOff } from "../state/connection";
import { report } from "../state/toast";

/** About the time that it takes to notice a change, and to hold back a finger. */
const SETTLE_MS = 350;

export interface ButtonProps {
  /** The button waits for a promise that this returns, and reports its failure. */
  onClick?: () => unknown;
  type?: "button" | "submit";
  class?: string;
  title?: string;
  "aria-label"?: string;
  "aria-keyshortcuts"?: string;
  "aria-pressed"?: boolean;
  "aria-expanded"?: boolean;
  /** It keeps the focus while it is disabled. */
  disabled?: boolean;
  /** What it acts on, if that can change while its text stays the same. */
  meaning?: string | number;
  /** It can appear under the pointer unasked, so it takes no press at first. */
  isSudden?: boolean;
  /** It needs no daemon, so it works while the page is cut off. */
  isLocal?: boolean;
  children?: ComponentChildren;
}

/** The second click of a double click lands on whatever the first one has put there. */
export const isRepeat = (event: MouseEvent) => event.detail > 1;

export function Button(props: ButtonProps) {
  const { onClick, type = "button", disabled, meaning, isSudden, isLocal, ...attributes } = props;
  const element = useRef<HTMLButtonElement>(null);
  const [, redraw] = useState({});
  // A ref, since a second press can come before the next drawing.
  const state = useRef({ isPending: false, isSettling: isSudden === true }).current;
  const said = useRef<string | undefined>(undefined);
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  const update = (change: Partial<typeof state>) => {
    Object.assign(state, change);
    redraw({});
  };

  useLayoutEffect(() => {
    const says = `${meaning} ${props["aria-label"] ?? element.current?.textContent}`;
    const isNew = said.current === undefined ? isSudden : said.current !== says;
    said.current = says;
    if (!isNew) return;
    update({ isSettling: true });
    clearTimeout(timer.current);
    timer.current = setTimeout(() => update({ isSettling: false }), SETTLE_MS);
  });
  useEffect(() => () => clearTimeout(timer.current), []);

  const isOff = disabled === true || (!isLocal && isCutOff.value);
  const press = async (event: MouseEvent) => {
    if (isOff || state.isPending || state.isSettling || isRepeat(event)) {
      event.preventDefault();
      return;
    }
    try {
      const outcome = onClick?.();
      if (!(outcome instanceof Promise)) return;
      update({ isPending: true });
      await outcome.finally(() => update({ isPending: false }));
    } catch (error) {
      report(error);
    }
  };
  const ignoreHeldKey = (event: KeyboardEvent) => {
    if (event.repeat && event.key === "Enter") event.preventDefault();
  };
  return (
    <button
      {...attributes}
      ref={element}
      type={type}
      aria-disabled={isOff || state.isPending || state.isSettling}
      aria-busy={state.isPending}
      data-off={isOff ? "" : undefined}
      onClick={(event) => void press(event)}
      onKeyDown={ignoreHeldKey}
    />
  );
}
