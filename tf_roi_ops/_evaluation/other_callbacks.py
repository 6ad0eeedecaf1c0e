"""Makes sure that the other callbacks of `fit` see the figures, wherever the user listed them."""

from collections.abc import Collection
from typing import Any

import keras

_LOGGERS = (keras.callbacks.CSVLogger, keras.callbacks.TensorBoard)


def move_readers_behind(source: Any, callbacks: list[Any], keys: Collection[str]) -> None:
    """Moves those that write the logs, or monitor one of the keys.

    The others stay, as one such as `SwapEMAWeights` must go first.
    """
    end = callbacks.index(source) + 1
    callbacks[:end] = sorted(
        callbacks[:end], key=lambda x: isinstance(x, _LOGGERS) or getattr(x, "monitor", "") in keys
    )


def reserve_columns(callbacks: list[Any], logs: dict[str, Any], ours: Collection[str]) -> None:
    """Gives a `CSVLogger` columns for `val_loss` and so on, if the first epoch has no validation.

    It does that itself, but not once the logs have any key that starts with `val_`.
    """
    of_training = [key for key in logs if key not in ours]
    if not any(key.startswith("val_") for key in of_training):
        for logger in callbacks:
            if isinstance(logger, keras.callbacks.CSVLogger) and logger.keys is None:
                logger.keys = sorted({*logs, *(f"val_{key}" for key in of_training)})
