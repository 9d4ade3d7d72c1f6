"""The plan, as core/configs/plan_script.cpp writes it into this script's one argument."""

from __future__ import annotations

import json
import sys
from typing import Any

from headroom_dry_run import link

STRATEGIES = ("single", "ddp", "deepspeed", "fsdp1", "fsdp2", "device_map")

# Any other setting must have its default, so that a new one is refused until this script follows it.
_FOLLOWED = {
    "training": """micro_batch sequence_length target_length resolution gradient_accumulation weights load_dtype
        autocast optimizer optimizer_impl momentum optimizer_in_backward attention checkpointing checkpoint_every
        activation_offload loss loss_chunks keep_logits lora quantization frozen_layers frozen_modules dpo evaluate
        save""",
    "strategy": """kind bucket_cap_mb gradient_as_bucket_view find_unused_parameters config zero_init param_dtype
        reduce_dtype no_sync shard_size init cpu_offload sharding_strategy backward_prefetch forward_prefetch
        limit_all_gathers use_orig_params activation_checkpointing reshard_after_forward pin_memory device_map
        max_memory""",
    "allocator": "expandable_segments max_split_size_mb",
}

given: dict[str, Any] = json.loads(sys.argv[1])


def training(key: str) -> Any:
    """None if the setting does not apply to this plan."""
    return given["settings"].get(f"training.{key}")


def strategy(key: str) -> Any:
    return given["settings"].get(f"strategy.{key}")


def allocator_settings() -> str:
    options = {key: given["settings"].get(f"allocator.{key}") for key in _FOLLOWED["allocator"].split()}
    return ",".join(f"{key}:{value}" for key, value in options.items() if value)


def refuse_what_is_not_followed() -> None:
    remedy = "Give the command that you train with after --, and that is run instead"
    if strategy("kind") not in STRATEGIES:
        link.refuse(f"Headroom writes a script only for {', '.join(STRATEGIES)}, not {strategy('kind')}. {remedy}")
    for key in given["not_default"]:
        section, name = key.split(".")[:2]
        if name not in _FOLLOWED[section].split():
            link.refuse(f"Headroom's script cannot follow {key} = {json.dumps(given['settings'][key])}. {remedy}")
