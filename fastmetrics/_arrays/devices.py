"""Tensors on a GPU, which are copied to the host a piece at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from fastmetrics_kernels.jit import Array

from .._inputs.containers import is_instance, sliceable


@dataclass(frozen=True)
class DeviceArray:
    """A tensor that is arranged as an array is, without a copy. Only `piece` copies."""

    name: str
    tensor: Any
    to_host: Callable[[str, Any], Array]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.tensor.shape)

    @property
    def ndim(self) -> int:
        return len(self.tensor.shape)

    @property
    def itemsize(self) -> int:
        return int(self.tensor.element_size())

    @property
    def strides(self) -> tuple[int, ...]:
        return tuple(self.tensor.stride())

    def reshape(self, shape: tuple[int, ...]) -> "DeviceArray":
        return replace(self, tensor=self.tensor.reshape(shape))

    def transpose(self, axes: tuple[int, ...]) -> "DeviceArray":
        return replace(self, tensor=self.tensor.permute(axes))

    def piece(self, index: object) -> Array:
        """A copy of some of the samples on the host."""
        return self.to_host(self.name, self.tensor[index])


def is_on_device(data: Any) -> bool:
    """Whether this is a tensor that lies on a GPU, or on another accelerator."""
    return is_instance(data, "torch", "Tensor") and not (data.is_cpu or data.is_sparse)


def without_copy(name: str, data: Any, convert: Callable[[str, Any], Any] = sliceable) -> Any:
    """What `convert` makes of an input. A tensor on a GPU is converted later, in pieces."""
    if isinstance(data, DeviceArray):
        return data
    return DeviceArray(name, data.detach(), convert) if is_on_device(data) else convert(name, data)
