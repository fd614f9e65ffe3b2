// The shape of the functions that serve the daemon's hooks.
import type { HookParams, HookResult } from "agentd-client/extension/requests";
import type { HookName } from "agentd-client/protocol";
import type { Dispatch } from "../dispatch";

export type Hooks = {
  [H in HookName]: (dispatch: Dispatch, params: HookParams<H>) => Promise<HookResult<H> | void>;
};
