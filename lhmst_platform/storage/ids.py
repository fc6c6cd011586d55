"""Image ids: 63 bits of the SHA-256 of a file's picture data.

Arrays hold them as int64, and people see 16 hex digits. Both forms sort alike, so "the smaller id" means the same
in a kernel and in SQL.
"""


def id_from_digest(sha256: bytes) -> int:
    return int.from_bytes(sha256[:8]) >> 1


def format_id(image_id: int) -> str:
    return f"{image_id:016x}"


def parse_id(text: str) -> int:
    return int(text, 16)
