"""Send libraries that save from native code into the overlay, by changing the paths they get."""

from __future__ import annotations

import os
import sys
import types
from collections.abc import Callable
from typing import Any

from .overlay_links import LinkOverlay

_FILE_URL = "file://"


def redirections(overlay: LinkOverlay) -> dict[str, Callable[[Any], None]]:
    """What to do to each module once it has been imported."""
    return {
        "h5py": lambda module: _redirect_hdf5(module.h5f, overlay),
        "tensorstore": lambda module: _redirect_tensorstore(module, overlay),
        "multiprocessing.shared_memory": _redirect_shared_memory,
        "jax._src.config": _turn_off_xla_caches,
    }


def _redirect_hdf5(h5f: Any, overlay: LinkOverlay) -> None:
    def redirected(original: Callable[..., Any], default: int) -> Callable[..., Any]:
        def call(name: bytes, flags: int = default, *args: Any, **kwargs: Any) -> Any:
            path = os.fsdecode(name)
            if flags & (h5f.ACC_RDWR | h5f.ACC_TRUNC | h5f.ACC_EXCL):
                path = overlay.for_change(path, follow=True, keep=not flags & h5f.ACC_TRUNC)
            else:
                path = overlay.for_reading(path)
            return original(os.fsencode(path), flags, *args, **kwargs)

        return call

    h5f.open, h5f.create = redirected(h5f.open, h5f.ACC_RDWR), redirected(h5f.create, h5f.ACC_TRUNC)


def _redirect_tensorstore(tensorstore: Any, overlay: LinkOverlay) -> None:
    """Orbax saves through this, which replaces whole files and changes none in place."""

    def moved(spec: Any, place: Callable[[str], str]) -> Any:
        if isinstance(spec, (tensorstore.Spec, tensorstore.KvStore.Spec)):
            return moved(spec.to_json(), place)
        if isinstance(spec, str) and spec.startswith(_FILE_URL):
            path, bar, adapters = spec.removeprefix(_FILE_URL).partition("|")
            return _FILE_URL + place(path) + "/" * path.endswith("/") + bar + adapters
        if isinstance(spec, list):
            return [moved(item, place) for item in spec]
        if not isinstance(spec, dict):
            return spec
        if spec.get("driver") == "file" and (path := spec.get("path", "")):
            return {**spec, "path": place(path).rstrip("/") + "/" * path.endswith("/")}
        return {key: moved(value, place) for key, value in spec.items()}

    def redirected(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(spec: Any = None, **options: Any) -> Any:
            only_reads = options.get("read") and not options.get("write")
            place = overlay.for_reading if only_reads else overlay.for_replacing_within
            options |= {"kvstore": moved(options["kvstore"], place)} if "kvstore" in options else {}
            return original(moved(spec, place), **options)

        return call

    tensorstore.open = redirected(tensorstore.open)
    tensorstore.KvStore.open = staticmethod(redirected(tensorstore.KvStore.open))


def _redirect_shared_memory(module: Any) -> None:
    """On Linux a segment is a file, and Python's own file functions are redirected."""
    if sys.platform == "linux":
        module._posixshmem = types.SimpleNamespace(
            shm_open=lambda name, flags, mode: os.open(f"/dev/shm{name}", flags, mode),
            shm_unlink=lambda name: os.unlink(f"/dev/shm{name}"),
        )


def _turn_off_xla_caches(config: Any) -> None:
    """XLA writes them beside JAX's persistent cache, and a refused write fails the compile."""
    config.persistent_cache_enable_xla_caches = types.SimpleNamespace(value=None)
