"""Work in double precision within a JAX program that may have none."""

from collections.abc import Callable
from typing import Any

import jax
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir

# A transformation traces each operation again, by then without 64 bits. So it is shown one that it cannot look into.
_sealed = Primitive("krylith")


def in_double() -> Any:
    """A context in which arrays may have 64 bits, whatever the program has chosen for its own."""
    return jax.enable_x64(True)


def sealed_in_double(function: Callable[..., Any], b: Any, *others: Any) -> Any:
    """function(b, *others), which is an array like b. It can be compiled and mapped, but not differentiated."""
    leaves, tree = jax.tree.flatten(others)
    return _sealed.bind(b, *leaves, function=lambda b, *leaves: function(b, *jax.tree.unflatten(tree, leaves)))


def _run(*arrays: Any, function: Callable[..., Any]) -> Any:
    with in_double():
        return function(*arrays)


def _lower(context: Any, *arrays: Any, function: Callable[..., Any]) -> Any:
    with in_double():
        return mlir.lower_fun(function, multiple_results=False)(context, *arrays)


def _map(arrays: tuple[Any, ...], axes: tuple[int | None, ...], *, function: Callable[..., Any]) -> tuple[Any, int]:
    size = next(array.shape[axis] for array, axis in zip(arrays, axes, strict=True) if axis is not None)
    b = jax.lax.broadcast(arrays[0], (size,)) if axes[0] is None else jax.numpy.moveaxis(arrays[0], axes[0], 0)
    return _sealed.bind(b, *arrays[1:], function=jax.vmap(function, (0, *axes[1:]))), 0


_sealed.def_impl(_run)
_sealed.def_abstract_eval(lambda b, *others, function: b)
mlir.register_lowering(_sealed, _lower)
batching.primitive_batchers[_sealed] = _map
