"""Which files of the library may include which, judged from their #include lines."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

# What each layer may use. A layer that lies inside another comes before it.
LAYERS = {
    "core": (),
    "ops": ("core",),
    "autodiff": ("core", "ops"),
    "nn/mpi": ("core", "ops", "autodiff", "nn"),
    "nn": ("core", "ops", "autodiff"),
    "interop": ("core", "ops", "autodiff"),
}
# The folders of autodiff/src. Each includes only itself and those before it.
AUTODIFF_FOLDERS = ("ir", "engine", "ops", "masked", "transforms", "graph", "compile", "session")
# In a layer's folder: the headers of its src/ that other layers may include.
LIST_NAME = "internal_headers.txt"

INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)

# The text of each file, by its path from the project's root.
Files = Mapping[str, str]


def read_library(root: Path) -> Files:
    paths = (path for layer in LAYERS for path in (root / layer).rglob("*"))
    wanted = (path for path in paths if path.suffix in (".cpp", ".hpp") or path.name == LIST_NAME)
    return {path.relative_to(root).as_posix(): path.read_text(encoding="utf-8") for path in wanted}


def layer_of(path: str) -> str:
    return next(layer for layer in LAYERS if path.startswith(f"{layer}/"))


def is_public(path: str) -> bool:
    return path.startswith(f"{layer_of(path)}/include/")


def autodiff_folder_of(path: str) -> str | None:
    return path.split("/")[2] if path.startswith("autodiff/src/") else None


def includes(files: Files) -> Iterator[tuple[str, str]]:
    """Each file with each of the library's own that it includes, however the path is spelled."""
    for user, text in files.items():
        folders = (posixpath.dirname(user), "", *(f"{layer}/include" for layer in LAYERS))
        for name in INCLUDE.findall(text):
            candidates = (posixpath.normpath(posixpath.join(folder, name)) for folder in folders)
            if header := next((path for path in candidates if path in files), None):
                yield user, header


def declared_headers(files: Files) -> set[str]:
    return {
        f"{layer}/src/{name}"
        for layer in LAYERS
        for line in files.get(f"{layer}/{LIST_NAME}", "").splitlines()
        for name in line.partition("#")[0].split()
    }


def broken_rule(user: str, header: str, declared: set[str]) -> str | None:
    own, other = layer_of(user), layer_of(header)
    if is_public(user) and not is_public(header):
        return "a public header includes only public ones"
    if own != other:
        if other not in LAYERS[own]:
            return f"{own} may not use {other}"
        return None if is_public(header) or header in declared else f"{other}/{LIST_NAME} does not declare it"
    first, second = autodiff_folder_of(user), autodiff_folder_of(header)
    if first in AUTODIFF_FOLDERS and second in AUTODIFF_FOLDERS[AUTODIFF_FOLDERS.index(first) + 1 :]:
        return f"{first}/ comes before {second}/"
    return None


def faults(files: Files) -> list[str]:
    declared = declared_headers(files)
    pairs = list(includes(files))
    found = [
        f"{user} includes {header}, but {rule}"
        for user, header in pairs
        if (rule := broken_rule(user, header, declared))
    ]
    shared = {header for user, header in pairs if layer_of(user) != layer_of(header)}
    found += [f"{header} is declared, but no other layer includes it" for header in declared - shared]
    placed = (None, *AUTODIFF_FOLDERS)
    found += [f"{path} is in no folder of the order" for path in files if autodiff_folder_of(path) not in placed]
    return sorted(found)
