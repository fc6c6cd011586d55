"""What a file holds, told from its first bytes. Its name mostly just chooses the words for what is not read."""

import re
from pathlib import PurePosixPath

HEAD_BYTES = 32

# By Pillow's names for the formats, but for RAW. An MPO file starts as a JPEG, and PPM covers PBM and PGM. The RAW
# files that are not listed here, such as DNG, NEF and ARW, are TIFF files.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "WEBP": rb"RIFF....WEBP",
    "RAW": rb"II\*\0....(CR\x02|IIII)|....ftypcrx |II\x1a\0\0\0HEAPCCDR|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1....(....)*avi[fs])",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "JPEG2000": rb"\0\0\0\x0cjP  \r\n\x87\n|\xffO\xffQ",
    "PPM": rb"P[1-6]\s+[#\d]",
}


def _suffixes(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\.({pattern})", re.IGNORECASE)


_IMAGE = _suffixes("jp[eg]|jpeg|jfif|mpo|a?png|webp|tiff?|avif|hei[cf]|hif|gif|bmp|jp2|j2k|p[bgpn]m")
RAW_SUFFIXES = "3fr|arw|cr[23w]|dcr|dng|erf|fff|gpr|iiq|kdc|mef|mos|mrw|nef|nrw|orf|pef|ra[fw]|rw[2l]|sr[2fw]|x3f"
_RAW = _suffixes(RAW_SUFFIXES)
_VIDEO = _suffixes("3g[2p]|avi|flv|insv|lrv|m2ts|m4v|mkv|mov|mp4|mpe?g|mts|mxf|ogv|vob|webm|wmv")
# What cameras, editors and Google Takeout write beside a photo.
_SIDE_FILE = _suffixes("aae|acr|arp|cof|cop|cos|cot|dop|json|nksc|on1|pp3|thm|xmp")

# Reasons that start with this tell of a sound file that lhmst does not read, and the others of a fault.
UNSUPPORTED = "unsupported"
SIDE_FILE = "a side file, not a photo"


def image_format(head: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)), None)


def is_named_as_raw(path: str) -> bool:
    return _RAW.fullmatch(PurePosixPath(path).suffix) is not None


def reason_to_skip(path: str, head: bytes) -> str | None:
    """Why the file that starts with `head` holds no image, or None if it may hold one."""
    suffix = PurePosixPath(path).suffix
    if image_format(head) and suffix.lower() != ".thm":  # a camera's thumbnail of the file beside it
        return None
    if _SIDE_FILE.fullmatch(suffix):
        return SIDE_FILE
    if _VIDEO.fullmatch(suffix):
        return f"{UNSUPPORTED}: a video"
    if not _IMAGE.fullmatch(suffix) and (head or not is_named_as_raw(path)):
        return f"{UNSUPPORTED}: not in an image format that lhmst reads"
    return "named as an image, but its content is not one" if head else "an empty file"
