"""Turns Doxygen's XML into a Markdown page for each public header, and reports the names that have no comment."""

import logging
import posixpath
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

log = logging.getLogger("mkdocs.api_reference")


@dataclass
class Entry:
    """One comment, and the declarations that share it."""

    header: str
    line: int
    scope: str
    names: list[str]
    declarations: list[str]
    comment: str
    members: list["Entry"] = field(default_factory=list)


def text(element: Element | None) -> str:
    return "" if element is None else "".join(element.itertext()).strip()


def markdown(element: Element) -> str:
    if element.tag == "computeroutput":
        return f"`{text(element).replace('&ndash;', '--')}`"

    def escaped(words: str | None) -> str:
        return re.sub(r"([\\*_\[\]|])", r"\\\1", words or "").replace("<", "&lt;")

    inner = escaped(element.text) + "".join(markdown(child) + escaped(child.tail) for child in element)
    return {"para": f"{inner.strip()}\n\n", "ndash": "--", "listitem": f"\n- {inner.strip()}\n"}.get(element.tag, inner)


def comment_of(element: Element) -> str:
    parts = element.findall("briefdescription/para") + element.findall("detaileddescription/para")
    return "".join(map(markdown, parts)).strip()


def declaration_of(element: Element, name: str) -> str:
    kind, type_, initializer = element.get("kind"), text(element.find("type")), text(element.find("initializer"))
    if kind == "concept":
        return re.sub(" +", " ", initializer.replace("concept lacuna::", "concept "))
    if kind in ("class", "struct"):
        bases = [text(base) for base in element.findall("basecompoundref[@prot='public']")]
        code = f"{kind} {name}" + (f" : public {', '.join(bases)}" if bases else "")
    elif kind == "enum":
        values = ", ".join(map(text, element.findall("enumvalue/name")))
        code = f"enum {'class ' * (element.get('strong') == 'yes')}{name} {{ {values} }}"
    elif kind == "typedef":
        code = f"using {name} = {type_}{text(element.find('argsstring'))}"
    else:
        words = [word for word in ("static", "explicit", "constexpr") if element.get(word) == "yes"]
        words += ["virtual"] * (element.get("virt", "non-virtual") != "non-virtual")
        code = " ".join([*words, type_.removeprefix("constexpr"), name + text(element.find("argsstring")), initializer])
    if parameters := element.findall("templateparamlist/param"):
        listed = (
            f"{text(p.find('type'))} {text(p.find('declname'))}={text(p.find('defval'))}".rstrip("= ")
            for p in parameters
        )
        code = f"template <{', '.join(listed)}>\n{code.strip()}"
    if requirement := text(element.find("requiresclause")):
        code += f" requires {requirement}"
    # Doxygen's spacing, put back as the headers have it.
    symbol = re.match(r"operator\W+", name)
    code = code.replace(symbol[0], "\0") if symbol else code
    for pattern, spaced in (
        (r"< ", "<"),
        (r" >", ">"),
        (r" ([&*]+) ?(?=[\w\0])", r"\1 "),
        (r" (&+)(?=[.),])", r"\1"),
        (r" ?= ?", " = "),
        (" +", " "),
    ):
        code = re.sub(pattern, spaced, code)
    return (code.replace("\0", symbol[0]) if symbol else code).strip()


def entry_of(element: Element, qualified_name: str) -> Entry:
    scope, name = re.findall(r"^((?:\w+::)*)(.*)", qualified_name.removeprefix("lacuna::"))[0]
    (location,) = element.findall("location")
    header, line = location.attrib["file"], int(location.attrib["line"])
    entry = Entry(header, line, scope, [name], [declaration_of(element, name)], comment_of(element))
    for value in element.findall("enumvalue"):
        if entry.comment and (comment := comment_of(value)):
            entry.comment += f"\n\n- `{text(value.find('name'))}`: {comment}"
    return entry


def members_of(compound: Element) -> Iterator[Entry]:
    """Leaves out what needs no words: destructors, and members that are defaulted, deleted or overriding."""
    for member in compound.findall("sectiondef/memberdef"):
        name = text(member.find("name"))
        if member.get("prot") == "private" and member.get("virt") != "pure-virtual":
            continue
        routine = name.startswith("~") or re.search(r"(=default|=delete|override)$", text(member.find("argsstring")))
        # A friend is listed only where it is defined, as an operator may be.
        declared_friend = member.get("kind") == "friend" and member.get("inline") != "yes"
        if not declared_friend and (comment_of(member) or not routine):
            yield entry_of(member, f"{text(compound.find('compoundname'))}::{name}")


def merged(entries: list[Entry]) -> list[Entry]:
    """Joins an overload without a comment to the one before it, and neighbours that have the same comment."""
    result: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: entry.line):
        entry.members = merged(entry.members)
        if entry.comment:
            partners = [last for last in result[-1:] if last.comment == entry.comment and not entry.members]
        else:
            partners = [earlier for earlier in result if entry.names[0] in earlier.names]
        if partners and partners[-1].scope == entry.scope:
            partners[-1].names = list(dict.fromkeys(partners[-1].names + entry.names))
            partners[-1].declarations += entry.declarations
        else:
            result.append(entry)
    return result


def read_headers(root: Path, headers: list[str]) -> dict[str, tuple[str, list[Entry]]]:
    """Each header's own comment and its entries."""
    with tempfile.TemporaryDirectory() as folder:
        settings = (
            f"@INCLUDE = docs/Doxyfile\nINPUT = docs/reference.dox {' '.join(headers)}\nOUTPUT_DIRECTORY = {folder}\n"
        )
        if subprocess.run(["doxygen", "-"], input=settings, text=True, cwd=root).returncode != 0:
            log.warning("Doxygen found a faulty comment")
        compounds = [
            c for path in sorted(Path(folder).glob("xml/*.xml")) for c in ElementTree.parse(path).iter("compounddef")
        ]

    summaries: dict[str, str] = {}
    entries: dict[str, list[Entry]] = defaultdict(list)
    for compound in compounds:
        kind, found = compound.get("kind"), []
        if kind == "file":
            summaries[compound.findall("location")[0].attrib["file"]] = comment_of(compound)
        elif kind == "namespace":
            found = list(members_of(compound))
        elif kind in ("class", "struct", "concept") and compound.get("prot") != "private":
            found = [entry_of(compound, text(compound.find("compoundname")))]
            found[0].members = list(members_of(compound))
        for entry in found:
            entries[entry.header].append(entry)
    return {
        header: (summaries[header], merged(entries[header]))
        for header in headers
        if summaries[header] or entries[header]
    }


def sections(entries: list[Entry], level: int) -> Iterator[str]:
    for entry in entries:
        title = ", ".join(f"`{entry.scope}{name}`" for name in entry.names)
        if not entry.comment:
            log.warning(f"{entry.header}:{entry.line}: {title} has no doc comment")
        yield f"{'#' * level} {title}"
        yield "```{.cpp .declaration}\n" + "\n".join(entry.declarations) + "\n```"
        yield entry.comment
        yield from sections(entry.members, level + 1)


def include_path(header: str) -> str:
    return header.split("/include/")[1]


def page(header: str, summary: str, entries: list[Entry]) -> str:
    opening = [f"# {posixpath.basename(header)}", f"`#include <{include_path(header)}>`", summary]
    return "\n\n".join([*opening, *sections(entries, 2)])
