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
  const { value: paths = [] } = useFetched(
    async () =>
      file === undefined ? [] : (await call("files/complete", { session, query: file })).paths,
    [file],
  );
  const insert = (typed: string, word: string) => () => {
    const start = before.slice(0, before.length - typed.length) + word;
    replace(start + text.slice(caret).replace(/^\S* ?/, ""), start.length);
  };

  if (isCommand) {
    return commands
      .filter(({ name }) => name.includes(command))
      .sort((a, b) => a.name.indexOf(command) - b.name.indexOf(command))
      .map(({ name, argumentHint, description }) => ({
        label: `/${name}${argumentHint ? ` ${argumentHint}` : ""}`,
        detail: description,
        choose: insert(command, `${name} `),
      }));
  }
  if (file === undefined) return [];
  return paths.map((path) => ({
    label: path,
    choose: insert(file, path.endsWith("/") ? path : `${path} `),
  }));
}
