"""Gives MkDocs the project's files under their paths in the repository, so that one link serves it and GitHub alike.

Every Markdown file is a page. A public header's page is its part of the API reference, and any other file or folder
that a link names is shown as a listing. MkDocs then reports each link, anchor or image that leads to none of these.
"""

import logging
import posixpath
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import api_reference
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
API_INDEX = "docs/reference/api.md"
UNSEARCHED = "---\nsearch: {exclude: true}\n---\n"

log = logging.getLogger("mkdocs.hooks")


class GeneratedPage(File):
    """A page that stands for a file or a folder that is not Markdown."""

    def is_documentation_page(self) -> bool:
        return True


def project_files() -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")
    return sorted(path for path in set(paths) if (ROOT / path).is_file())


def linked_paths(page: str) -> set[str]:
    """All that may be a link. What is not one, such as a lambda's parameters, names no file."""
    targets = re.findall(r"\](?:\(|: +)<?([^\s#)>]+)(#?)", (ROOT / page).read_text())
    for target, anchor in targets:
        if anchor and "/include/lacuna/" in target:
            log.warning(f"{page}: the anchor in {target} would be dead on GitHub")
    return {posixpath.normpath(posixpath.join(posixpath.dirname(page), unquote(target))) for target, _ in targets}


def file_listing(path: str) -> str:
    language = "cmake" if path.endswith("CMakeLists.txt") else Path(path).suffix[1:] or "text"
    return f"{UNSEARCHED}# {path}\n\n````````{language}\n{(ROOT / path).read_text(errors='replace')}\n````````"


def folder_listing(folder: str, paths: list[str]) -> str:
    links = (f"- [{path[len(folder) + 1 :]}]({posixpath.relpath(path, posixpath.dirname(folder))})" for path in paths)
    return f"{UNSEARCHED}# {folder}/\n\n" + "\n".join(links)


def add_api(files: Files, config: MkDocsConfig, paths: list[str]) -> None:
    """Adds the headers' pages, and lists them in the index and in the navigation's section that holds it."""
    headers = [path for path in paths if re.search(r"/include/lacuna/.*\.hpp$", path) and "/detail/" not in path]
    folders: dict[str, list[dict[str, str]]] = defaultdict(list)
    index: dict[str, str] = defaultdict(str)
    for header, (summary, entries) in api_reference.read_headers(ROOT, headers).items():
        included = api_reference.include_path(header)
        folder, name = posixpath.split(included)
        page = api_reference.page(header, summary, entries)
        add_generated(files, config, header, f"api/{included.removeprefix('lacuna/')}.html", page)
        folders[folder].append({name: header})
        names = dict.fromkeys(f"`{name}`" for entry in entries for name in entry.names)
        index[folder] += f"| [{name}](../../{header}) | {', '.join(names)} |\n"

    file = files.src_uris[API_INDEX]
    tables = (f"\n## {folder}/\n\n| Header | Names |\n| --- | --- |\n{index[folder]}" for folder in sorted(index))
    file.content_string = UNSEARCHED + file.content_string + "".join(tables)
    sections: list[Any] = [config.nav]
    for section in sections:
        if API_INDEX in section:
            section += [{f"{folder}/": folders[folder]} for folder in sorted(folders)]
            return
        sections += [part for item in section if isinstance(item, dict) for part in item.values() if type(part) is list]


def add_generated(files: Files, config: MkDocsConfig, path: str, destination: str, markdown: str) -> None:
    file = GeneratedPage(path, None, config.site_dir, False, dest_uri=destination, inclusion=InclusionLevel.NOT_IN_NAV)
    file.content_string = markdown
    files.append(file)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    paths = project_files()
    pages = [path for path in paths if path.endswith(".md")]
    linked = {target for page in pages for target in linked_paths(page)}
    folders = {folder: [path for path in paths if path.startswith(f"{folder}/")] for folder in linked}
    linked.update(*folders.values())

    def add(path: str) -> None:
        destination = re.sub(r"^docs/", "", re.sub(r"\.md$", ".html", path))
        files.append(File(path, str(ROOT), config.site_dir, False, dest_uri=destination))

    for page in pages:
        add(page)
    add_api(files, config, paths)
    for path in sorted(linked.intersection(paths).difference(files.src_uris)):
        if path.endswith((".png", ".svg", ".jpg", ".gif")):
            add(path)
        else:
            add_generated(files, config, path, f"source/{path.lstrip('.')}.html", file_listing(path))
    for folder, contents in folders.items():
        if contents:
            add_generated(files, config, folder, f"source/{folder}/index.html", folder_listing(folder, contents))
    return files


def on_page_content(html: str, page: Page, **_: object) -> None:
    source = page.file.src_uri
    if re.search(r'<[^>]* src="(\w+:)?//', html):
        log.warning(f"{source} loads something from another host")
    if source.endswith(".md") and re.search(r"<(a|img)\s", page.markdown or ""):
        log.warning(f"{source} has a link or an image in HTML, which cannot be checked: write it in Markdown")
