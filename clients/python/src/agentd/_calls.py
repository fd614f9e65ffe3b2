"""The params and the result of each method, as overloads of `call`.

Written by generate.py from schemas/openrpc.json. Do not edit.
"""

from abc import ABC, abstractmethod
from typing import Any, Literal, overload

from . import types


class AsyncCalls(ABC):
    @overload  # type: ignore[performance-limit]
    async def call(
        self,
        method: Literal["initialize"],
        params: types.InitializeParams = ...,
    ) -> types.DaemonInfo: ...
    @overload
    async def call(self, method: Literal["rpc.discover"], params: types.Empty = ...) -> Any: ...
    @overload
    async def call(
        self,
        method: Literal["daemon/status"],
        params: types.Empty = ...,
    ) -> types.DaemonState: ...
    @overload
    async def call(
        self,
        method: Literal["daemon/watch"],
        params: types.Empty = ...,
    ) -> types.DaemonState: ...
    @overload
    async def call(
        self,
        method: Literal["daemon/shutdown"],
        params: types.Empty = ...,
    ) -> types.DaemonInfo: ...
    @overload
    async def call(
        self,
        method: Literal["daemon/restart"],
        params: types.RestartParams = ...,
    ) -> types.DaemonInfo: ...
    @overload
    async def call(
        self,
        method: Literal["web/start"],
        params: types.WebParams = ...,
    ) -> types.WebLink: ...
    @overload
    async def call(self, method: Literal["web/stop"], params: types.Empty = ...) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["web/pair"],
        params: types.Empty = ...,
    ) -> types.Pairing: ...
    @overload
    async def call(
        self,
        method: Literal["web/devices"],
        params: types.Empty = ...,
    ) -> types.DeviceList: ...
    @overload
    async def call(
        self,
        method: Literal["web/revoke"],
        params: types.RevokeDeviceParams = ...,
    ) -> types.DeviceList: ...
    @overload
    async def call(
        self,
        method: Literal["notify/test"],
        params: types.Empty = ...,
    ) -> types.NotifyAttempts: ...
    @overload
    async def call(
        self,
        method: Literal["session/create"],
        params: types.CreateParams,
    ) -> types.Opened: ...
    @overload
    async def call(
        self,
        method: Literal["session/open"],
        params: types.OpenParams,
    ) -> types.Opened: ...
    @overload
    async def call(
        self,
        method: Literal["session/configure"],
        params: types.ConfigureParams,
    ) -> types.Setup: ...
    @overload
    async def call(
        self,
        method: Literal["session/list"],
        params: types.ListParams = ...,
    ) -> types.Listing: ...
    @overload
    async def call(
        self,
        method: Literal["session/attach"],
        params: types.AttachParams,
    ) -> types.Snapshot: ...
    @overload
    async def call(
        self,
        method: Literal["session/detach"],
        params: types.SessionParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["session/entries"],
        params: types.EntriesParams,
    ) -> types.History: ...
    @overload
    async def call(
        self,
        method: Literal["session/prompt"],
        params: types.PromptParams,
    ) -> types.Accepted: ...
    @overload
    async def call(
        self,
        method: Literal["prompt/wait"],
        params: types.WaitParams,
    ) -> types.RunEnd: ...
    @overload
    async def call(
        self,
        method: Literal["session/abort"],
        params: types.AbortParams,
    ) -> types.Prompts: ...
    @overload
    async def call(
        self,
        method: Literal["session/notify"],
        params: types.NotifyParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["session/shell"],
        params: types.ShellParams,
    ) -> types.ShellRan: ...
    @overload
    async def call(
        self,
        method: Literal["session/compact"],
        params: types.CompactParams,
    ) -> types.Compacted: ...
    @overload
    async def call(
        self,
        method: Literal["session/tree"],
        params: types.TreeParams,
    ) -> types.Tree: ...
    @overload
    async def call(
        self,
        method: Literal["session/label"],
        params: types.LabelParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["session/goto"],
        params: types.GotoParams,
    ) -> types.Moved: ...
    @overload
    async def call(
        self,
        method: Literal["session/undo"],
        params: types.UndoParams,
    ) -> types.Moved: ...
    @overload
    async def call(
        self,
        method: Literal["session/redo"],
        params: types.UndoParams,
    ) -> types.Moved: ...
    @overload
    async def call(
        self,
        method: Literal["session/preview"],
        params: types.PreviewParams,
    ) -> types.MovePreview: ...
    @overload
    async def call(
        self,
        method: Literal["session/attempts"],
        params: types.Selector,
    ) -> types.Attempts: ...
    @overload
    async def call(
        self,
        method: Literal["session/revert"],
        params: types.RevertParams,
    ) -> types.Restored: ...
    @overload
    async def call(
        self,
        method: Literal["session/changes"],
        params: types.ChangesParams,
    ) -> types.Changes: ...
    @overload
    async def call(
        self,
        method: Literal["session/diff"],
        params: types.DiffParams,
    ) -> types.Diff: ...
    @overload
    async def call(
        self,
        method: Literal["session/replaced"],
        params: types.Selector,
    ) -> types.Restores: ...
    @overload
    async def call(
        self,
        method: Literal["session/recover"],
        params: types.RecoverParams,
    ) -> types.Restored: ...
    @overload
    async def call(
        self,
        method: Literal["session/extract"],
        params: types.ExtractParams,
    ) -> types.Extracted: ...
    @overload
    async def call(
        self,
        method: Literal["session/withdraw"],
        params: types.WithdrawParams,
    ) -> types.Restored: ...
    @overload
    async def call(
        self,
        method: Literal["session/bisect"],
        params: types.BisectParams,
    ) -> types.Culprit: ...
    @overload
    async def call(
        self,
        method: Literal["session/land"],
        params: types.LandParams,
    ) -> types.Landing: ...
    @overload
    async def call(
        self,
        method: Literal["session/unland"],
        params: types.UnlandParams,
    ) -> types.Landing: ...
    @overload
    async def call(
        self,
        method: Literal["session/fork"],
        params: types.ForkParams,
    ) -> types.Forked: ...
    @overload
    async def call(
        self,
        method: Literal["session/clone"],
        params: types.CloneParams,
    ) -> types.Opened: ...
    @overload
    async def call(
        self,
        method: Literal["session/leave"],
        params: types.LeaveParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["session/log"],
        params: types.LogParams,
    ) -> types.LogPage: ...
    @overload
    async def call(
        self,
        method: Literal["session/context"],
        params: types.Selector,
    ) -> types.Messages: ...
    @overload
    async def call(
        self,
        method: Literal["session/stats"],
        params: types.Selector,
    ) -> types.Stats: ...
    @overload
    async def call(
        self,
        method: Literal["session/export"],
        params: types.ExportParams,
    ) -> types.Exported: ...
    @overload
    async def call(
        self,
        method: Literal["session/rename"],
        params: types.RenameParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["session/delete"],
        params: types.Selector,
    ) -> types.Opened: ...
    @overload
    async def call(
        self,
        method: Literal["session/restore"],
        params: types.Selector,
    ) -> types.Opened: ...
    @overload
    async def call(
        self,
        method: Literal["queue/list"],
        params: types.SessionParams,
    ) -> types.Prompts: ...
    @overload
    async def call(
        self,
        method: Literal["queue/clear"],
        params: types.SessionParams,
    ) -> types.Prompts: ...
    @overload
    async def call(
        self,
        method: Literal["review/show"],
        params: types.Selector,
    ) -> types.Review: ...
    @overload
    async def call(
        self,
        method: Literal["review/comment"],
        params: types.CommentParams,
    ) -> types.Comment: ...
    @overload
    async def call(
        self,
        method: Literal["review/remove"],
        params: types.RemoveCommentParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["review/send"],
        params: types.SendCommentsParams,
    ) -> types.Accepted: ...
    @overload
    async def call(
        self,
        method: Literal["review/reject"],
        params: types.RejectParams,
    ) -> types.Restored: ...
    @overload
    async def call(
        self,
        method: Literal["inbox/list"],
        params: types.InboxParams = ...,
    ) -> types.InboxItems: ...
    @overload
    async def call(
        self,
        method: Literal["inbox/watch"],
        params: types.InboxParams = ...,
    ) -> types.InboxItems: ...
    @overload
    async def call(
        self,
        method: Literal["inbox/clear"],
        params: types.ClearParams = ...,
    ) -> types.InboxItems: ...
    @overload
    async def call(
        self,
        method: Literal["worktrees/list"],
        params: types.WorktreesParams = ...,
    ) -> types.WorktreeList: ...
    @overload
    async def call(
        self,
        method: Literal["worktrees/remove"],
        params: types.RemoveWorktreeParams,
    ) -> types.WorktreeInfo: ...
    @overload
    async def call(
        self,
        method: Literal["models/list"],
        params: types.ModelsParams = ...,
    ) -> types.Models: ...
    @overload
    async def call(
        self,
        method: Literal["auth/list"],
        params: types.Scope = ...,
    ) -> types.Credentials: ...
    @overload
    async def call(
        self,
        method: Literal["auth/set"],
        params: types.SetKeyParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["auth/remove"],
        params: types.ProviderParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["auth/login"],
        params: types.ProviderParams,
    ) -> types.LoginStarted: ...
    @overload
    async def call(
        self,
        method: Literal["auth/logout"],
        params: types.ProviderParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["login/wait"],
        params: types.LoginWaitParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["usage/report"],
        params: types.ReportParams = ...,
    ) -> types.Report: ...
    @overload
    async def call(
        self,
        method: Literal["config/show"],
        params: types.Scope = ...,
    ) -> types.EffectiveConfig: ...
    @overload
    async def call(
        self,
        method: Literal["config/check"],
        params: types.CheckParams = ...,
    ) -> types.Findings: ...
    @overload
    async def call(
        self,
        method: Literal["context/show"],
        params: types.Scope = ...,
    ) -> types.Breakdown: ...
    @overload
    async def call(
        self,
        method: Literal["permissions/check"],
        params: types.RulingParams = ...,
    ) -> types.Ruling: ...
    @overload
    async def call(
        self,
        method: Literal["permissions/list"],
        params: types.Scope = ...,
    ) -> types.Approvals: ...
    @overload
    async def call(
        self,
        method: Literal["permissions/revoke"],
        params: types.RevokeParams,
    ) -> types.Approvals: ...
    @overload
    async def call(
        self,
        method: Literal["verify/show"],
        params: types.Scope = ...,
    ) -> types.ProjectCheck: ...
    @overload
    async def call(
        self,
        method: Literal["commands/list"],
        params: types.Scope = ...,
    ) -> types.Commands: ...
    @overload
    async def call(
        self,
        method: Literal["files/complete"],
        params: types.CompleteParams = ...,
    ) -> types.Completions: ...
    @overload
    async def call(
        self,
        method: Literal["skills/list"],
        params: types.Scope = ...,
    ) -> types.Skills: ...
    @overload
    async def call(
        self,
        method: Literal["skills/add"],
        params: types.SkillParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["skills/remove"],
        params: types.SkillParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["project/trust"],
        params: types.TrustParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["mcp/list"],
        params: types.McpListParams = ...,
    ) -> types.McpServers: ...
    @overload
    async def call(
        self,
        method: Literal["mcp/add"],
        params: types.McpEditParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["mcp/remove"],
        params: types.McpEditParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["mcp/login"],
        params: types.McpLoginParams,
    ) -> types.LoginStarted: ...
    @overload
    async def call(
        self,
        method: Literal["mcp/logout"],
        params: types.McpLoginParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["memory/search"],
        params: types.FactsParams = ...,
    ) -> types.Facts: ...
    @overload
    async def call(
        self,
        method: Literal["memory/forget"],
        params: types.ForgetParams,
    ) -> types.Fact: ...
    @overload
    async def call(
        self,
        method: Literal["extensions/list"],
        params: types.Scope = ...,
    ) -> types.ExtensionList: ...
    @overload
    async def call(
        self,
        method: Literal["extensions/setup"],
        params: types.Scope = ...,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["packages/list"],
        params: types.Scope = ...,
    ) -> types.Packages: ...
    @overload
    async def call(
        self,
        method: Literal["packages/fetch"],
        params: types.FetchParams,
    ) -> types.Package: ...
    @overload
    async def call(
        self,
        method: Literal["packages/install"],
        params: types.InstallParams = ...,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["packages/remove"],
        params: types.PackageParams,
    ) -> types.Changed: ...
    @overload
    async def call(
        self,
        method: Literal["job/run"],
        params: types.JobParams,
    ) -> types.Submitted: ...
    @overload
    async def call(
        self,
        method: Literal["job/save"],
        params: types.SaveJobParams,
    ) -> types.SavedJob: ...
    @overload
    async def call(self, method: Literal["job/list"], params: types.Empty = ...) -> types.Jobs: ...
    @overload
    async def call(self, method: Literal["job/status"], params: types.JobSelector) -> types.Job: ...
    @overload
    async def call(
        self,
        method: Literal["job/report"],
        params: types.JobSelector,
    ) -> types.Reported: ...
    @overload
    async def call(self, method: Literal["job/pause"], params: types.JobSelector) -> types.Job: ...
    @overload
    async def call(
        self,
        method: Literal["job/resume"],
        params: types.ResumeParams,
    ) -> types.Job: ...
    @overload
    async def call(self, method: Literal["job/cancel"], params: types.JobSelector) -> types.Job: ...
    @overload
    async def call(
        self,
        method: Literal["job/activity"],
        params: types.Empty = ...,
    ) -> types.Activity: ...
    @overload
    async def call(
        self,
        method: Literal["tools/register"],
        params: types.RegisterParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["dialog/open"],
        params: types.OpenDialogParams,
    ) -> types.Resolution: ...
    @overload
    async def call(
        self,
        method: Literal["dialog/answer"],
        params: types.AnswerParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/register"],
        params: types.Registration = ...,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/state"],
        params: types.Empty = ...,
    ) -> types.ExtensionState: ...
    @overload
    async def call(
        self,
        method: Literal["extension/store"],
        params: types.StoreParams,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/send"],
        params: types.SendParams = ...,
    ) -> types.Accepted: ...
    @overload
    async def call(
        self,
        method: Literal["extension/badge"],
        params: types.Badge,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/tools"],
        params: types.ToolChoice,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/output"],
        params: types.CallOutput,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/complete"],
        params: types.CompletionParams = ...,
    ) -> types.AssistantMessage: ...
    @overload
    async def call(
        self,
        method: Literal["extension/report"],
        params: types.Trouble,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/reload"],
        params: types.Empty = ...,
    ) -> types.Empty: ...
    @overload
    async def call(
        self,
        method: Literal["extension/quit"],
        params: types.Empty = ...,
    ) -> types.Empty: ...
    async def call(self, method: str, params: Any = None) -> Any:
        """Calls a method of the daemon and returns its result, or raises `Error`."""
        return await self.call_raw(method, params)

    @abstractmethod
    async def call_raw(self, method: str, params: Any = None) -> Any: ...


