"""Turning a stream of bytes into blocks of UTF-8 that end at line ends."""

import codecs
import re
from collections.abc import Iterator
from typing import IO

from ginigrove.runtime.codes import Code
from ginigrove.runtime.errors import InputError, Notice
from ginigrove.runtime.text import quote
from ginigrove.tables.limits import MAX_LINE_BYTES
from ginigrove.tables.options import ENCODING_ADVICE, ReadOptions

# In the encodings of East Asia, the second byte of a character may be any of these.
_WORD = re.compile(rb"[\x40-\xff]+")
_SAMPLE_BYTES = 1 << 16


class Decoder:
    """Yields a stream as blocks of UTF-8. The first block that is not ASCII settles `encoding`."""

    def __init__(self, stream: IO[bytes], source: str, options: ReadOptions, size: int) -> None:
        self._stream, self._source = stream, source
        self.size = size
        self.encoding = codecs.lookup(options.encoding).name if options.encoding else None
        self._candidates = options.guessed_encodings.split()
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
        import chardet

        sample = _sample(block)
        found = chardet.detect(sample, include_encodings=self._candidates)["encoding"]
        if found is None:
            raise self.failure()
        encoding = codecs.lookup(found).name.removesuffix("-sig")
        if encoding != "utf-8":
            text = block[:_SAMPLE_BYTES] if encoding.startswith("utf-16") else sample
            word = re.search(r"[A-Za-z]{0,20}[^\x00-\x7f]\w{0,20}", text.decode(encoding, "ignore"))
            example = f", as in {quote(word[0])}" if word else ""
            message = (
                f"{self._source} is not UTF-8, and was read as {encoding}{example}. "
                f"If that is wrong, {ENCODING_ADVICE}"
            )
            self.notices.append(Notice(Code.ASSUMED_ENCODING, message))
        return encoding

    def _raw_blocks(self) -> Iterator[bytes]:
        """Yield blocks of bytes that end at a line end. In UTF-16 that may split a character."""
        rest = b""
        while chunk := self._stream.read(self.size):
            if end := _after_last_line(chunk):
                yield b"".join((rest, memoryview(chunk)[:end]))
                rest = b""
            rest += chunk[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(
                    f"A line of {self._source} is longer than the limit of "
                    f"{MAX_LINE_BYTES >> 20} MB. Check that the file is a table."
                )
        yield rest


def _sample(block: bytes) -> bytes:
    """The block's first words that are not ASCII, once each. Digits would drown so few words."""
    starts = range(0, len(block), _SAMPLE_BYTES)
    first = next(at for at in starts if not block[at : at + _SAMPLE_BYTES].isascii())
    end = block.find(b"\n", first + 2 * _SAMPLE_BYTES)
    words = dict.fromkeys(_WORD.findall(block, first, end if end > 0 else len(block)))
    return b" ".join(word for word in words if not word.isascii())


def _after_last_line(block: bytes) -> int:
    # A final CR may be the first half of CRLF.
    feed = block.rfind(b"\n")
    return max(feed, block.rfind(b"\r", feed + 1, len(block) - 1)) + 1
