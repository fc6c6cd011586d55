"""XMP side files that give each photo its object as a keyword."""

import os
import re
from contextlib import suppress
from pathlib import Path
from xml.dom.minidom import Document, Element, parseString
from xml.parsers.expat import ExpatError

from lhmst_platform.collection.roots import cause_of, open_file
from lhmst_platform.errors import InputError
from lhmst_platform.exports.originals import File, own_layout
from lhmst_platform.plurals import count

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_RDF}"></rdf:RDF></x:xmpmeta>""".encode()

# The namespace, the name and the container of each list of keywords.
_FLAT = "http://purl.org/dc/elements/1.1/", "dc:subject", "Bag"
_LIGHTROOM = "http://ns.adobe.com/lightroom/1.0/", "lr:hierarchicalSubject", "Bag"  # darktable's too
_DIGIKAM = "http://www.digikam.org/ns/1.0/", "digiKam:TagsList", "Seq"

_PARENT = "lhmst"  # of the keywords in a hierarchy, by which a later export knows its own
_MOST_BYTES = 64 << 20
_NOT_IN_XML = re.compile("[\x00-\x1f\ufffe\uffff]")


def write_xmp(files: list[File], directory: Path, locations: dict[str, str]) -> tuple[str, list[str]]:
    written, merged, faults = 0, 0, []
    for file, path in own_layout(files).items():
        if file.object_id is None:
            continue
        keyword = _NOT_IN_XML.sub(" ", file.name or f"Object {file.object_id}")
        # digiKam and darktable look for IMG.CR2.xmp. Lightroom looks for IMG.xmp, and only beside a RAW file.
        stem = os.path.splitext(file.raw_path)[0]  # noqa: PTH122
        targets = {f"{path}.xmp": (file.raw_path, stem)}
        if file.is_raw():
            targets[str(path.with_suffix(".xmp"))] = stem, file.raw_path
        for target, sources in targets.items():
            try:
                existing = _side_file(locations[file.root], sources)
                content = _with_keyword(existing or _EMPTY, keyword)
            except (OSError, ValueError, LookupError, ExpatError) as error:
                faults.append(f"{file.path} ({cause_of(error) if isinstance(error, OSError) else error})")
                continue
            (directory / target).parent.mkdir(parents=True, exist_ok=True)
            (directory / target).write_bytes(content)
            written, merged = written + 1, merged + bool(existing)
    if not written:
        raise InputError(f"No side file can be made, as for {faults[0]}." if faults else "The project has no objects.")
    notices = [f"The content of {count(merged, 'existing side file')} is carried over."] if merged else []
    if faults:
        notices.append(f"Left out {count(len(faults), 'side file')}: the existing one cannot be read for {faults[0]}.")
    return count(written, "side file"), notices


def _side_file(root: str, bases: tuple[bytes, bytes]) -> bytes | None:
    """Copying the export over the photos must not cost anyone their ratings or edits."""
    for raw_path in (base + suffix for base in bases for suffix in (b".xmp", b".XMP")):
        with suppress(FileNotFoundError), open_file(root, raw_path) as file:
            if len(content := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
                raise ValueError("it is over 64 MiB")
            return content.strip(b"\0 \r\n\t")
    with open_file(root, max(bases, key=len)):  # on a drive that is away, a side file only seems absent
        return None


def _with_keyword(packet: bytes, keyword: str) -> bytes:
    document = parseString(packet)
    own = _replace(document, _LIGHTROOM, f"{_PARENT}|{keyword.replace('|', '-')}", rf"{_PARENT}\|.*")
    _replace(document, _DIGIKAM, f"{_PARENT}/{keyword.replace('/', '-')}", f"{_PARENT}/.*")
    leaves = [re.escape(old.removeprefix(f"{_PARENT}|")).replace(r"\-", "[-|]") for old in own]
    _replace(document, _FLAT, keyword, "|".join([re.escape(keyword), *leaves]))
    return document.toxml("utf-8")


def _replace(document: Document, field: tuple[str, str, str], keyword: str, stale: str) -> list[str]:
    """Put the keyword in the list, in place of those that match `stale`, and give those."""
    items = _list_of(document, *field)
    removed = []
    for item in list(items.getElementsByTagNameNS(_RDF, "li")):
        text = "".join(node.nodeValue or "" for node in item.childNodes)
        if re.fullmatch(stale, text):
            items.removeChild(item)
            removed.append(text)
    _add(document, items, "li").appendChild(document.createTextNode(keyword))
    return removed


def _list_of(document: Document, namespace: str, name: str, container: str) -> Element:
    prefix, _, local_name = name.partition(":")
    graphs = document.getElementsByTagNameNS(_RDF, "RDF")
    if not graphs:
        raise ValueError("it holds no XMP")
    descriptions = _children(graphs[0], _RDF, "Description")
    for field in (field for description in descriptions for field in _children(description, namespace, local_name)):
        if lists := [*_children(field, _RDF, "Bag"), *_children(field, _RDF, "Seq")]:
            return lists[0]
        raise ValueError(f"its {name} is not a list")
    if not descriptions:
        descriptions.append(_add(document, graphs[0], "Description"))
        descriptions[0].setAttributeNS(_RDF, f"{graphs[0].prefix}:about", "")
    field = descriptions[0].appendChild(document.createElementNS(namespace, name))
    descriptions[0].setAttribute(f"xmlns:{prefix}", namespace)
    return _add(document, field, container)


def _children(parent: Element, namespace: str, name: str) -> list[Element]:
    elements = (node for node in parent.childNodes if isinstance(node, Element))
    return [element for element in elements if (element.namespaceURI, element.localName) == (namespace, name)]


def _add(document: Document, parent: Element, name: str) -> Element:
    prefix = document.getElementsByTagNameNS(_RDF, "RDF")[0].prefix
    return parent.appendChild(document.createElementNS(_RDF, f"{prefix}:{name}"))
