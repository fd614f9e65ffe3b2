#!/usr/bin/env python3
"""Writes the protocol's types and the overloads of `call` and `on` from schemas/openrpc.json.

It needs only the standard library, and lays its output out as `ruff format` would.
"""

import argparse
import json
import keyword
import re
import sys
import textwrap
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

HERE = Path(__file__).resolve().parent
WIDTH = 100
NOTICE = "Written by generate.py from schemas/openrpc.json. Do not edit."
SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# Keyword arguments: a method's params, less those that the library fills in or takes by position.
OPTIONS = {
    "CreateOptions": ("CreateParams", {"cwd"}),
    "OpenOptions": ("OpenParams", {"session"}),
    "PromptOptions": ("PromptParams", {"sessionId", "text"}),
    "AbortOptions": ("AbortParams", {"sessionId"}),
    "AskOptions": ("OpenDialogParams", {"sessionId", "dialogId"}),
    "SendOptions": ("SendParams", {"text"}),
}


class Types:
    """Declares each type after those that it uses, so that only a cycle needs quotes."""

    def __init__(self, schemas: dict[str, Schema]) -> None:
        self.schemas = schemas
        self.declared: dict[str, str] = {}
        self.started: set[str] = set()

    def named(self, name: str) -> str:
        if name not in self.started:
            self.declare(name, self.schemas[name])
        return name

    def declare(self, name: str, schema: Schema) -> str:
        if name in self.started:
            sys.exit(f"two types would be named {name}; rename one")
        self.started.add(name)
        shapes = self.shapes(schema)
        if len(shapes) == 1:
            self.declared[name] = self.record(name, shapes[0], schema.get("description"))
            return name
        if shapes:
            members = [self.variant(name, shape) for shape in shapes]
        else:
            members = self.members(schema, name)
        lines = [alias(name, members), *docstring(schema.get("description"), "")]
        self.declared[name] = "\n".join(lines)
        return name

    def shapes(self, schema: Schema) -> list[Schema]:
        """The flat objects that `schema` allows, or none if it is not a record or a union of them.

        A union's catch-all member is left out, because with it no type checker narrows the union.
        """
        if "$ref" in schema:
            return self.shapes(self.schemas[target(schema)])
        choices = schema.get("oneOf") or schema.get("anyOf") or []
        parts = [self.shapes(part) for part in schema.get("allOf", [])]
        if choices:
            parts.append([s for c in choices if not is_map(c) for s in self.shapes(c)])
        kinds = {choice.get("type", "object") == "object" for choice in choices}
        if False in kinds or (schema.get("type") != "object" and not any(parts)) or is_map(schema):
            return []
        shapes = [schema]
        for part in parts:
            shapes = [merge(shape, other) for shape in shapes for other in part]
        return shapes

    def variant(self, union: str, shape: Schema) -> str:
        fields = shape.get("properties", {})
        tags = [f["const"] for f in fields.values() if isinstance(f, dict) and "const" in f]
        flat = {"type": "object", **{key: shape.get(key) for key in ("description", "required")}}
        return self.declare(union + "".join(map(pascal, tags)), {**flat, "properties": fields})

    def record(self, name: str, shape: Schema, description: str | None) -> str:
        fields, properties = {}, shape.get("properties", {})
        for key, schema in properties.items():
            hint = " | ".join(self.members(schema, name + pascal(key)))
            if set(re.findall(r"\w+", hint)) & (self.started - self.declared.keys()):
                hint = repr(hint) if '"' in hint else f'"{hint}"'
            fields[key] = hint if key in (shape.get("required") or []) else f"NotRequired[{hint}]"
        if any(keyword.iskeyword(key) or not key.isidentifier() for key in fields):
            items = "".join(f'        "{key}": {hint},\n' for key, hint in fields.items())
            return f'{name} = TypedDict(\n    "{name}",\n    {{\n{items}    }},\n)'
        lines = docstring(description, "    ")
        lines += [""] if lines and fields else []
        for key, hint in fields.items():
            about = properties[key].get("description") if properties[key] is not True else None
            lines += [f"    {key}: {hint}", *docstring(about, "    ")]
        return "\n".join([f"class {name}(TypedDict):", *(lines or ["    pass"])])

    def members(self, schema: Schema | bool, name: str) -> list[str]:
        """The members of the union that `schema` is. `name` is for a record that has none."""
        if isinstance(schema, bool):
            return ["Any"]
        if "$ref" in schema:
            return [self.named(target(schema))]
        if values := constants(schema):
            return [f"Literal[{', '.join(map(literal, values))}]"]
        if "properties" in schema:
            return [self.declare(name, schema)]
        if parts := schema.get("oneOf") or schema.get("anyOf") or schema.get("allOf"):
            return list(dict.fromkeys(m for part in parts for m in self.members(part, name)))
        kinds = schema.get("type", [])
        kinds = [kinds] if isinstance(kinds, str) else kinds
        return [self.plain(kind, schema, name) for kind in kinds] or ["Any"]

    def plain(self, kind: str, schema: Schema, name: str) -> str:
        if kind in SCALARS:
            return SCALARS[kind]
        inner = schema.get("items" if kind == "array" else "additionalProperties", True)
        item = "Any" if isinstance(inner, list) else " | ".join(self.members(inner, name + "Item"))
        return f"list[{item}]" if kind == "array" else f"dict[str, {item}]"


