"""Messages to Headroom, which is outside the sandbox.

A message is a JSON object, sent in lines of "SENDER + PART" and a last one of "SENDER . PART". Each line is short enough
for the pipe to keep it whole when several processes write. An answer arrives as a file in the mail folder.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from typing import Any, NoReturn

from . import settings

LONGEST_PART = 4000


def send(kind: str, **fields: Any) -> None:
    text = json.dumps({"kind": kind, **fields}, separators=(",", ":"))
    sender = f"{os.getpid()}-{threading.get_ident()}"
    with open(os.path.join(settings.MAIL, "out"), "wb", buffering=0) as pipe:
        for start in range(0, len(text), LONGEST_PART):
            end = start + LONGEST_PART
            pipe.write(f"{sender} {'+' if end < len(text) else '.'} {text[start:end]}\n".encode())


def ask(kind: str, **fields: Any) -> bytes:
    name = os.urandom(8).hex()
    send(kind, answer=name, **fields)
    path = os.path.join(settings.MAIL, name)
    while not os.path.exists(path):
        time.sleep(0.002)
    with open(path, "rb") as file:
        answer = file.read()
    os.remove(path)
    return answer[:-1]


def hint(text: str) -> None:
    """Shown only if the command dies."""
    send("hint", text=text)


def wait_to_be_ended() -> NoReturn:
    """Frees this process's memory without exiting, so that the rest of a shell script does not run."""
    for stream in (sys.stdout, sys.stderr):
        if stream is not None and not stream.closed:
            stream.flush()
    os.execv("/bin/sh", ["sh", "-c", "exec sleep infinity"])


def refuse(reason: str) -> NoReturn:
    send("refusal", text=reason)
    wait_to_be_ended()
