"""The arguments of `pgentity block`, `dedupe`, `train-linker` and `link`. It imports nothing slow."""

import argparse
import json
import math
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_INPUTS = (
    "An input is a CSV or Parquet file, - for standard input, or else a table or view. "
    "The work is done on this machine, so a server needs no extension, and files need no server."
)

Command = Callable[..., argparse.ArgumentParser]


def add_commands(command: Command, embedded: argparse.ArgumentParser) -> None:
    def job(function: str, name: str, about: str) -> argparse.ArgumentParser:
        parser = command(lambda args: pkgutil.resolve_name(function)(args), name, about, embedded)
        parser.epilog = _INPUTS
        return parser

    block = job("pgentity.local.blocking:block", "block", "find the rows of two files or tables that match")
    block.add_argument("left", type=_input, metavar="A", help="each of its rows gets up to k candidates")
    block.add_argument(
        "right", type=_input, metavar="B", nargs="?", help="where to look; without it, A is deduplicated"
    )
    _search(block)
    right = block.add_argument_group("for B, where it differs from A")
    right.add_argument("--right-key", metavar="COLUMN")
    right.add_argument("--right-columns", metavar="A,B", action="append")
    right.add_argument("--right-partition-by", metavar="A,B", action="append")

    dedupe = job("pgentity.local.blocking:block", "dedupe", "find the duplicates in one file or table")
    dedupe.add_argument("left", type=_input, metavar="A", help="each pair of its rows comes once")
    dedupe.set_defaults(right=None, right_key=None, right_columns=None, right_partition_by=None)
    _search(dedupe)

    train = job("pgentity.local.linking:train", "train-linker", "train a linker, and keep it in a file")
    train.add_argument("linker", type=Path, help="the file to write, such as places.safetensors")
    train.add_argument(
        "--entities", type=_input, required=True, help="id, title, [description], [types], [popularity]"
    )
    train.add_argument("--aliases", type=_input, help="alias, entity_id, [count]")
    train.add_argument("--relations", type=_input, help="subject, relation, object")
    train.add_argument("--documents", type=_input, help="id, text")
    train.add_argument("--mentions", type=_input, help="document_id, start_pos, length, entity_id")
    train.add_argument("--options", type=_json, metavar="JSON", help="as in train_linker")

    link = job("pgentity.local.linking:link", "link", "find the catalogue entries that texts mention")
    texts = link.add_mutually_exclusive_group(required=True)
    texts.add_argument(
        "source", type=_input, nargs="?", help="a file or table of texts, or a .txt file of one a line"
    )
    texts.add_argument("--text", help="link this one text")
    link.add_argument("--linker", type=Path, required=True, metavar="FILE", help="from train-linker")
    link.add_argument("--text-column", metavar="COLUMN", help="default: text")
    _keys(link)
    link.add_argument("--mentions", type=_input, help="link only these spans: document_id, start_pos, length")
    link.add_argument("--min-score", type=_score, metavar="SCORE", help="0 turns abstention off")
    link.add_argument("--top", type=int, default=1, metavar="N", help="candidates a mention (default: 1)")

    for parser in (block, dedupe, link):
        _output(parser)
    for parser in (block, dedupe, train, link):
        _surroundings(parser)


def _search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", "--k", type=int, default=10, help="candidates for each row (default: 10)")
    parser.add_argument("--min-score", type=_score, metavar="SCORE", help="0.5 keeps the likely matches")
    _keys(parser)
    parser.add_argument("--columns", metavar="A,B", action="append", help="what to compare (default: all)")
    parser.add_argument("--partition-by", metavar="A,B", action="append", help="pair only rows that agree")
    parser.add_argument("--method", default="auto", help="as in block_tables (default: auto)")
    parser.add_argument("--options", type=_json, metavar="JSON", help="as in block_tables")
    parser.add_argument(
        "--labels", type=_input, help="known pairs to learn from: left_id, right_id, is_match"
    )
    parser.add_argument("--rule-pairs", type=_input, help="pairs to add to the result: left_id, right_id")


def _keys(parser: argparse.ArgumentParser) -> None:
    keys = parser.add_mutually_exclusive_group()
    keys.add_argument("--key", metavar="COLUMN", help="what identifies a row (default: primary key, or id)")
    keys.add_argument("--number-rows", action="store_true", help="know a file's rows by number, from 1")


def _output(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output (default: CSV on standard output)")
    where = group.add_mutually_exclusive_group()
    where.add_argument("-o", "--output", type=Path, metavar="FILE", help="a .csv, .tsv or .parquet file")
    where.add_argument("--into", metavar="TABLE", help="a table to make, or to refresh")
    group.add_argument("--verbatim", action="store_true", help="do not guard CSV cells against spreadsheets")
    group.add_argument("--bom", action="store_true", help="mark CSV as UTF-8, which Excel needs")


def _surroundings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dsn", help="the server of the tables (default: the embedded one)")
    parser.add_argument(
        "--encoding",
        action="append",
        default=[],
        metavar="[FILE=]NAME",
        help="of one CSV file or of all, such as cp1252 (default: utf-8)",
    )
    parser.add_argument("--delimiter", type=_delimiter, help="of CSV files (default: as in the header)")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="a setting, such as threads=4"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress and no summary")


def _input(name: str) -> str:
    return "/dev/stdin" if name == "-" else name


def _score(text: str) -> float:
    with suppress(ValueError):
        if math.isfinite(score := float(text)):
            return score
    raise argparse.ArgumentTypeError(f"{text} is not a finite number")


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None


def _delimiter(text: str) -> str:
    if len(text := "\t" if text in ("tab", "\\t") else text) != 1 or text in '"\r\n':
        raise argparse.ArgumentTypeError("give one character, or the word tab")
    return text