def target(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def is_map(schema: Schema) -> bool:
    shaped = schema.keys() & {"properties", "oneOf", "anyOf", "allOf"}
    return bool(schema.get("additionalProperties")) and not shaped


def merge(first: Schema, second: Schema) -> Schema:
    return {
        "description": second.get("description") or first.get("description"),
        "properties": first.get("properties", {}) | second.get("properties", {}),
        "required": [*(first.get("required") or []), *(second.get("required") or [])],
    }


def constants(schema: Schema) -> list[object]:
    if "const" in schema:
        return [schema["const"]]
    choices = [constants(choice) for choice in schema.get("oneOf", [])]
    return sum(choices, []) if choices and all(choices) else list(schema.get("enum", []))


def literal(value: object) -> str:
    return json.dumps(value) if isinstance(value, str) else repr(value)


def pascal(word: str) -> str:
    return "".join(part[0].upper() + part[1:] for part in re.findall("[A-Za-z0-9]+", word))


def docstring(text: str | None, indent: str) -> list[str]:
    if not text:
        return []
    text = " ".join(text.replace("\\", "\\\\").split())
    text = re.sub('^"|"$|(?<=")"', r'\\"', text)
    lines = textwrap.wrap(text, WIDTH - len(indent) - 6)
    lines[0] = '"""' + lines[0]
    lines = [lines[0] + '"""'] if len(lines) == 1 else [*lines, '"""']
    return [indent + line for line in lines]


def bracketed(head: str, items: list[str], tail: str, indent: str = "") -> str:
    line = f"{indent}{head}{', '.join(items)}{tail}"
    exploded = [head, *(f"    {item}," for item in items), tail]
    return line if len(line) <= WIDTH else "\n".join(indent + part for part in exploded)


def alias(name: str, members: list[str]) -> str:
    head, union = f"{name}: TypeAlias = ", " | ".join(members)
    if len(head + union) <= WIDTH:
        return head + union
    if len(members) == 1 and union.startswith("Literal["):
        return bracketed(head + "Literal[", union[len("Literal[") : -1].split(", "), "]")
    body = union if len(union) + 4 <= WIDTH else "\n    | ".join(members)
    return f"{head}(\n    {body}\n)"


def types_module(document: Schema) -> str:
    schemas = document["components"]["schemas"]
    types = Types(schemas)
    for name in schemas:
        types.named(name)
    for name, (source, taken) in OPTIONS.items():
        kept = {k: v for k, v in schemas[source]["properties"].items() if k not in taken}
        about = f"The keyword arguments that stand for `{source}`."
        types.declare(name, {**schemas[source], "properties": kept, "description": about})
    header = (
        f'"""The types of the protocol.\n\n{NOTICE}\n"""\n\n'
        "from typing import Any, Literal, NotRequired, TypeAlias, TypedDict\n\n"
        f"PROTOCOL_VERSION = {int(document['info']['version'])}"
    )
    return "\n\n\n".join([header, *types.declared.values()]) + "\n"


def calls_class(document: Schema, name: str, prefix: str) -> str:
    lines = [f"class {name}(ABC):"]
    for method in document["methods"]:
        if method["x-servedBy"] != "daemon" or "result" not in method:
            continue
        result = method["result"]["schema"]
        result = f"types.{target(result)}" if "$ref" in result else "Any"
        params = f"params: types.{target(method['x-params'])}"
        params += "" if any(param["required"] for param in method["params"]) else " = ..."
        arguments = ["self", f'method: Literal["{method["name"]}"]', params]
        signature = bracketed(f"{prefix}def call(", arguments, f") -> {result}: ...", "    ")
        lines += ["    @overload", signature]
    # Distinct literals cannot overlap, so nothing is lost where mypy stops comparing them.
    lines[1] += "  # type: ignore[performance-limit]"
    wait = "await " if prefix else ""
    return "\n".join(lines) + (
        f"\n    {prefix}def call(self, method: str, params: Any = None) -> Any:\n"
        '        """Calls a method of the daemon and returns its result, or raises `Error`."""\n'
        f"        return {wait}self.call_raw(method, params)\n\n"
        "    @abstractmethod\n"
        f"    {prefix}def call_raw(self, method: str, params: Any = None) -> Any: ..."
    )


def calls_module(document: Schema) -> str:
    header = (
        f'"""The params and the result of each method, as overloads of `call`.\n\n{NOTICE}\n"""\n\n'
        "from abc import ABC, abstractmethod\n"
        "from typing import Any, Literal, overload\n\n"
        "from . import types"
    )
    classes = [calls_class(document, "AsyncCalls", "async "), calls_class(document, "Calls", "")]
    return "\n\n\n".join([header, *classes]) + "\n"


def hooks_module(document: Schema) -> str:
    lines = [
        f'"""What each hook is told and may answer, as overloads of `on`.\n\n{NOTICE}\n"""\n',
        "from abc import ABC, abstractmethod",
        "from typing import Any, Literal, overload\n",
        "from . import types",
        "from ._callbacks import Decorator\n\n",
        "class Hooks(ABC):",
    ]
    for method in document["methods"]:
        resource, _, name = method["name"].partition("/")
        if resource == "hook" and "result" in method:
            told, answer = target(method["x-params"]), target(method["result"]["schema"])
            tail = f") -> Decorator[types.{told}, types.{answer} | None]: ..."
            arguments = ["self", f'hook: Literal["{name}"]']
            lines += ["    @overload", bracketed("def on(", arguments, tail, "    ")]
    return "\n".join(lines) + (
        "\n    def on(self, hook: str) -> Decorator[Any, Any]:\n"
        '        """Subscribes a function to a hook. An answer of `None` changes nothing."""\n'
        "        return self._subscriber(hook)\n\n"
        "    @abstractmethod\n"
        "    def _subscriber(self, hook: str) -> Decorator[Any, Any]: ...\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    check = parser.parse_args().check
    document = json.loads((HERE.parent.parent / "schemas/openrpc.json").read_bytes())
    modules = {"types.py": types_module, "_calls.py": calls_module, "_hooks.py": hooks_module}
    for name, module in modules.items():
        path, text = HERE / "src/agentd" / name, module(document)
        if not check:
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is stale; run {HERE / 'generate.py'}")


if __name__ == "__main__":
    main()
