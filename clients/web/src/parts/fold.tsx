// A row that unfolds. What is folded away is not drawn at all.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { Icon } from "./icon";

/** The user's choices by fold, which outlive the rows. */
export const Folds = createContext(new Map<string, boolean>());

interface FoldProps {
  id: string;
  kind: string;
  heading: ComponentChildren;
  /** Holds until the user toggles it. */
  isOpen?: boolean;
  children: () => ComponentChildren;
}

export function Fold({ id, kind, heading, isOpen: byDefault = false, children }: FoldProps) {
  const [folds, [, redraw]] = [useContext(Folds), useState({})];
  const isOpen = folds.get(id) ?? byDefault;
  const toggle = () => {
    folds.set(id, !isOpen);
    redraw({});
  };
  return (
    <div class={`fold ${kind}`}>
      <button class="heading" aria-expanded={isOpen} onClick={toggle}>
        <Icon name="chevron" />
        {heading}
      </button>
      {isOpen && <div class="unfolded">{children()}</div>}
    </div>
  );
}
