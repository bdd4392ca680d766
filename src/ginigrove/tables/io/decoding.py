"""A stream of bytes to blocks of UTF-8 that end at line ends."""

import codecs
from collections.abc import Iterator
from typing import IO

import charset_normalizer

from ginigrove.runtime.errors import InputError
from ginigrove.tables.limits import MAX_LINE_BYTES

_SHORTLIST = ["utf_8", "utf_16", "cp1252", "cp949"]


class Decoder:
    """Iterates over blocks. `encoding` is settled by the first block that is not plain ASCII."""

    def __init__(self, stream: IO[bytes], source: str, encoding: str | None, size: int) -> None:
        self._stream, self._source = stream, source
        self.size = size
        self.encoding = codecs.lookup(encoding).name if encoding else None

    def __iter__(self) -> Iterator[bytes]:
        decoder, rest = None, b""
        for block in self._raw_blocks():
            if self.encoding is None and not block.isascii():
                self.encoding = self._detect(block)
            if self.encoding in (None, "utf-8"):
                yield block.removeprefix(codecs.BOM_UTF8)
                continue
            decoder = decoder or codecs.getincrementaldecoder(str(self.encoding))()
            try:
                block = rest + decoder.decode(block).removeprefix("\ufeff").encode()
            except UnicodeError as error:
                raise self.failure() from error
            end = _after_last_line(block)
            rest = block[end:]
            yield block[:end]
        if decoder and decoder.getstate()[0]:
            raise self.failure()
        yield rest

    def failure(self) -> InputError:
        return InputError(
            f"Cannot read {self._source} as {self.encoding or 'plain'} text. If it is a table, "
            "name its encoding with --encoding, such as cp1252, cp949 or utf-16-le."
        )

    def _detect(self, block: bytes) -> str:
        # Tables are full of digits and punctuation, which the default threshold takes for noise.
        matches = charset_normalizer.from_bytes(
            block, cp_isolation=_SHORTLIST, threshold=1.0, preemptive_behaviour=False
        )
        if not matches:
            raise self.failure()
        # Its ranking can put CP949 above valid UTF-8, which other text almost never is by chance.
        match = min(matches, key=lambda match: match.encoding != "utf_8")
        return codecs.lookup(match.encoding).name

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
