"""Photoshop's resource blocks, in which JPEG and TIFF files keep IPTC and one more thumbnail."""

import struct

_IPTC, _THUMBNAILS = 0x0404, (0x0409, 0x040C)


def _blocks(data: bytes) -> tuple[list[tuple[int, bytes, bytes]], bytes]:
    """Each block's number, content and whole bytes; then whatever follows the last sound block."""
    blocks, start = [], 0
    while data[start : start + 4] == b"8BIM" and start + 12 <= len(data):
        size_at = start + 6 + (data[start + 6] + 2) // 2 * 2
        size = int.from_bytes(data[size_at : size_at + 4])
        if size_at + 4 + size > len(data):
            break
        end = size_at + 4 + size + size % 2
        number = int.from_bytes(data[start + 4 : start + 6])
        blocks.append((number, data[size_at + 4 : size_at + 4 + size], data[start:end]))
        start = end
    return blocks, data[start:]


def without_thumbnail(data: bytes) -> bytes:
    blocks, rest = _blocks(data)
    return b"".join(whole for number, _, whole in blocks if number not in _THUMBNAILS) + rest


def iptc_of(data: bytes) -> bytes:
    return next((content for number, content, _ in _blocks(data)[0] if number == _IPTC), b"")


def holds_more_than_iptc(data: bytes) -> bool:
    iptc_digest = 0x0425
    return any(number not in (_IPTC, iptc_digest, *_THUMBNAILS) for number, _, _ in _blocks(data)[0])


def from_iptc(iptc: bytes) -> bytes:
    return b"8BIM" + struct.pack(">HHI", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
