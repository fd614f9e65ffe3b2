// What the page shows, kept in the URL's fragment so that reload and the back button work.
import { signal } from "@preact/signals";

export type Route =
  | { view: "home" | "usage"; id?: undefined; job?: undefined }
  | { view: "conversation" | "tree"; id: string; job?: undefined }
  | { view: "job"; id?: undefined; job: string };

export const route = signal(parse());
addEventListener("hashchange", () => (route.value = parse()));

export function href({ view, id, job }: Route): string {
  if (job !== undefined) return `#/job/${job}`;
  if (id === undefined) return view === "home" ? "#/" : "#/usage";
  return `#/session/${id}${view === "tree" ? "/tree" : ""}`;
}

export const hrefOf = (id: string) => href({ view: "conversation", id });

export function go(to: Route): void {
  location.hash = href(to);
  route.value = to;
}

function parse(): Route {
  const [, id, tree] = /^#\/session\/([\w.-]+)(\/tree)?$/.exec(location.hash) ?? [];
  if (id) return { view: tree ? "tree" : "conversation", id };
  const [, job] = /^#\/job\/([\w-]+)$/.exec(location.hash) ?? [];
  if (job) return { view: "job", job };
  return { view: location.hash === "#/usage" ? "usage" : "home" };
}
