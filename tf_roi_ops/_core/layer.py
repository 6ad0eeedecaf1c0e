"""The base class of the layers.

They ask their function for shapes and checks, and repeat neither.
"""

import inspect
from collections.abc import Sequence
from typing import Any, TypeAlias

import keras
import tensorflow as tf

from tf_roi_ops._core.arguments import to_python
from tf_roi_ops._core.frameworks import adapted_method, own_class_of
from tf_roi_ops._core.keras_glue import check_keras
from tf_roi_ops._core.tf_internals import NoAutoGraph

Shape: TypeAlias = Sequence[int | None]


def spec(shape: Shape | None, dtype: tf.DType = tf.float32) -> tf.TensorSpec | None:
    """Stands for a tensor, or for an optional one that was left out."""
    return None if shape is None else tf.TensorSpec(shape, dtype)


class OpLayer(NoAutoGraph, keras.layers.Layer):
    """A layer without weights that hands its options to a function.

    A subclass ends its constructor by asking for its output shape, so a bad option fails there.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Only ours are written in TensorFlow. A user's subclass is written for its back end.
        if cls.__module__.startswith("tf_roi_ops.") and "call" in vars(cls):
            cls.call = adapted_method(cls.call)

    def __init__(self, kwargs: dict[str, Any], /, **options: Any) -> None:
        """`kwargs` are for Keras. The `options` become attributes, and are stored in the config."""
        check_keras(type(self).__name__)
        # Keras would cast boxes to the compute type too, and float16 has no 2049.
        super().__init__(**{**kwargs, "autocast": False})
        self.built = True
        if options.get("data_format", "") is None:
            options["data_format"] = keras.config.image_data_format()
        self._option_names = tuple(options)
        for name, value in options.items():
            setattr(self, name, to_python(value))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and type(args[0]) in (list, tuple) and len(args[0]) > 1:
            # A subclass's `call` may want the list itself.
            later = list(inspect.signature(self.call).parameters.values())[1:]
            if any(
                p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD and p.name not in kwargs
                for p in later
            ):
                args = self._tensors_in(args[0])
        return super().__call__(*args, **kwargs)

    def _tensors_in(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """Unpacks the tensors of a call on one list, such as `layer([features, boxes])`."""
        return tuple(inputs)

    def _options(self) -> dict[str, Any]:
        return {name: to_python(getattr(self, name)) for name in self._option_names}

    def _settings(self) -> dict[str, Any]:
        return self._options() | {"compute_dtype": self.compute_dtype}

    def _features(self, features: Any) -> tf.Tensor:
        """Casts features to the compute type, as Keras's own layers do."""
        features = tf.convert_to_tensor(features)
        return tf.cast(features, self.compute_dtype) if features.dtype.is_floating else features

    def _trace(self, *args: Any, **kwargs: Any) -> Any:
        """The specs of the results of `call` on these specs."""
        is_tensorflow = keras.config.backend() == "tensorflow"
        call = self.call if is_tensorflow else own_class_of(self).call.__get__(self)
        traced = tf.function(call, autograph=False).get_concrete_function(*args, **kwargs)
        return tf.nest.map_structure(tf.type_spec_from_value, traced.structured_outputs)

    def _output_shape(self, *args: Any) -> Any:
        return tf.nest.map_structure(lambda result: tuple(result.shape), self._trace(*args))

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        if (
            keras.config.backend() != "tensorflow"
            and type(self).call is not own_class_of(self).call
        ):
            return keras.Operation.compute_output_spec(self, *args, **kwargs)

        def from_keras(x: Any) -> Any:
            if not isinstance(x, keras.KerasTensor):
                return x
            if getattr(x, "ragged", False):
                return tf.RaggedTensorSpec(x.shape, x.dtype, ragged_rank=1)
            return tf.TensorSpec(x.shape, x.dtype)

        def to_keras(x: Any) -> keras.KerasTensor:
            ragged = isinstance(x, tf.RaggedTensorSpec)
            return keras.KerasTensor(tuple(x.shape), x.dtype.name, ragged=ragged)

        args, kwargs = tf.nest.map_structure(from_keras, (args, kwargs))
        return tf.nest.map_structure(to_keras, self._trace(*args, **kwargs))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self._options()}
