"""The state of a training loop as arrays and JSON, so that none of it is pickled."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from plantloop.control.training.files import Arrays


def capture(holder: Any) -> Any:
    """Return the state of something that `Session.steps` keeps."""
    if hasattr(holder, "state_dict"):
        return holder.state_dict()
    if isinstance(holder, np.random.Generator):
        return holder.bit_generator.state
    return holder.get_state() if hasattr(holder, "get_state") else holder


def restore(holder: Any, state: Any) -> None:
    """Put what `capture` gave back, in place."""
    if hasattr(holder, "load_state_dict"):
        holder.load_state_dict(state)
    elif isinstance(holder, np.random.Generator):
        holder.bit_generator.state = state
    elif hasattr(holder, "set_state"):
        holder.set_state(state)
    elif isinstance(holder, dict):
        holder.clear()
        holder.update(state)
    elif isinstance(holder, list):
        holder[:] = state
    else:
        (holder.data if _is_tensor(holder) else holder)[...] = state


def pack(value: Any, arrays: Arrays) -> Any:
    """Return nested values as JSON can hold them, with copies of their arrays put in `arrays`."""
    if _is_tensor(value) and value.ndim == 2 and value.stride(0) < value.stride(1):
        return {"transposed": pack(value.T, arrays)}  # the layout sways how products round
    if _is_tensor(value) or isinstance(value, np.ndarray | np.generic):
        name, tensor = str(len(arrays)), _is_tensor(value)
        arrays[name] = np.array(value.detach().numpy() if tensor else value)
        return {"tensor" if tensor else "scalar" if np.isscalar(value) else "array": name}
    if isinstance(value, Mapping):
        return {"mapping": [[key, pack(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [pack(v, arrays) for v in value]}
    return value


def unpack(packed: Any, arrays: Arrays) -> Any:
    """Undo `pack`."""
    match packed:
        case {"tensor": name}:
            return sys.modules["torch"].tensor(arrays[name])
        case {"transposed": inner}:
            return unpack(inner, arrays).T
        case {"array": name}:
            return arrays[name].copy()
        case {"scalar": name}:
            return arrays[name][()]
        case {"mapping": pairs}:
            return {key: unpack(item, arrays) for key, item in pairs}
        case {"list": items}:
            return [unpack(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(unpack(item, arrays) for item in items)
    return packed


def _is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)