class Calls(ABC):
    @overload  # type: ignore[performance-limit]
    def call(
        self,
        method: Literal["initialize"],
        params: types.InitializeParams = ...,
    ) -> types.DaemonInfo: ...
    @overload
    def call(self, method: Literal["rpc.discover"], params: types.Empty = ...) -> Any: ...
    @overload
    def call(
        self,
        method: Literal["daemon/status"],
        params: types.Empty = ...,
    ) -> types.DaemonState: ...
    @overload
    def call(
        self,
        method: Literal["daemon/watch"],
        params: types.Empty = ...,
    ) -> types.DaemonState: ...
    @overload
    def call(
        self,
        method: Literal["daemon/shutdown"],
        params: types.Empty = ...,
    ) -> types.DaemonInfo: ...
    @overload
    def call(
        self,
        method: Literal["daemon/restart"],
        params: types.RestartParams = ...,
    ) -> types.DaemonInfo: ...
    @overload
    def call(
        self,
        method: Literal["web/start"],
        params: types.WebParams = ...,
    ) -> types.WebLink: ...
    @overload
    def call(self, method: Literal["web/stop"], params: types.Empty = ...) -> types.Empty: ...
    @overload
    def call(self, method: Literal["web/pair"], params: types.Empty = ...) -> types.Pairing: ...
    @overload
    def call(
        self,
        method: Literal["web/devices"],
        params: types.Empty = ...,
    ) -> types.DeviceList: ...
    @overload
    def call(
        self,
        method: Literal["web/revoke"],
        params: types.RevokeDeviceParams = ...,
    ) -> types.DeviceList: ...
    @overload
    def call(
        self,
        method: Literal["notify/test"],
        params: types.Empty = ...,
    ) -> types.NotifyAttempts: ...
    @overload
    def call(
        self,
        method: Literal["session/create"],
        params: types.CreateParams,
    ) -> types.Opened: ...
    @overload
    def call(self, method: Literal["session/open"], params: types.OpenParams) -> types.Opened: ...
    @overload
    def call(
        self,
        method: Literal["session/configure"],
        params: types.ConfigureParams,
    ) -> types.Setup: ...
    @overload
    def call(
        self,
        method: Literal["session/list"],
        params: types.ListParams = ...,
    ) -> types.Listing: ...
    @overload
    def call(
        self,
        method: Literal["session/attach"],
        params: types.AttachParams,
    ) -> types.Snapshot: ...
    @overload
    def call(
        self,
        method: Literal["session/detach"],
        params: types.SessionParams,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["session/entries"],
        params: types.EntriesParams,
    ) -> types.History: ...
    @overload
    def call(
        self,
        method: Literal["session/prompt"],
        params: types.PromptParams,
    ) -> types.Accepted: ...
    @overload
    def call(self, method: Literal["prompt/wait"], params: types.WaitParams) -> types.RunEnd: ...
    @overload
    def call(
        self,
        method: Literal["session/abort"],
        params: types.AbortParams,
    ) -> types.Prompts: ...
    @overload
    def call(
        self,
        method: Literal["session/notify"],
        params: types.NotifyParams,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["session/shell"],
        params: types.ShellParams,
    ) -> types.ShellRan: ...
    @overload
    def call(
        self,
        method: Literal["session/compact"],
        params: types.CompactParams,
    ) -> types.Compacted: ...
    @overload
    def call(self, method: Literal["session/tree"], params: types.TreeParams) -> types.Tree: ...
    @overload
    def call(self, method: Literal["session/label"], params: types.LabelParams) -> types.Empty: ...
    @overload
    def call(self, method: Literal["session/goto"], params: types.GotoParams) -> types.Moved: ...
    @overload
    def call(self, method: Literal["session/undo"], params: types.UndoParams) -> types.Moved: ...
    @overload
    def call(self, method: Literal["session/redo"], params: types.UndoParams) -> types.Moved: ...
    @overload
    def call(
        self,
        method: Literal["session/preview"],
        params: types.PreviewParams,
    ) -> types.MovePreview: ...
    @overload
    def call(
        self,
        method: Literal["session/attempts"],
        params: types.Selector,
    ) -> types.Attempts: ...
    @overload
    def call(
        self,
        method: Literal["session/revert"],
        params: types.RevertParams,
    ) -> types.Restored: ...
    @overload
    def call(
        self,
        method: Literal["session/changes"],
        params: types.ChangesParams,
    ) -> types.Changes: ...
    @overload
    def call(self, method: Literal["session/diff"], params: types.DiffParams) -> types.Diff: ...
    @overload
    def call(
        self,
        method: Literal["session/replaced"],
        params: types.Selector,
    ) -> types.Restores: ...
    @overload
    def call(
        self,
        method: Literal["session/recover"],
        params: types.RecoverParams,
    ) -> types.Restored: ...
    @overload
    def call(
        self,
        method: Literal["session/extract"],
        params: types.ExtractParams,
    ) -> types.Extracted: ...
    @overload
    def call(
        self,
        method: Literal["session/withdraw"],
        params: types.WithdrawParams,
    ) -> types.Restored: ...
    @overload
    def call(
        self,
        method: Literal["session/bisect"],
        params: types.BisectParams,
    ) -> types.Culprit: ...
    @overload
    def call(self, method: Literal["session/land"], params: types.LandParams) -> types.Landing: ...
    @overload
    def call(
        self,
        method: Literal["session/unland"],
        params: types.UnlandParams,
    ) -> types.Landing: ...
    @overload
    def call(self, method: Literal["session/fork"], params: types.ForkParams) -> types.Forked: ...
    @overload
    def call(self, method: Literal["session/clone"], params: types.CloneParams) -> types.Opened: ...
    @overload
    def call(self, method: Literal["session/leave"], params: types.LeaveParams) -> types.Empty: ...
    @overload
    def call(self, method: Literal["session/log"], params: types.LogParams) -> types.LogPage: ...
    @overload
    def call(
        self,
        method: Literal["session/context"],
        params: types.Selector,
    ) -> types.Messages: ...
    @overload
    def call(self, method: Literal["session/stats"], params: types.Selector) -> types.Stats: ...
    @overload
    def call(
        self,
        method: Literal["session/export"],
        params: types.ExportParams,
    ) -> types.Exported: ...
    @overload
    def call(
        self,
        method: Literal["session/rename"],
        params: types.RenameParams,
    ) -> types.Empty: ...
    @overload
    def call(self, method: Literal["session/delete"], params: types.Selector) -> types.Opened: ...
    @overload
    def call(self, method: Literal["session/restore"], params: types.Selector) -> types.Opened: ...
    @overload
    def call(self, method: Literal["queue/list"], params: types.SessionParams) -> types.Prompts: ...
    @overload
    def call(
        self,
        method: Literal["queue/clear"],
        params: types.SessionParams,
    ) -> types.Prompts: ...
    @overload
    def call(self, method: Literal["review/show"], params: types.Selector) -> types.Review: ...
    @overload
    def call(
        self,
        method: Literal["review/comment"],
        params: types.CommentParams,
    ) -> types.Comment: ...
    @overload
    def call(
        self,
        method: Literal["review/remove"],
        params: types.RemoveCommentParams,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["review/send"],
        params: types.SendCommentsParams,
    ) -> types.Accepted: ...
    @overload
    def call(
        self,
        method: Literal["review/reject"],
        params: types.RejectParams,
    ) -> types.Restored: ...
    @overload
    def call(
        self,
        method: Literal["inbox/list"],
        params: types.InboxParams = ...,
    ) -> types.InboxItems: ...
    @overload
    def call(
        self,
        method: Literal["inbox/watch"],
        params: types.InboxParams = ...,
    ) -> types.InboxItems: ...
    @overload
    def call(
        self,
        method: Literal["inbox/clear"],
        params: types.ClearParams = ...,
    ) -> types.InboxItems: ...
    @overload
    def call(
        self,
        method: Literal["worktrees/list"],
        params: types.WorktreesParams = ...,
    ) -> types.WorktreeList: ...
    @overload
    def call(
        self,
        method: Literal["worktrees/remove"],
        params: types.RemoveWorktreeParams,
    ) -> types.WorktreeInfo: ...
    @overload
    def call(
        self,
        method: Literal["models/list"],
        params: types.ModelsParams = ...,
    ) -> types.Models: ...
    @overload
    def call(
        self,
        method: Literal["auth/list"],
        params: types.Scope = ...,
    ) -> types.Credentials: ...
    @overload
    def call(self, method: Literal["auth/set"], params: types.SetKeyParams) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["auth/remove"],
        params: types.ProviderParams,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["auth/login"],
        params: types.ProviderParams,
    ) -> types.LoginStarted: ...
    @overload
    def call(
        self,
        method: Literal["auth/logout"],
        params: types.ProviderParams,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["login/wait"],
        params: types.LoginWaitParams,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["usage/report"],
        params: types.ReportParams = ...,
    ) -> types.Report: ...
    @overload
    def call(
        self,
        method: Literal["config/show"],
        params: types.Scope = ...,
    ) -> types.EffectiveConfig: ...
    @overload
    def call(
        self,
        method: Literal["config/check"],
        params: types.CheckParams = ...,
    ) -> types.Findings: ...
    @overload
    def call(
        self,
        method: Literal["context/show"],
        params: types.Scope = ...,
    ) -> types.Breakdown: ...
    @overload
    def call(
        self,
        method: Literal["permissions/check"],
        params: types.RulingParams = ...,
    ) -> types.Ruling: ...
    @overload
    def call(
        self,
        method: Literal["permissions/list"],
        params: types.Scope = ...,
    ) -> types.Approvals: ...
    @overload
    def call(
        self,
        method: Literal["permissions/revoke"],
        params: types.RevokeParams,
    ) -> types.Approvals: ...
    @overload
    def call(
        self,
        method: Literal["verify/show"],
        params: types.Scope = ...,
    ) -> types.ProjectCheck: ...
    @overload
    def call(
        self,
        method: Literal["commands/list"],
        params: types.Scope = ...,
    ) -> types.Commands: ...
    @overload
    def call(
        self,
        method: Literal["files/complete"],
        params: types.CompleteParams = ...,
    ) -> types.Completions: ...
    @overload
    def call(self, method: Literal["skills/list"], params: types.Scope = ...) -> types.Skills: ...
    @overload
    def call(self, method: Literal["skills/add"], params: types.SkillParams) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["skills/remove"],
        params: types.SkillParams,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["project/trust"],
        params: types.TrustParams,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["mcp/list"],
        params: types.McpListParams = ...,
    ) -> types.McpServers: ...
    @overload
    def call(self, method: Literal["mcp/add"], params: types.McpEditParams) -> types.Changed: ...
    @overload
    def call(self, method: Literal["mcp/remove"], params: types.McpEditParams) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["mcp/login"],
        params: types.McpLoginParams,
    ) -> types.LoginStarted: ...
    @overload
    def call(
        self,
        method: Literal["mcp/logout"],
        params: types.McpLoginParams,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["memory/search"],
        params: types.FactsParams = ...,
    ) -> types.Facts: ...
    @overload
    def call(self, method: Literal["memory/forget"], params: types.ForgetParams) -> types.Fact: ...
    @overload
    def call(
        self,
        method: Literal["extensions/list"],
        params: types.Scope = ...,
    ) -> types.ExtensionList: ...
    @overload
    def call(
        self,
        method: Literal["extensions/setup"],
        params: types.Scope = ...,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["packages/list"],
        params: types.Scope = ...,
    ) -> types.Packages: ...
    @overload
    def call(
        self,
        method: Literal["packages/fetch"],
        params: types.FetchParams,
    ) -> types.Package: ...
    @overload
    def call(
        self,
        method: Literal["packages/install"],
        params: types.InstallParams = ...,
    ) -> types.Changed: ...
    @overload
    def call(
        self,
        method: Literal["packages/remove"],
        params: types.PackageParams,
    ) -> types.Changed: ...
    @overload
    def call(self, method: Literal["job/run"], params: types.JobParams) -> types.Submitted: ...
    @overload
    def call(self, method: Literal["job/save"], params: types.SaveJobParams) -> types.SavedJob: ...
    @overload
    def call(self, method: Literal["job/list"], params: types.Empty = ...) -> types.Jobs: ...
    @overload
    def call(self, method: Literal["job/status"], params: types.JobSelector) -> types.Job: ...
    @overload
    def call(self, method: Literal["job/report"], params: types.JobSelector) -> types.Reported: ...
    @overload
    def call(self, method: Literal["job/pause"], params: types.JobSelector) -> types.Job: ...
    @overload
    def call(self, method: Literal["job/resume"], params: types.ResumeParams) -> types.Job: ...
    @overload
    def call(self, method: Literal["job/cancel"], params: types.JobSelector) -> types.Job: ...
    @overload
    def call(
        self,
        method: Literal["job/activity"],
        params: types.Empty = ...,
    ) -> types.Activity: ...
    @overload
    def call(
        self,
        method: Literal["tools/register"],
        params: types.RegisterParams,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["dialog/open"],
        params: types.OpenDialogParams,
    ) -> types.Resolution: ...
    @overload
    def call(self, method: Literal["dialog/answer"], params: types.AnswerParams) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["extension/register"],
        params: types.Registration = ...,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["extension/state"],
        params: types.Empty = ...,
    ) -> types.ExtensionState: ...
    @overload
    def call(
        self,
        method: Literal["extension/store"],
        params: types.StoreParams,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["extension/send"],
        params: types.SendParams = ...,
    ) -> types.Accepted: ...
    @overload
    def call(self, method: Literal["extension/badge"], params: types.Badge) -> types.Empty: ...
    @overload
    def call(self, method: Literal["extension/tools"], params: types.ToolChoice) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["extension/output"],
        params: types.CallOutput,
    ) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["extension/complete"],
        params: types.CompletionParams = ...,
    ) -> types.AssistantMessage: ...
    @overload
    def call(self, method: Literal["extension/report"], params: types.Trouble) -> types.Empty: ...
    @overload
    def call(
        self,
        method: Literal["extension/reload"],
        params: types.Empty = ...,
    ) -> types.Empty: ...
    @overload
    def call(self, method: Literal["extension/quit"], params: types.Empty = ...) -> types.Empty: ...
    def call(self, method: str, params: Any = None) -> Any:
        """Calls a method of the daemon and returns its result, or raises `Error`."""
        return self.call_raw(method, params)

    @abstractmethod
    def call_raw(self, method: str, params: Any = None) -> Any: ...
