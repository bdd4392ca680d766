"""Turning a stream of bytes into blocks of UTF-8 that end at line ends."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from typing import IO

from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote
from ginigrove.tables.limits import MAX_LINE_BYTES
from ginigrove.tables.options import ENCODING_ADVICE

# Left to choose among all encodings, detectors misread many small Western or Korean tables.
_DETECTED = ["utf_16", "cp1252", "cp949"]


class Decoder:
    """Iterates over blocks. `encoding` is settled by the first block that is not plain ASCII."""

    def __init__(self, stream: IO[bytes], source: str, encoding: str | None, size: int) -> None:
        self._stream, self._source = stream, source
        self.size = size
        self.encoding = codecs.lookup(encoding).name if encoding else None
        self.notices: list[Notice] = []

    def __iter__(self) -> Iterator[bytes]:
        decoder, rest = None, b""
        for block in self._raw_blocks():
            if self.encoding is None and not block.isascii():
                self.encoding = self._detect(block)
            if self.encoding in (None, "utf-8"):
                yield block.removeprefix(codecs.BOM_UTF8)
                continue
            decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
            block = rest + decoder.decode(block).removeprefix("\ufeff").encode()
            end = _after_last_line(block)
            rest = block[end:]
            yield block[:end]
        if decoder and decoder.getstate()[0]:
            raise self.failure()
        yield rest

    def failure(self) -> InputError:
        return InputError(
            f"Cannot read {self._source} as {self.encoding or 'plain'} text. "
            f"If it is a table, {ENCODING_ADVICE}"
        )

    def _detect(self, block: bytes) -> str:
        # UTF-8 is the default and is not put to the detector, which can rank CP949 above it.
        with contextlib.suppress(UnicodeError):
            block.decode()
            return "utf-8"
        from charset_normalizer import from_bytes

        # Tables are full of digits and punctuation, which the default threshold takes for noise.
        match = from_bytes(
            block, cp_isolation=_DETECTED, threshold=1.0, preemptive_behaviour=False
        ).best()
        if match is None:
            raise self.failure()
        encoding = codecs.lookup(match.encoding).name
        word = re.search(r"[A-Za-z]{0,20}[^\x00-\x7f]\w{0,20}", str(match))
        message = (
            f"{self._source} is not UTF-8, and was read as {encoding}"
            f"{f', as in {quote(word[0])}' if word else ''}. If that is wrong, {ENCODING_ADVICE}"
        )
        self.notices.append(Notice("assumed_encoding", message))
        return encoding

    def _raw_blocks(self) -> Iterator[bytes]:
        rest = b""
        while chunk := self._stream.read(self.size):
            end = _after_last_line(chunk)
            if end % 2 and b"\0" in chunk[max(end - 2, 0) : end + 1] and end < len(chunk):
                end += 1  # A line end of two bytes stays whole.
            if end:
                yield b"".join((rest, memoryview(chunk)[:end]))
                rest = b""
            rest += chunk[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"A line of {self._source} is longer than the limit of "
                    f"{MAX_LINE_BYTES >> 20} MB. Check that the file is a table."
                )
        yield rest


def _after_last_line(block: bytes) -> int:
    # A final CR may be the first half of CRLF.
    feed = block.rfind(b"\n")
    return max(feed, block.rfind(b"\r", feed + 1, len(block) - 1)) + 1
