"""Lightning's Trainer: short epochs, so that its validation and its checkpoint come before the last step."""

from __future__ import annotations

from typing import Any

from .. import patches, settings
from ..patches import Function


def _fit(original: Function, trainer: Any, *args: Any, **options: Any) -> Any:
    trainer.limit_train_batches = (settings.STEPS - 1) * trainer.accumulate_grad_batches
    trainer.val_check_interval, trainer.check_val_every_n_epoch = 1.0, 1
    return original(trainer, *args, **options)


def adapt(module: Any) -> None:
    patches.around(module.Trainer, "fit", _fit)
