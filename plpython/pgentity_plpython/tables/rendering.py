"""SQL that turns a value into text, the same under every DateStyle, TimeZone and locale."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from pgentity_plpython.session import Session

VECTORS = ("vector", "halfvec", "sparsevec")
# Types with lower OIDs are PostgreSQL's own and never change, so a process looks each up once.
_FIRST_CHANGEABLE = 10_000
TEXT = 25  # The type's fixed OID.
# The bytes of a UTF-8 character after its first, for a regular expression.
_LATER = r"\\x80-\\xbf"
_built_in: dict[int, dict[str, Any]] = {}

_TYPE = """
SELECT t.typname AS name, t.typtype AS kind, t.typbasetype AS base, t.typrelid AS fields,
       pg_catalog.format('%s.%I', t.typnamespace::pg_catalog.regnamespace, t.typname) AS quoted,
       CASE WHEN t.typcategory = 'A' THEN t.typelem END AS element, t.typcategory = 'S' AS textual,
       t.typlen = -1 AS varying, pg_catalog.getdatabaseencoding() = 'SQL_ASCII' AS in_bytes,
       (SELECT r.rngsubtype FROM pg_catalog.pg_range r WHERE r.rngtypid = t.oid) AS bound,
       (SELECT r.rngtypid FROM pg_catalog.pg_range r WHERE r.rngmultitypid = t.oid) AS range
FROM pg_catalog.pg_type t WHERE t.oid = $1::pg_catalog.oid
"""
_FIELDS = """
SELECT pg_catalog.quote_ident(attname) AS quoted, atttypid AS type FROM pg_catalog.pg_attribute
WHERE attrelid = $1::pg_catalog.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_EQUALS = """
SELECT o.oprnamespace::pg_catalog.regnamespace AS schema
FROM pg_catalog.pg_opclass c JOIN pg_catalog.pg_amop a ON a.amopfamily = c.opcfamily
JOIN pg_catalog.pg_operator o ON o.oid = a.amopopr
WHERE c.opcdefault AND c.opcintype = $1::pg_catalog.regtype AND o.oprname = '='
  AND a.amoplefttype = c.opcintype AND a.amoprighttype = c.opcintype
"""

_ISO = "pg_catalog.replace(pg_catalog.btrim(pg_catalog.to_json({0})::pg_catalog.text, '\"'), 'T', ' ')"
_UTC = _ISO.format("{0} AT TIME ZONE 'UTC'")
_NUMBER = "pg_catalog.trim_scale({0}::pg_catalog.numeric)::pg_catalog.text"
_JSON_LEAVES = """(SELECT pg_catalog.string_agg(leaf OPERATOR(pg_catalog.#>>) '{{}}', ' ')
  FROM pg_catalog.jsonb_path_query({0}::pg_catalog.jsonb,
    'strict $.** ? (@.type() != "object" && @.type() != "array")') leaf)"""

# The type json admits escapes that stand for no character: NUL, and half of a surrogate pair.
_CLEAN_JSON = r"""pg_catalog.regexp_replace(pg_catalog.replace({0}::pg_catalog.text, E'\\\\', E'\\u005c'),
  E'\\\\u0000|\\\\ud[89ab]..(?!\\\\ud[c-f])|(?<!\\\\ud[89ab]..)\\\\ud[c-f]..', ' ', 'gi')"""

_EXACT = {
    "date": _ISO,
    "timestamp": _ISO,
    "timestamptz": f"pg_catalog.textcat({_UTC}, CASE WHEN pg_catalog.isfinite({{0}}) THEN '+00' ELSE '' END)",
    "bytea": "pg_catalog.textcat(E'\\\\x', pg_catalog.encode({0}, 'hex'))",
}
_BY_VALUE = {
    "numeric": _NUMBER,
    "money": _NUMBER,
    "citext": "pg_catalog.lower({0}::pg_catalog.text)",
    "interval": _NUMBER.format("EXTRACT(epoch FROM {0})"),
}
_CONTENT = {
    "timestamp": f"pg_catalog.replace({_ISO}, ' 00:00:00', '')",
    "timestamptz": f"pg_catalog.replace({_UTC}, ' 00:00:00', '')",
    "float4": _NUMBER,
    "float8": _NUMBER,
    "json": _JSON_LEAVES.replace("{0}", _CLEAN_JSON),
    "jsonb": _JSON_LEAVES,
}


