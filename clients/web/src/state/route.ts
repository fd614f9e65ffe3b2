// What the page shows, kept in the URL's fragment so that reload and the back button work.
import { signal } from "@preact/signals";

const PAGES = ["sessions", "usage", "trash"] as const;
const SESSION_VIEWS = ["tree", "changes", "attempts"] as const;

export type SessionViewName = "conversation" | (typeof SESSION_VIEWS)[number];

/** `home` is the inbox. `sessions` is the list, for a screen with no room for it beside that. */
export type Route =
  | { view: "home" | (typeof PAGES)[number]; id?: undefined; job?: undefined }
  | { view: SessionViewName; id: string; job?: undefined }
  | { view: "job"; id?: undefined; job: string };

export const route = signal(parse());
addEventListener("hashchange", () => (route.value = parse()));

export function href({ view, id, job }: Route): string {
  if (job !== undefined) return `#/job/${job}`;
  if (id === undefined) return view === "home" ? "#/" : `#/${view}`;
  return view === "conversation" ? `#/session/${id}` : `#/session/${id}/${view}`;
}

export const hrefOf = (id: string) => href({ view: "conversation", id });

export function go(to: Route): void {
  location.hash = href(to);
  route.value = to;
}

function parse(): Route {
  const [, id, part] = /^#\/session\/([\w.-]+)(?:\/(\w+))?$/.exec(location.hash) ?? [];
  if (id) return { view: SESSION_VIEWS.find((view) => view === part) ?? "conversation", id };
  const [, job] = /^#\/job\/([\w-]+)$/.exec(location.hash) ?? [];
  if (job) return { view: "job", job };
  return { view: PAGES.find((page) => location.hash === `#/${page}`) ?? "home" };
}
