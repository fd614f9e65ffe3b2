//! What an extension has registered, once it is checked.

use std::{collections::HashSet, path::Path, sync::Arc};

use agentd_config::{BuiltIn, Program};
use agentd_protocol::{
    json::to_value,
    peer::Peer,
    text::{clip, command_in},
    *,
};

use crate::remote_tool::RegisteredTool;

/// Of tools, of commands, of flags, and of paths.
const MAX_OF_A_KIND: usize = 128;
const MAX_DESCRIPTION_BYTES: usize = 300;

#[derive(Default)]
pub struct Registered {
    pub declared: Registration,
    pub tools: Vec<Arc<RegisteredTool>>,
    /// False until the extension has registered anything.
    pub is_given: bool,
}

impl Registered {
    /// What holds of a new registration. `report` is told of each tool or command that is left out.
    pub async fn replaced_by(
        &self,
        mut declared: Registration,
        session_id: &str,
        peer: &Peer,
        program: &Path,
        report: impl Fn(Option<&Path>, &str),
    ) -> Result<Self, Error> {
        let Registration { tools, commands, flags, skills, prompts, .. } = &declared;
        let counts = [tools.len(), commands.len(), flags.len(), skills.len(), prompts.len()];
        if counts.iter().any(|&count| count > MAX_OF_A_KIND) {
            let problem = format!(
                "an extension has at most {MAX_OF_A_KIND} tools, and as many commands, flags and paths"
            );
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        let mut tools = Vec::new();
        let mut names = HashSet::new();
        for tool in std::mem::take(&mut declared.tools) {
            if let Some(known) = self.tools.iter().find(|known| known.tool == tool)
                && names.insert(tool.name.clone())
            {
                tools.push(known.clone());
                continue;
            }
            let is_checked = !declared.checks_arguments;
            match RegisteredTool::new(session_id, peer, tool, &mut names, is_checked).await {
                Ok(tool) => tools.push(tool),
                Err(error) => report(None, &error.message),
            }
        }
        declared.tools = tools.iter().map(|registered| registered.tool.clone()).collect();
        declared.commands.retain_mut(|command| {
            command.description = clip(&command.description, MAX_DESCRIPTION_BYTES).into();
            command.from_extension = true;
            command.path.get_or_insert(program.into());
            let typed = format!("/{}", command.name);
            let problem = match command_in(&typed) {
                Some((name, "")) if !BuiltIn::is_reserved(name) => return true,
                Some((_, "")) => "is shadowed by the built-in command",
                _ => "cannot be typed; use letters, digits, `-`, `_`, `.` and `:`",
            };
            if !self.is_given {
                report(command.path.as_deref(), &format!("{typed} {problem}"));
            }
            false
        });
        Ok(Self { declared, tools, is_given: true })
    }

    /// The host of Pi's extensions describes each of its programs itself.
    pub fn describe(&self, program: &Program) -> ExtensionInfo {
        let Registration { hooks, tools, commands, flags, members, .. } = &self.declared;
        let info = match members.iter().find(|member| member.path == program.path) {
            Some(member) => member.clone(),
            None => ExtensionInfo {
                hooks: hooks
                    .iter()
                    .map(|hook| to_value(hook).as_str().unwrap_or_default().into())
                    .collect(),
                tools: tools.iter().map(|tool| tool.name.clone()).collect(),
                commands: commands.iter().map(|command| command.name.clone()).collect(),
                flags: flags.iter().map(|flag| flag.name.clone()).collect(),
                ..ExtensionInfo::default()
            },
        };
        ExtensionInfo { path: program.path.clone(), is_pi: !program.is_native(), ..info }
    }
}
