"""What a name suggests. It only breaks ties, where the value behind the name is not in sight."""

import os
import re
from functools import lru_cache

_DATA = frozenset(
    {"batches", "minibatches", "superbatches", "loader", "dataloader", "trainloader", "testloader"}
    | {"dataset", "ds", "data", "iter", "iterator", "stream", "steps", "epochs", "pbar"}
)
_COLLECTIONS = frozenset(
    {"models", "configs", "cfgs", "configurations", "datasets", "tasks", "envs", "agents", "fns"}
    | {"functions", "funcs", "layers", "blocks", "modules", "networks", "nets", "optimizers"}
    | {"optimisers", "policies", "schedules", "evaluators", "names", "levels", "checkpoints"}
    | {"variants", "methods", "specs", "shapes", "heads", "stages", "leaves", "axes", "dims"}
    | {"channels", "columns", "games", "players", "environments", "types", "activations", "axs"}
)
_SIZES = frozenset(
    {"dim", "ndim", "depth", "degree", "order", "rank", "states", "classes", "player"}
    | {"factors", "modalities", "hidden", "dimension", "dimensions"}
)
_EXTENTS = frozenset({"size", "width", "depth", "len", "length", "dim", "resolution", "horizon"})
_WORKERS = frozenset({"thread", "worker", "actor", "device"})
_EVALUATION = frozenset(
    {"error", "errors", "err", "errs", "rmse", "rmses", "mae", "nll", "nlls", "test", "eval"}
)
_HELD_OUT = frozenset({"test", "testloader", "eval", "val", "valid", "validation"})
_RECORDINGS = frozenset(
    {"trajectory", "traj", "rollout", "frames", "seq", "snapshots", "predictions", "positions"}
)
_METRICS = frozenset(
    {"loss", "losses", "metric", "metrics", "acc", "accs", "accuracy", "accuracies", "error"}
    | {"errors", "cost", "costs", "elbo", "elbos", "score", "scores", "stats", "logs", "history"}
)
_remembered = lru_cache(maxsize=1 << 14)


@_remembered
def words(name: str) -> tuple[str, ...]:
    """The lower-case words in the last part of a dotted name."""
    last = name.replace("[...]", "").rpartition(".")[2]
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", last))


@_remembered
def suggests_data(name: str) -> bool:
    return not _DATA.isdisjoint(words(name)[-1:])


@_remembered
def suggests_collection(name: str) -> bool:
    found = words(name)
    return not _COLLECTIONS.isdisjoint(found[-2:] if found[-1:] == ("list",) else found[-1:])


def suggests_structure(count: str) -> bool:
    """Whether a loop bound such as `num_layers` or `max_degree` counts parts of a model."""
    return suggests_collection(count) or not _SIZES.isdisjoint(words(count)[-1:])


@_remembered
def suggests_size(variable: str) -> bool:
    """As `width`, `window_size` and `num_envs` do."""
    found = words(variable)
    return not _EXTENTS.isdisjoint(found[-1:]) or (len(found) > 1 and found[0] in ("n", "num"))


@_remembered
def suggests_worker(variable: str) -> bool:
    return not _WORKERS.isdisjoint([w for w in words(variable) if w not in ("id", "idx")][-1:])


def suggests_evaluation(name: str) -> bool:
    return not _EVALUATION.isdisjoint(words(name))


@_remembered
def suggests_held_out_data(name: str) -> bool:
    return not _HELD_OUT.isdisjoint(words(name)) and "train" not in words(name)


@_remembered
def suggests_step(variable: str) -> bool:
    return not {"batch", "minibatch", "step", "epoch"}.isdisjoint(words(variable)[-1:])


@_remembered
def suggests_epoch(name: str) -> bool:
    return not {"epoch", "epochs"}.isdisjoint(words(name)) and "per" not in words(name)


def suggests_weights(name: str) -> bool:
    return not {"grads", "gradients", "params", "weights", "states"}.isdisjoint(words(name)[-1:])


def suggests_metric(name: str) -> bool:
    return not _METRICS.isdisjoint(words(name))


def suggests_loss(name: str) -> bool:
    return not {"loss", "losses"}.isdisjoint(words(name))


def suggests_recording(name: str) -> bool:
    return not _RECORDINGS.isdisjoint(words(name))


@_remembered
def suggests_tracing(name: str) -> bool:
    return not {"jit", "pjit", "pmap", "scan", "cond", "loop", "vmap", "grad"}.isdisjoint(
        words(name)
    )


def suggests_cache(name: str) -> bool:
    return any(word.startswith(("cache", "memo")) for word in words(name))


@_remembered
def is_test(name: str) -> bool:
    return words(name)[:1] == ("test",)


@_remembered
def is_test_file(path: str) -> bool:
    folder, name = os.path.split(path)
    is_named = name.startswith(("test_", "conftest.")) or name.endswith("_test.py")
    return is_named or os.path.basename(folder) in ("test", "tests")
