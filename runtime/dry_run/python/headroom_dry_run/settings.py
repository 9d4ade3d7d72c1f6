"""What Headroom asks of this dry run. core/recording/dry_run/rank_player.cpp sets the variables."""

import os

KIT = os.environ.get("HEADROOM_DRY_RUN_KIT", "")
MAIL = os.environ.get("HEADROOM_DRY_RUN_MAIL", "")
RANK = int(os.environ.get("HEADROOM_DRY_RUN_RANK", "0"))
NODES = int(os.environ.get("HEADROOM_DRY_RUN_NODES", "1"))
GPUS_PER_NODE = len(os.environ.get("HEADROOM_NULL_GPUS", "").splitlines())
STEPS = int(os.environ.get("HEADROOM_DRY_RUN_STEPS", "3"))
DOWNLOADS = "HEADROOM_DRY_RUN_DOWNLOADS" in os.environ
KEEPS_BATCHES = "HEADROOM_DRY_RUN_KEEPS_BATCHES" in os.environ
