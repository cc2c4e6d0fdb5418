"""Judges for the programming and query language packs.

SQL and Lua inputs are run, because an interpreter stops at its first runtime error and the rest of the input is wasted.
The other languages can reach the machine, so their inputs are only parsed or compiled.
"""

import warnings
from contextlib import closing

from judge import Judge, exits_cleanly

STEP_LIMIT = 1_000_000

# Runs standard input with no access to files or processes.
LUA_RUNNER = f"""
local chunk = assert(load(io.read("a"), "=input", "t"))
local exit = os.exit
os = {{clock = os.clock, date = os.date, difftime = os.difftime, time = os.time}}
io, package, require, dofile, loadfile = nil
debug.sethook(function() exit(1) end, "", {STEP_LIMIT})
chunk()
"""


def sqlite_runs(data: bytes) -> bool:
    import sqlite3

    def refuse_files(action: int, file_name: str | None, *_: str | None) -> int:
        opens_file = action == sqlite3.SQLITE_ATTACH and file_name not in ("", ":memory:")
        return sqlite3.SQLITE_DENY if opens_file else sqlite3.SQLITE_OK

    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.set_authorizer(refuse_files)
        database.set_progress_handler(lambda: True, STEP_LIMIT)
        try:
            database.executescript(data.decode())
        except (sqlite3.Error, ValueError):
            return False
    return True


def python_compiles(data: bytes) -> bool:
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(data, "input", "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return False
    return True


def command_judge(parser: str, package: str, argv: list[str]) -> Judge:
    return Judge(parser, lambda data: exits_cleanly(argv, data), (package,))


JUDGES: dict[str, Judge] = {
    "c": command_judge("gcc -fsyntax-only", "gcc", ["gcc", "-std=gnu2x", "-fsyntax-only", "-w", "-x", "c", "-"]),
    "javascript": command_judge("node --check", "nodejs", ["node", "--check", "-"]),
    # With no input to filter, jq compiles the program and runs nothing.
    "jq": command_judge("jq, compile only", "jq", ["jq", "--from-file", "@@", "/dev/null"]),
    "lua": command_judge("Lua 5.4, run to the end", "lua5.4", ["lua5.4", "-e", LUA_RUNNER]),
    "python": Judge("CPython compile()", python_compiles),
    "ruby": command_judge("ruby -c", "ruby", ["ruby", "--disable-gems", "-W0", "-c"]),
    "shell": command_judge("bash -n", "bash", ["bash", "-O", "extglob", "-n"]),
    "sql": Judge("SQLite, run to the end", sqlite_runs),
}
