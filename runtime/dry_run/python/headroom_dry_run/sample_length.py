"""The longest sample that the run is configured for. Any process of the run may learn it, so it is kept in a file."""

from __future__ import annotations

import functools
import os
import re
import sys
from typing import Any

from . import call_sites, patches, settings
from .patches import Function

NAMES = (
    "max_length",
    "max_seq_length",
    "max_seq_len",
    "seq_len",
    "cutoff_len",
    "sequence_len",
    "model_max_length",
    "block_size",
)
_SETTING = re.compile(rf"\b(?:{'|'.join(NAMES).replace('_', '[_-]')})\b[\"']?(?:\s*:\s*int)?[\s:=]+(\d+)\b")
_FILE = os.path.join(settings.MAIL, "longest-sample")
_UNLIMITED = 1 << 24  # tokenizers write a huge number for no limit

_noted: set[int] = set()


def note(length: object) -> None:
    if isinstance(length, int) and 0 < length < _UNLIMITED and length not in _noted:
        _noted.add(length)
        with open(_FILE, "a", encoding="utf-8") as file:
            print(length, file=file)


def configured() -> int | None:
    """From a trainer's arguments or a tokenizer that was told to truncate, or else from the command and its configs."""
    if not os.path.exists(_FILE):
        match = _SETTING.search(settings_text())
        return int(match[1]) if match and 0 < int(match[1]) < _UNLIMITED else None
    with open(_FILE, encoding="utf-8") as file:
        return max(map(int, file.read().split()), default=None)


@functools.cache
def settings_text() -> str:
    """The command's arguments, and the config files among them."""
    texts = [" ".join(sys.argv)]
    for word in sys.argv[1:]:
        path = word.split("=")[-1]
        if (
            path.endswith((".yaml", ".yml", ".json", ".toml"))
            and os.path.isfile(path)
            and os.path.getsize(path) < 1 << 20
        ):
            with open(path, encoding="utf-8", errors="replace") as file:
                texts += [line.split("#")[0] for line in file]
    return "\n".join(texts)


def written() -> int | None:
    """For when data is needed before any trainer exists: the first such number in the settings or else the script."""
    match = _SETTING.search(settings_text()) or _SETTING.search(call_sites.user_source())
    return int(match[1]) if match else None


def adapt_tokenizer(base: Any) -> None:
    def call(original: Function, tokenizer: Any, *args: Any, **options: Any) -> Any:
        if options.get("truncation") not in (None, False, "do_not_truncate"):
            note(options.get("max_length") or tokenizer.model_max_length)
        return original(tokenizer, *args, **options)

    patches.around(base.PreTrainedTokenizerBase, "__call__", call)
