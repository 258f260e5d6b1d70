"""Converts values on their way to PostgreSQL and back."""

from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int8BinaryDumper, Int8Dumper


class _TextDumper(Dumper):
    """Escapes NUL, which `text` cannot hold, as U+0001 U+0001, and U+0001 as U+0001 U+0002."""

    oid = psycopg.adapters.types["text"].oid

    def dump(self, obj: str) -> bytes:
        return obj.replace("\1", "\1\2").replace("\0", "\1\1").encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace("\1\1", "\0").replace("\1\2", "\1")


ADAPTERS = AdaptersMap(psycopg.adapters)
ADAPTERS.register_dumper(str, _TextDumper)
ADAPTERS.register_loader("text", _TextLoader)
# Every int is sent as int8, or a statement would be prepared again for each size of number.
ADAPTERS.register_dumper(int, Int8Dumper)
ADAPTERS.register_dumper(int, Int8BinaryDumper)


def row_class(result: PGresult) -> type[tuple[Any, ...]]:
    """Returns the class for a result's rows, which can be read by position or by name."""
    return _row_class(tuple(map(result.fname, range(result.nfields))))


@lru_cache(maxsize=512)
def _row_class(names: tuple[bytes | None, ...]) -> type[tuple[Any, ...]]:
    positions = {(name or b"").decode(): number for number, name in enumerate(names)}
    item = tuple.__getitem__

    class Row(tuple[Any, ...]):
        __slots__ = ()

        def __getitem__(self, key: Any) -> Any:
            return item(self, positions[key] if type(key) is str else key)

    return Row
