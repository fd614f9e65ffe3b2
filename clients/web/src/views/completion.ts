// Completes the slash command or the `@file` that the composer's caret is in.
import { useFetched } from "../parts/loading";
import type { Choice } from "../parts/options";
import { call } from "../state/connection";
import type { Conversation } from "../state/conversation";

/** `replace` is given the new text and the caret's place in it. */
export function useCompletions(
  { id: session, commandsVersion }: Conversation,
  text: string,
  caret: number,
  replace: (text: string, caret: number) => void,
): Choice[] {
  const before = text.slice(0, caret);
  const command = /^\/([^\s/]*)$/.exec(before)?.[1];
  const file = /(?:^|\s)@(\S*)$/.exec(before)?.[1];
  const isCommand = command !== undefined;

  const { value: commands = [] } = useFetched(
    async () => (isCommand ? (await call("commands/list", { session })).commands : []),
    [isCommand, commandsVersion.value],
  );
  const { value: completed } = useFetched(async () => {
    if (file === undefined) return undefined;
    return { query: file, ...(await call("files/complete", { session, query: file })) };
  }, [file]);
  const insert = (typed: string, word: string) => () => {
    const start = before.slice(0, before.length - typed.length) + word;
    const after = text.slice(caret);
    // What follows the caret stays, unless it is the very rest of this word.
    const rest = /^\S*/.exec(after)?.[0] ?? "";
    const kept = word.trimEnd().endsWith(typed + rest) ? after.slice(rest.length) : after;
    replace(start + (word.endsWith(" ") ? kept.replace(/^ /, "") : kept), start.length);
  };

  let choices: Choice[] = [];
  if (isCommand) {
    const rank = (name: string) => (name === command ? -1 : name.indexOf(command));
    choices = commands
      .filter(({ name }) => name.includes(command))
      .sort((a, b) => rank(a.name) - rank(b.name))
      .map(({ name, argumentHint, description }) => ({
        label: `/${name}${argumentHint ? ` ${argumentHint}` : ""}`,
        detail: description,
        choose: insert(command, `${name} `),
      }));
  } else if (file !== undefined && completed) {
    // Until the answer comes, the last one stands only as far as it still fits.
    const fits = (path: string) => completed.query === file || path.includes(file);
    choices = completed.paths.filter(fits).map((path) => ({
      label: path,
      choose: insert(file, path.endsWith("/") ? path : `${path} `),
    }));
  }
  return choices.map((choice, index) => (index === 0 ? { ...choice, keys: "Tab" } : choice));
}
