"""Makes up a data set that is not at hand. Its columns follow what the script and its settings mention."""

from __future__ import annotations

import os
import re
import sys
from typing import Any

from .. import call_sites, patches, remarks, sample_length, settings
from ..patches import Function

USUAL_LENGTH = 1024  # TRL's default limit
MOST_WORDS = 2 << 20
ROOM_FOR_TEMPLATE = 128
IMAGE_SIDE = 1024
_FILE_FORMATS = ("json", "csv", "text", "parquet", "arrow", "imagefolder")
_COLUMN_KEY = r"(?:text_field|_column(?:_name)?|field_messages)"
_COLUMN_IN_SETTINGS = re.compile(rf"""{_COLUMN_KEY}["']?[ :=]+["']?([A-Za-z]\w*)""")
_COLUMN_IN_SOURCE = re.compile(
    r"""\b(?:examples?|samples?|rows?|batch|items?|records?|data_?points?|ex|x)\[["'](\w+)["']\]"""
    rf"""|{_COLUMN_KEY}\b[^()]{{0,60}}?= ?["'](\w+)["']"""
)
_NOT_COLUMNS = {"input_ids", "attention_mask", "labels", "pixel_values"}

made_up: list[str] = []


def _words(count: int) -> str:
    return " ".join(["the"] * max(count, 1))  # one token each, in any tokenizer


def _chat(length: int, role: str = "role", content: str = "content") -> list[dict[str, str]]:
    speakers = ("user", "assistant") if role == "role" else ("human", "gpt")
    return [{role: speakers[0], content: "Say it."}, {role: speakers[1], content: _words(length)}]


def _value(column: str, length: int) -> Any:
    if column in ("image", "img"):
        from PIL import Image

        return Image.new("RGB", (IMAGE_SIDE, IMAGE_SIDE))
    if column == "conversations":
        return _chat(length, "from", "value")
    if column in ("messages", "conversation"):
        return _chat(length)
    if column in ("label", "id", "idx", "score"):
        return 0
    is_short = column in ("instruction", "input", "prompt", "question", "system", "title")
    return "Say it." if is_short else _words(length)


def _columns() -> list[str]:
    command = sample_length.settings_text()
    text = command + "\n" + call_sites.user_source()
    if re.search(r"\b(dpo|orpo|cpo|reward)(\b|_|Trainer)", text, re.IGNORECASE):
        return ["prompt", "chosen", "rejected"]
    if re.search(r"\b(grpo|rloo)(\b|_|Trainer)", text, re.IGNORECASE):
        return ["prompt"]
    named = _COLUMN_IN_SETTINGS.findall(command) + [read or given for read, given in _COLUMN_IN_SOURCE.findall(text)]
    if "alpaca" in command.lower():
        named += ["instruction", "input", "output"]
    if re.search(r"type:\s*chat_template", command):
        named.append("messages")
    if "diffusers" in sys.modules and "diffusers" in text:
        named = ["image", "text", *named]
    return list(dict.fromkeys(["text", *(column for column in named if column not in _NOT_COLUMNS)]))


def _doubt_the_length() -> None:
    """Unless the script turned out to cut, pad or pack its samples to a length of its own."""
    shapes = list(remarks.batch_shapes or remarks.input_shapes)
    follows_samples = [len(shape) == 2 and abs(shape[1] - USUAL_LENGTH) <= USUAL_LENGTH // 4 for shape in shapes]
    if sample_length.configured() is None and (not shapes or any(follows_samples)):
        message = "No limit on a sample's length was found, so real samples may be longer than the made-up ones."
        remarks.doubt("unknown_length", "data", f"samples of {USUAL_LENGTH:,} tokens were made up", message)


def _make_up(datasets: Any, name: str, split: Any, is_streamed: bool) -> Any:
    limit = sample_length.written()
    length = limit or USUAL_LENGTH
    sample_length.note(limit)
    columns = _columns()
    # axolotl drops a sample that is too long, where others cut it. The batches are lengthened later.
    words = max(length - ROOM_FOR_TEMPLATE, length // 2) if "axolotl" in sys.modules else length
    # Some are shorter, since a padded batch needs an attention mask that a full one does not.
    samples = [{column: _value(column, words - step * words // 16) for column in columns} for step in range(4)]
    rows = max(64, min(256 * settings.NODES * settings.GPUS_PER_NODE, MOST_WORDS // length))

    def part(split_name: Any) -> Any:
        count = rows if str(split_name).startswith("train") else 64
        table = datasets.Dataset.from_list(samples).select([index % 4 for index in range(count)]).flatten_indices()
        return table.to_iterable_dataset() if is_streamed else table

    made_up.append(name)
    remarks.note(
        "made_up_data",
        f"The data set {name} is not at hand, so made-up samples of up to {length:,} tokens stood in for it, "
        f"with the columns {', '.join(columns)}.",
    )
    if limit is None:
        remarks.at_the_end.append(_doubt_the_length)
    if split is None:
        names = {
            "train",
            "validation",
            "test",
            *re.findall(r"\b(?:train|test)_\w{3,5}\b", sample_length.settings_text()),
        }
        whole = datasets.IterableDatasetDict if is_streamed else datasets.DatasetDict
        return whole({each: part(each) for each in sorted(names, key=lambda each: each != "train")})
    return [part(each) for each in split] if isinstance(split, list) else part(split)


def _load_dataset(original: Function, path: str, *args: Any, **options: Any) -> Any:
    try:
        return original(path, *args, **options)
    except (ConnectionError, FileNotFoundError):
        if path in _FILE_FORMATS or os.path.exists(path) or path.startswith((".", "/", "~")):
            raise  # a local file that is missing would stop the real run too
    return _make_up(sys.modules["datasets"], path, options.get("split"), bool(options.get("streaming")))


def _select(original: Function, data: Any, indices: Any, *args: Any, **options: Any) -> Any:
    """Made-up data is small, so what a script picks from it may lie past its end."""
    if made_up and isinstance(indices, range) and indices and len(data) <= indices[-1]:
        indices = [index % len(data) for index in indices[: len(data)]]
    return original(data, indices, *args, **options)


def _split(original: Function, data: Any, test_size: Any = None, train_size: Any = None, **options: Any) -> Any:
    if made_up and sum(size for size in (test_size, train_size) if isinstance(size, int)) > len(data) // 2:
        test_size, train_size = 0.25, None
    return original(data, test_size, train_size, **options)


def adapt(load: Any) -> None:
    patches.around(load.Dataset, "select", _select)
    patches.around(load.Dataset, "train_test_split", _split)
    patches.around(load, "load_dataset", _load_dataset)
