// Fetches a session's tree, and works out the lines that join its rows. It draws nothing.
import type { TreeNode, TreeParams } from "agentd-client";
import { call } from "./connection";

/** A line is `active` if it leads to the active branch. */
export type Line = "active" | "left" | undefined;

export interface Placed {
  node: TreeNode;
  /** By lane, the lines that go on down past this row to a later branch. */
  passing: Line[];
  /** The line down from it, to its children. */
  below: Line;
}

export async function fetchTree(params: TreeParams): Promise<TreeNode[]> {
  const nodes: TreeNode[] = [];
  let cursor: string | null | undefined;
  do {
    const page = await call("session/tree", { ...params, cursor });
    nodes.push(...page.nodes);
    cursor = page.nextCursor;
  } while (cursor);
  return nodes;
}

/** A node's lane is its depth. Each is followed by its descendants, so one pass is enough. */
export function place(nodes: TreeNode[]): Placed[] {
  const children = new Map<string | undefined, TreeNode[]>();
  for (const node of nodes) {
    const siblings = children.get(node.parentId ?? undefined);
    if (siblings) siblings.push(node);
    else children.set(node.parentId ?? undefined, [node]);
  }
  let passing: Line[] = [];
  return nodes.map((node) => {
    if (node.startsBranch) {
      const siblings = children.get(node.parentId ?? undefined) ?? [];
      passing = [
        ...passing.slice(0, node.depth - 1),
        lineTo(siblings.slice(siblings.indexOf(node) + 1)),
      ];
    }
    return { node, passing, below: lineTo(children.get(node.id) ?? []) };
  });
}

function lineTo(nodes: TreeNode[]): Line {
  if (nodes.length === 0) return undefined;
  return nodes.some(({ active }) => active) ? "active" : "left";
}
