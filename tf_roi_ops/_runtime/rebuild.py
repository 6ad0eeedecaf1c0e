"""Builds an adapter into a cache, when none was built for the installed TensorFlow or jaxlib."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from tf_roi_ops._runtime import build

FAILURES = (OSError, RuntimeError, subprocess.CalledProcessError)
Make = Callable[[Path, str, str], Path]  # Takes a root, a folder within it, and a setting for make.


def cached_adapter(package: Path) -> Path:
    """Returns an adapter for the installed TensorFlow, and builds it if the cache has none."""
    version = f"{tf.version.GIT_VERSION} {tf.version.COMPILER_VERSION}"
    notice = f"rebuilding for TensorFlow {tf.__version__}", "about a minute"
    try:
        return cached(package, f"tf{tf.__version__}", version, notice, build.build_adapter)
    except FAILURES as error:
        versions = _built_for(package)
        problem = (
            f"was built for TensorFlow {', '.join(versions)}, and could not rebuild itself for "
            f"the installed TensorFlow {tf.__version__}"
        )
        raise failure(problem, error, f"; or go back to tensorflow=={versions[-1]}") from error


def failure(problem: str, error: Exception, more_advice: str = "") -> ImportError:
    """The error for a build that ended in one of `FAILURES`."""
    cause = getattr(error, "stderr", None) or str(error)
    return ImportError(
        f"tf_roi_ops {problem}. Install g++ and make, and point TF_ROI_OPS_CACHE at a folder that "
        f"you can write to{more_advice}. {build.WAY_OUT} The cause:\n{cause[-2000:]}"
    )


def cached(package: Path, name: str, version: str, notice: tuple[str, str], make: Make) -> Path:
    """Returns the library that `make` builds. `notice` says what it does, and how long it takes."""
    # A wheel holds the sources; a checkout has them beside the package.
    sources = package / "cc" if (package / "cc").is_dir() else package.parent / "cc"
    kernels = package / build.KERNELS
    adapter = _cache() / f"{name}-{_fingerprint(version, sources, kernels)}.so"
    if not _is_whole(adapter):
        _build_once(sources, kernels, adapter, notice, make)
    return adapter


def _cache() -> Path:
    if chosen := os.environ.get("TF_ROI_OPS_CACHE"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tf_roi_ops"


def _built_for(package: Path) -> list[str]:
    prefix, suffix = build.ADAPTER.split("{version}")
    shipped = sorted(package.glob(build.ADAPTER.format(version="*")))
    return [x.name.removeprefix(prefix).removesuffix(suffix) for x in shipped] or ["(unknown)"]


def _fingerprint(version: str, sources: Path, kernels: Path) -> str:
    digest = hashlib.sha256(version.encode())
    for path in [kernels, *sorted(filter(Path.is_file, sources.rglob("*")))]:
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes()).hexdigest().encode()


def _is_whole(adapter: Path) -> bool:
    """Checks a cached adapter's hash.

    A full disk or a power cut can leave a short file, and loading one kills the process.
    """
    record = adapter.with_suffix(".sha256")
    return adapter.exists() and record.exists() and record.read_bytes() == _digest(adapter)


def _build_once(
    sources: Path, kernels: Path, adapter: Path, notice: tuple[str, str], make: Make
) -> None:
    adapter.parent.mkdir(parents=True, exist_ok=True)
    with adapter.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_whole(adapter):  # Another process built it while this one waited.
            return
        print(
            f"tf_roi_ops: {notice[0]} into {adapter.parent}. "
            f"This happens once and takes {notice[1]}.",
            file=sys.stderr,
        )
        # A killed importer's compilers may still be writing, so each attempt has its own folder.
        for abandoned in adapter.parent.glob(f"{adapter.stem}.work*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        work = adapter.with_suffix(f".work{os.getpid()}")
        work.mkdir()
        try:
            (work / "cc").symlink_to(sources)
            (work / kernels.name).symlink_to(kernels)
            built = make(work, "out", f"KERNELS={kernels.name}")
            adapter.with_suffix(".sha256").write_bytes(_digest(built))
            built.replace(adapter)  # Atomic, so no import can see half a file.
        finally:
            shutil.rmtree(work, ignore_errors=True)
