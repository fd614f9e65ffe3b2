// Opens the result of a slow action, unless that would pull the user away from something else.
import { go, href, type Route, route } from "./route";
import { tell } from "./toast";

/** Counts the changes of view and the edits of text, which show that the user has moved on. */
let activity = 0;
route.subscribe(() => activity++);
addEventListener("input", () => activity++, true);

/** Call it when an action begins. What it returns says whether the user still waits for that. */
export function watchPatience(): () => boolean {
  const atStart = activity;
  return () => activity === atStart;
}

/**
 * Call it when an action begins. What it returns goes to the action's result and gives true, or
 * else shows `news` with a link to it.
 */
export function expectArrival(): (to: Route, news: string) => boolean {
  const isWaiting = watchPatience();
  return (to, news) => {
    if (!isWaiting()) {
      tell({ text: news, link: href(to) });
      return false;
    }
    go(to);
    return true;
  };
}
