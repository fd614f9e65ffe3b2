"""One-line tasks. Each has its files, its prompt, and a shell line that says if it was solved.

The line runs in the project, with the agent's answer in $ANSWER.
"""

from typing import NamedTuple


class Task(NamedTuple):
    files: dict[str, str]
    prompt: str
    solved: str


# agentd's prompt was worded with these in view.
SEEN = {
    "create": Task(
        {"README.md": "# Shop\n"},
        "Create a file named VERSION that contains 1.4.0",
        "grep -qx 1.4.0 VERSION",
    ),
    "fix": Task(
        {"calc.py": "def add(a, b):\n    return a - b\n"},
        "The add function in calc.py gives wrong results. Fix it.",
        "python3 -c 'from calc import add; assert add(2, 3) == 5'",
    ),
    "setting": Task(
        {"config.ini": "[server]\nhost = localhost\nport = 8080\n"},
        "Change the port in config.ini to 9090.",
        "grep -qx 'port = 9090' config.ini && grep -q localhost config.ini"
        " && ! grep -q 8080 config.ini",
    ),
    "rename": Task(
        {"notes.txt": "Buy milk.\n"},
        "Rename notes.txt to todo.txt.",
        "grep -q milk todo.txt && test ! -e notes.txt",
    ),
    "delete": Task(
        {"app.py": "print(1)\n", "debug.log": "noise\n"},
        "Delete debug.log.",
        "test ! -e debug.log && test -e app.py",
    ),
    "append": Task(
        {".gitignore": "node_modules\n"},
        "Add dist to .gitignore.",
        "grep -qx 'dist/*' .gitignore && grep -qx node_modules .gitignore",
    ),
    "question": Task(
        {"settings.json": '{"retries": 37, "debug": false}\n'},
        "How many retries does settings.json allow?",
        'grep -q 37 <<< "$ANSWER" && git diff --quiet',
    ),
    "typo": Task(
        {"README.md": "# Shop\n\nYou will recieve a mail after each order.\n"},
        "Fix the spelling mistake in README.md.",
        "grep -q 'You will receive a mail after each order' README.md",
    ),
}

# These were not run until the wording was settled.
UNSEEN = {
    "folder": Task(
        {"main.py": "print(1)\n"},
        "Make a folder called docs with an empty file index.md in it.",
        "test -f docs/index.md",
    ),
    "bound": Task(
        {"age.py": "def is_adult(age):\n    return age > 18\n"},
        "is_adult in age.py should be true for 18 too. Fix that.",
        "python3 -c 'from age import is_adult as a; assert a(18) and a(30) and not a(17)'",
    ),
    "flag": Task(
        {"app.yaml": "name: shop\ndebug: true\nworkers: 4\n"},
        "Turn debug off in app.yaml.",
        "grep -qx 'debug: false' app.yaml && grep -qx 'workers: 4' app.yaml",
    ),
    "copy": Task(
        {"prices.csv": "tea,3\ncake,5\n"},
        "Make a copy of prices.csv named prices.bak.",
        "cmp prices.csv prices.bak && git diff --quiet",
    ),
    "mode": Task(
        {"deploy.sh": "#!/bin/sh\necho deployed\n"},
        "Make deploy.sh executable.",
        "test -x deploy.sh && grep -q deployed deploy.sh",
    ),
    "line": Task(
        {"hosts.txt": "alpha\nbravo\ncharlie\n"},
        "Remove bravo from hosts.txt.",
        'test "$(xargs < hosts.txt)" = "alpha charlie"',
    ),
    "search": Task(
        {"a.py": "def load():\n    pass\n", "b.py": "def checkout():\n    pass\n"},
        "Which file defines the checkout function?",
        'grep -q b.py <<< "$ANSWER" && ! grep -q a.py <<< "$ANSWER" && git diff --quiet',
    ),
    "function": Task(
        {"util.py": "def half(x):\n    return x / 2\n"},
        "Add a function double(x) to util.py that returns twice x.",
        "python3 -c 'from util import *; assert double(4) == 8 and half(4) == 2'",
    ),
}
