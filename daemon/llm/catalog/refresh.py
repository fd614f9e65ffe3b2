#!/usr/bin/env python3
"""Rewrites models.json beside this file from the price list in LiteLLM's latest release.

The release is fetched with pip and only read, never installed. Review the diff before committing.
"""

import datetime
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).parent
LIST = "litellm/model_prices_and_context_window_backup.json"
# Our name for each provider whose name differs there.
RENAMED = {"gemini": "google"}
# Snapshots with a date, models that are of no use for coding, and ids that their vendor refuses.
LEFT_OUT = re.compile(
    r"^ft:|-20\d\d-?\d\d-?\d\d$|audio|search|robotics|live|realtime|voxtral|learnlm|safeguard"
    r"|-fim-|beta|-exp|multi-agent|healthcare|-law$|cloud$"
    r"|^deepseek-(r1|v3|coder)|instruct|Instruct|internlm"
)
# OpenAI charges double for a longer prompt, so sessions are compacted before they get there.
PRICE_STEP = 272_000
# Models that a vendor's SDK names ahead of the list. Each has the limits of another, and no price.
AHEAD = {
    "anthropic": {"claude-opus-5-6": "claude-opus-5-5", "claude-sonnet-5-6": "claude-sonnet-5-5"}
}
LEVELS = ("off", "minimal", "low", "medium", "high", "xhigh", "max")


def download() -> tuple[str, Json]:
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        subprocess.run(
            [*pip, "--no-deps", "--only-binary=:all:", "-d", folder, "litellm"], check=True
        )
        [wheel] = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            return wheel.name.split("-")[1], json.loads(archive.read(LIST))


def prices(entry: Json, suffix: str = "") -> Json:
    """Dollars for a million tokens. Where the cache has no price of its own, it has the input's."""

    def price(name: str) -> float:
        listed = entry.get(name + suffix) or entry.get("input_cost_per_token" + suffix)
        return round(float(listed or 0) * 1e6, 6)

    return {
        "input": price("input_cost_per_token"),
        "output": price("output_cost_per_token"),
        "cacheRead": price("cache_read_input_token_cost"),
        "cacheWrite": price("cache_creation_input_token_cost"),
    }


def cost(entry: Json) -> Json | None:
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return None
    found = (re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key) for key in entry)
    tiers = [{"inputTokensAbove": int(m[2]) * 1000, **prices(entry, m[1])} for m in found if m]
    return prices(entry) | ({"tiers": tiers} if tiers else {})


def levels(entry: Json) -> Json:
    """The provider's word for each level that the list speaks of. None removes a level."""
    listed = entry.get("reasoning_effort_levels")
    words: Json = {}
    for level in LEVELS:
        word = "none" if level == "off" else level
        has = word in listed if listed else entry.get(f"supports_{word}_reasoning_effort")
        if has is not None:
            words[level] = word if has else None
    return words | ({"off": None} if entry.get("thinking_always_on") else {})


def model(entry: Json) -> Json:
    is_dearer_past_step = f"input_cost_per_token_above_{PRICE_STEP // 1000}k_tokens" in entry
    fields = {
        "contextWindow": PRICE_STEP if is_dearer_past_step else entry["max_input_tokens"],
        # Room for a reply is taken from the window, so a limit as large as the window leaves none.
        "maxTokens": min(entry["max_output_tokens"], entry["max_input_tokens"] // 2, 128_000),
        "input": ["text", "image"] if entry.get("supports_vision") else ["text"],
        "reasoning": bool(entry.get("supports_reasoning")),
        "cost": cost(entry),
    }
    if fields["reasoning"] and levels(entry):
        fields["thinkingLevelMap"] = levels(entry)
    if entry.get("supports_sampling_params") is False:
        fields["compat"] = {"supportsTemperature": False}
    return fields


def main() -> None:
    version, entries = download()
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    vendors = json.loads((HERE / "vendors.json").read_text())
    # A cloud's models have their makers' figures.
    vendors = {name: vendor for name, vendor in vendors.items() if "cloud" not in vendor}
    providers: dict[str, Json] = {name: {} for name in vendors}
    for key, entry in entries.items():
        theirs = entry.get("litellm_provider", "")
        name = key.removeprefix(f"{theirs}/")
        is_wanted = (
            entry.get("mode") in ("chat", "responses")
            and entry.get("supports_function_calling")
            and entry.get("max_input_tokens")
            and entry.get("max_output_tokens")
            and entry.get("deprecation_date", "9999") > today
            and not LEFT_OUT.search(name)
        )
        if is_wanted and RENAMED.get(theirs, theirs) in providers:
            providers[RENAMED.get(theirs, theirs)][name] = model(entry)
    for name, models in AHEAD.items():
        for new, like in models.items():
            providers[name].setdefault(new, providers[name][like] | {"cost": None})
    for name, vendor in vendors.items():
        if "defaultModel" in vendor and vendor["defaultModel"] not in providers[name]:
            sys.exit(f"the list lacks {name}'s defaultModel; choose another in vendors.json")

    def block(name: str) -> str:
        rows = (f"  {json.dumps(i)}: {json.dumps(m)}" for i, m in sorted(providers[name].items()))
        return f" {json.dumps(name)}: {{\n" + ",\n".join(rows) + "\n }"

    head = json.dumps({"source": f"the price list of LiteLLM {version}", "date": today})
    body = ",\n".join(map(block, providers))
    (HERE / "models.json").write_text(f'{head[:-1]}, "providers": {{\n{body}\n}}}}\n')
    print(f"{sum(map(len, providers.values()))} models from LiteLLM {version}")


if __name__ == "__main__":
    main()