class Renderer:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._types = dict(_built_in)

    def type(self, oid: int) -> dict[str, Any]:
        """What the catalogue says of a type, or of the type under a domain."""
        if oid not in self._types:
            row = self._session.query(_TYPE, str(oid))[0]
            self._types[oid] = self.type(row["base"]) if row["kind"] == "d" else row
            if oid < _FIRST_CHANGEABLE:
                _built_in[oid] = row
        return self._types[oid]

    def name(self, oid: int) -> str:
        """For a cast that applies no limit of length and no constraint of a domain."""
        return self.type(oid)["quoted"]

    def equal(self, one: str, other: str, oid: int) -> str:
        """By the operator that an index would use. One of the caller's might keep what it is shown."""
        name, schema = self.name(oid), "pg_catalog"
        if not name.startswith("pg_catalog."):
            schema = next((row["schema"] for row in self._session.query(_EQUALS, name)), schema)
        return f"{one}::{name} OPERATOR({schema}.=) {other}"

    def is_opaque(self, oid: int) -> bool:
        """Whether values are vectors or bytes, which say nothing as text."""
        found = self.type(oid)
        if found["element"]:
            return self.type(found["element"])["name"] in ("float4", "float8", "bytea", *VECTORS)
        return found["name"] in ("bytea", *VECTORS)

    def exact(self, value: str, oid: int) -> str:
        """Text that casts back to the value."""
        return _EXACT.get(self.type(oid)["name"], "{0}::pg_catalog.text").format(value)

    def lasting(self, value: str, oid: int) -> str:
        """Like `exact`, and also under another session's settings. It needs the extension."""
        found = self.type(oid)
        swayed = (
            found["element"] or found["kind"] in "crm" or found["name"] in ("interval", "float4", "float8")
        )
        return f"pgentity.as_text({value})" if swayed else self.exact(value, oid)

    def may_be_long(self, oid: int) -> bool:
        return bool(self.type(oid)["varying"] and self.type(oid)["name"] != "numeric")

    def start(self, text: str, length: int) -> str:
        """SQL_ASCII counts bytes, so there the last character, which may have been cut, is left out."""
        if not self.type(TEXT)["in_bytes"]:
            return f"pg_catalog.substr({text}, 1, {length})"
        cut = f"pg_catalog.substr({text}, 1, {length + 1})"
        return f"pg_catalog.regexp_replace({cut}, E'[^{_LATER}][{_LATER}]*$', '')"

    def end(self, text: str, length: int) -> str:
        end = f"pg_catalog.right({text}, {length})"
        return (
            f"pg_catalog.regexp_replace({end}, E'^[{_LATER}]+', '')" if self.type(TEXT)["in_bytes"] else end
        )

    def by_value(self, value: str, oid: int) -> str:
        """Text that is the same for equal values, such as 1.5 and 1.50."""
        template = _BY_VALUE.get(self.type(oid)["name"])
        return template.format(value) if template else self.exact(value, oid)

    def content(self, value: str, oid: int, depth: int = 0) -> str:
        """The words in a value: for an array, a composite, a range or JSON, those of its members."""
        found = self.type(oid)
        if member := found["element"] or found["range"]:
            alias = f"member{depth}"
            inner = self.content(f"{alias}.value", member, depth + 1)
            return (
                f"(SELECT pg_catalog.string_agg({inner}, ' ')"
                f" FROM (SELECT pg_catalog.unnest({value}) AS value) {alias})"
            )
        if found["bound"]:
            parts = [(f"pg_catalog.{end}({value})", found["bound"]) for end in ("lower", "upper")]
        elif found["kind"] == "c":
            fields = self._session.query(_FIELDS, str(found["fields"]))
            parts = [(f"({value}).{field['quoted']}", field["type"]) for field in fields]
        else:
            template = _CONTENT.get(found["name"])
            return template.format(value) if template else self.by_value(value, oid)
        return f"pg_catalog.concat_ws(' ', {', '.join(self.content(*part, depth) for part in parts)})"


def key_part_sql(key: str, number: str) -> str:
    """One value of a row literal that has no NULL. A quoted one has its quotes and backslashes doubled."""
    return rf"""(SELECT pg_catalog.regexp_replace(COALESCE(m[1], m[2]), E'(["\\\\])\\1', E'\\1', 'g')
      FROM pg_catalog.regexp_matches({key}, '[(,](?:"((?:[^"]|"")*)"|([^,)"]+))', 'g') m
      OFFSET pg_catalog.int4mi({number}, 1) LIMIT 1)"""
