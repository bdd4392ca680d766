"""Running a query over a frame in SQLite, DuckDB and a PostgreSQL server of the tests' own."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

_TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _create(frame, table):
    def kind(dtype):
        if getattr(dtype, "time_zone", None):
            return "TIMESTAMPTZ"
        return "BIGINT" if dtype.is_integer() else _TYPES.get(dtype.base_type(), "TEXT")

    columns = ", ".join(f"{quoted(name)} {kind(dtype)}" for name, dtype in frame.schema.items())
    return f"CREATE TABLE {quoted(table)} ({columns})"


def _columns(cursor):
    names, rows = [each[0] for each in cursor.description], cursor.fetchall()
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def in_sqlite(query, frame, table="cases"):
    rows = ([str(v) if isinstance(v, date) else v for v in row] for row in frame.iter_rows())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(_create(frame, table))
        marks = ", ".join("?" * frame.width)
        database.executemany(f"INSERT INTO {quoted(table)} VALUES ({marks})", rows)
        return _columns(database.execute(query))


def in_duckdb(query, frame, table="cases"):
    import duckdb

    with duckdb.connect(config={"threads": 1}) as database:
        database.register("given", frame.to_arrow())
        database.execute(f"CREATE TABLE {quoted(table)} AS SELECT * FROM given")
        return _columns(database.execute(query))


def postgresql_programs():
    """Return the folder of PostgreSQL's server programs, or None."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return next((Path(path).parent for path in found if path), None)


@contextmanager
def postgresql(programs):
    """Start a server on a socket in a new folder, and yield a function like `in_sqlite`."""
    import psycopg

    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *words):
            command = [programs / program, "-D", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        def run(query, frame, table="cases"):
            with connection.transaction(force_rollback=True), connection.cursor() as cursor:
                cursor.execute(_create(frame, table))
                with cursor.copy(f"COPY {quoted(table)} FROM STDIN") as copy:
                    for row in frame.iter_rows():
                        copy.write_row(row)
                return _columns(cursor.execute(query))

        call("initdb", "-U", "test", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-k {folder} -c listen_addresses= -c jit=off -c timezone=Asia/Kolkata"
        call("pg_ctl", "-w", "-l", f"{folder}/log", "-o", settings, "start")
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres") as connection:
                yield run
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


def assert_same(found, expected):
    """Check a query's columns against those of `predict`."""
    for cells in expected:
        if cells.dtype.is_float():
            # A model of many classes decides on scores that it has rounded to float32.
            np.testing.assert_allclose(np.array(found[cells.name], float), cells, 2e-6, 1e-9)
        else:
            assert found[cells.name] == cells.to_list(), cells.name
