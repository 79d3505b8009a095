"""Add our record to XMP, for the formats that have no plainer place for text."""

import html
import re

_EMPTY = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"></rdf:RDF></x:xmpmeta>'
)
_OURS = b'<rdf:Description rdf:about="" xmlns:anynoise="urn:anynoise:" anynoise:record="%s"/>'


def with_record(xmp: bytes, record: str) -> bytes:
    xmp, text = xmp or _EMPTY, html.escape(record).encode()
    if earlier := re.search(rb'anynoise:record="[^"]*', xmp):
        return xmp[: earlier.end()] + b"; " + text + xmp[earlier.end() :]
    return xmp.replace(b"</rdf:RDF>", _OURS % text + b"</rdf:RDF>", 1)


def upright(xmp: bytes) -> bytes:
    """The XMP for pixels that have been turned already."""
    return re.sub(rb"""(tiff:Orientation(?:=["']|>))[2-8]""", rb"\g<1>1", xmp)
