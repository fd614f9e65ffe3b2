"""Runs the first argument as a prompt in this folder, and refuses whatever needs permission."""

import sys

from agentd import Client

with Client.connect() as client:
    session = client.create_session(".", on_dialog=lambda dialog: {"cancelled": True})
    session.prompt(sys.argv[1])
    for event in session.events():
        if event["type"] == "text_delta":
            print(event["text"], end="", flush=True)
        elif event["type"] == "run_end":
            sys.exit(event.get("error"))
