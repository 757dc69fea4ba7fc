"""Parameters, and turning gradients off."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import errors
from ._library import NONE, Pointer, lib
from ._party import Party, current
from ._tensor import Operand, Tensor, as_tensor


class Parameter(Tensor):
    """A tensor that training can change. A value that is no tacit.Tensor is public."""

    __slots__ = ("_model",)
    _model: Pointer

    def __init__(self, data: Operand, requires_grad: bool = True, *, name: str = "unnamed") -> None:
        party = current()
        initial = as_tensor(party, data)
        super().__init__(party, party._make(lib.tacit_parameter, name.encode(), initial._handle))
        self.requires_grad_(requires_grad)

    @classmethod
    def _of_model(cls, party: Party, handle: Pointer, model: Pointer) -> Parameter:
        """The handle is the model's, and lasts as long as that."""
        parameter = cls.__new__(cls)
        Tensor.__init__(parameter, party, handle)
        parameter._model = model
        return parameter

    @property
    def requires_grad(self) -> bool:
        return super().requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        self._party._call(lib.tacit_set_trainable, self._handle, wanted)

    def requires_grad_(self, requires_grad: bool = True) -> Parameter:
        self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Tensor:
        """Zeros, where PyTorch has None."""
        return self._apply(lib.tacit_grad)._as_part_of(self, "grad")

    @grad.setter
    def grad(self, gradient: Operand) -> None:
        handle = NONE if gradient is None else self._operand(gradient)
        # As in PyTorch, what was done to the old gradient no longer matters.
        self._changed_parts = tuple(x for x in self._changed_parts if x._place != "grad")
        self._party._call(lib.tacit_set_grad, self._handle, handle)

    def copy_(self, value: Operand) -> Parameter:
        """Tensors that were recorded before keep the old value."""
        new = as_tensor(self._party, value)
        self._party._call(lib.tacit_assign, self._handle, new.expand(self.shape)._handle)
        return self

    def _become(self, value: Tensor) -> Tensor:
        if self.requires_grad and value.requires_grad:
            raise errors.InvalidError("change a trainable parameter under tacit.no_grad()")
        return self.copy_(value)


class Buffer(Parameter):
    """A module's state that is not trained, such as a running mean."""

    __slots__ = ()

    def __init__(self, data: Operand, *, name: str = "unnamed") -> None:
        super().__init__(data, requires_grad=False, name=name)


@contextlib.contextmanager
def no_grad() -> Iterator[None]:
    """What is recorded within keeps nothing for a backward pass."""
    party = current()
    was_on = party._call(lib.tacit_set_tracking, party._pointer, False)
    try:
        yield
    finally:
        # A party that has failed for good must not hide its first exception behind a second.
        with contextlib.suppress(errors.Error):
            party._call(lib.tacit_set_tracking, party._pointer, was_on)


def commit() -> None:
    """Computes the gradients and assignments so far, which frees a micro-batch's memory."""
    party = current()
    party._call(lib.tacit_commit, party._pointer)
