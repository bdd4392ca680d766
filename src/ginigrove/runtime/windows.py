"""Makes redirected output behave on Windows as it does on other systems."""

import errno
import io
import os
import sys
from typing import Any


class _Output(io.FileIO):
    """A file or pipe that raises `BrokenPipeError` when its reader has left."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL:  # as Windows reports a closed pipe
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
            raise


def prepare_redirects() -> None:
    """Write files and pipes in UTF-8, unless PYTHONIOENCODING names another encoding.

    Python would use the system's code page, which lacks the letters of most languages. A console
    needs no help, because Python writes Unicode to it whatever its code page.
    """
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            stream.flush()
            encoding = stream.encoding if os.environ.get("PYTHONIOENCODING") else "utf-8"
            buffer = io.BufferedWriter(_Output(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(buffer, encoding, line_buffering=name == "stderr"))
