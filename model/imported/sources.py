"""Objects from a user's Python file, and their weights. Nothing is unpickled."""

import json
import pickle
import runpy
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import nir
import safetensors.torch
import snntorch
import torch
from torch import nn
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from pyrospike.common.errors import InputError

_CHECKPOINT_KEYS = ("state_dict", "model_state_dict", "model", "net", "net_state_dict")


@contextmanager
def user_code(what: str, cure: str) -> Iterator[None]:
    """Whatever it raises becomes one message."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"{what} ({type(error).__name__}: {cause}). {cure}") from None


def named_object(source: str) -> Any:
    """What `file.py:name` names. The file runs, but not as `__main__`."""
    file, _, name = source.rpartition(":")
    if not file.endswith(".py"):
        raise InputError("not a NIR file or `file.py:Name`. Give one of those.")
    if not (path := Path(file)).is_file():
        raise InputError(f"there is no file {path}. Check the path.")
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        with user_code(f"{path} fails", "Put its training under `if __name__ == '__main__':`."):
            defined = runpy.run_path(file, run_name=path.stem)
    finally:
        sys.path.remove(folder)
    if name not in defined:
        raise InputError(f"{path} defines no {name!r}. Check the name.")
    return defined[name]


def load_module(source: str, weights: str | None, arguments: str | None) -> Any:
    """`source` names a class, a function that makes the network, or the network."""
    module = named_object(source)
    if not isinstance(module, nn.Module | nir.NIRGraph):
        if isinstance(module, type) and weights is None:
            raise InputError("a new module is untrained. Give its state dict with --weights.")
        with user_code("it cannot be made", "Give its keywords as JSON with --arguments."):
            module = module(**json.loads(arguments or "{}"))
    return module


class _Skipped:
    """Stands in for an object beside the weights, such as a training's arguments."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


def _checkpoint(path: Path) -> Any:
    """No class or function that the file names is imported or run."""
    names = get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
    stand_ins: list[Any] = [(dict if name.endswith("Dict") else _Skipped, name) for name in names]
    state = None
    # The error's own message advises unpickling.
    with suppress(pickle.UnpicklingError), safe_globals(stand_ins):
        state = torch.load(path, map_location="cpu", weights_only=True)
    if not isinstance(state, Mapping):
        raise ValueError("it holds more than tensors, and nothing is unpickled")
    return state


def _unwrapped(state: Mapping[str, Any], module: nn.Module) -> dict[str, Any]:
    """Without the prefix that Lightning, `DataParallel` or another wrapper gave the module's names.

    Earlier snnTorch saved its membranes too, and had no graded spikes.
    """
    state = {name.replace("_orig_mod.", ""): each for name, each in state.items()}  # torch.compile
    own = [name for name, _ in module.named_parameters()] or list(module.state_dict())
    prefixes = [name.removesuffix(own[0]) for name in state if f".{name}".endswith(f".{own[0]}")]
    fitting = [prefix for prefix in prefixes if all(prefix + name in state for name in own)]
    if len(fitting) > 1 and "" not in fitting:
        raise ValueError(f"it holds several such networks, under {' and '.join(fitting)}")
    prefix = min(fitting or prefixes, key=len, default="")
    passing = {name for name, _ in module.named_buffers()} - set(module.state_dict())
    found = {name.removeprefix(prefix): v for name, v in state.items() if name.startswith(prefix)}
    heights = {k: v for k, v in module.named_buffers() if k.endswith("graded_spikes_factor")}
    return heights | {name: each for name, each in found.items() if name not in passing}


def load_weights(module: nn.Module, path: Path) -> None:
    cure = "Save it with torch.save(module.state_dict(), FILE)."
    is_safe = path.suffix == ".safetensors"
    if not path.is_file():
        raise InputError(f"there is no file {path}. {cure}")
    with user_code(f"{path} is not a state dict", cure):
        state: Any = safetensors.torch.load_file(path) if is_safe else _checkpoint(path)
        inner = (state[key] for key in _CHECKPOINT_KEYS if isinstance(state.get(key), Mapping))
        state = next(inner, state)
    with user_code(f"{path} does not fit the module", "Check the class and --arguments."):
        module.load_state_dict(_unwrapped(state, module))
    for name, each in module.named_modules():
        if isinstance(each, snntorch.SpikingNeuron):
            # snnTorch saves the reset, but goes on using the one that its constructor was given.
            saved = list(each.reset_dict)[each.reset_mechanism_val]
            if saved != each.reset_mechanism:
                raise InputError(
                    f"{path}: {name} was trained with the reset {saved!r}, and is now made with "
                    f"{each.reset_mechanism!r}. Make it as it was trained."
                )
