"""Perfetto's trace processor."""

import json
import os
import pathlib
import re

from support import execute

QUERY = pathlib.Path(__file__).with_name("query.js")


def select(path, sql):
    """The values of a query that has one column of text."""
    lines = execute("node", QUERY, os.environ["PERFETTO"], path, sql).lines
    return [line for line in lines if line]


def tables(path, **queries):
    """The rows of several queries, each without its "select", from one import that must have no errors."""
    queries["errors"] = "name, value from stats where severity != 'info' and value > 0"
    # The first "from" that is in no parentheses ends the columns.
    parts = [f"select json_array('{name}', " + re.sub(r"\sfrom (?![^(]*\))", ") from ", sql, count=1) for name, sql in queries.items()]
    found = {name: [] for name in queries}
    for name, *row in map(json.loads, select(path, " union all ".join(parts))):
        found[name].append(tuple(row))
    errors = found.pop("errors")
    assert not errors, errors
    return found
