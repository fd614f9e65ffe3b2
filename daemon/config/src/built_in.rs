//! The slash commands that the daemon carries out itself.

use agentd_protocol::SlashCommand;

macro_rules! built_in {
    ($($command:ident = $name:literal, $arguments:literal, $description:literal;)+) => {
        /// Whoever carries them out matches on this, so one that is forgotten does not compile.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum BuiltIn {
            $($command,)+
        }

        const TABLE: &[(BuiltIn, &str, &str, &str)] =
            &[$((BuiltIn::$command, $name, $arguments, $description),)+];
    };
}

built_in! {
    Help = "help", "", "List the commands";
    Model = "model", "[MODEL[:LEVEL]]", "Show or change the model";
    Thinking = "thinking", "[LEVEL]", "Show or change the thinking level";
    Profile = "profile", "[NAME]", "Show or change the profile";
    Mode = "mode", "[MODE]", "Show or change the mode: default, ask, plan, teacher or auto";
    Tools = "tools", "[+GROUP|-GROUP]…", "Show the tools, or switch some on or off";
    Verify = "verify", "", "Run the project's check";
    Compact = "compact", "[INSTRUCTIONS]", "Replace old history with a summary";
    Name = "name", "NAME", "Name the session";
    Reload = "reload", "", "Start the extensions again, and say what is wrong with the configuration";
    Undo = "undo", "[--force]", "Take back the last run, with its changes to files";
    Redo = "redo", "[--force]", "Take back the last undo";
    Diff = "diff", "[--last-run]", "Show what the session has changed in files";
    Review = "review", "[BRANCH|--against BRANCH|--uncommitted]", "Have a fresh agent comment on the session's changes, or on others";
    Label = "label", "NAME", "Label the latest message";
    Queue = "queue", "", "List the prompts that wait";
    Session = "session", "", "Show messages, tokens and cost";
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<Self> {
        TABLE.iter().find(|(_, known, ..)| *known == name).map(|(command, ..)| *command)
    }

    /// Whether no template or extension may have that name. People have a `/review` of their own.
    pub fn is_reserved(name: &str) -> bool {
        Self::named(name).is_some_and(|command| command != Self::Review)
    }

    pub fn list() -> impl Iterator<Item = SlashCommand> {
        TABLE.iter().map(|&(_, name, arguments, description)| SlashCommand {
            name: name.into(),
            description: description.into(),
            argument_hint: if arguments.is_empty() { None } else { Some(arguments.into()) },
            path: None,
            from_extension: false,
        })
    }
}
