// Fetches for a view, and drops an answer that a later request has overtaken.
import { useEffect, useState } from "preact/hooks";
import { persist } from "../state/connection";
import { messageOf } from "../state/toast";

/** The last value stays while the next is on its way. `fetch` must be safe to repeat. */
export function useFetched<T>(
  fetch: () => Promise<T>,
  inputs: unknown[],
): { value?: T; problem?: string } {
  const [state, setState] = useState({});
  useEffect(() => {
    let isWanted = true;
    persist(fetch).then(
      (value) => isWanted && setState({ value }),
      (error) => isWanted && setState({ problem: messageOf(error) }),
    );
    return () => void (isWanted = false);
  }, inputs);
  return state;
}
