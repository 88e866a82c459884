"""What goes in one end of a spool, a socket or an array literal comes out of the other."""

import socket

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pgentity_engine.core.literals import Texts, array_literal
from pgentity_engine.protocol import wire

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('"\\,{} '))


@given(st.lists(st.lists(texts | st.none())))
def test_a_spool_keeps_its_columns_apart(tmp_path, batches):
    spool = wire.Spool.create(str(tmp_path))
    for batch in batches:
        spool.write_strings("one", batch)
        spool.write("other", b"\0\xff")
    assert list(spool.batches("one")) == batches
    assert list(spool.batches("one", only={1})) == batches[1:2]
    assert not list(tmp_path.iterdir())


@given(st.dictionaries(texts, texts | st.integers()))
def test_a_message_arrives_whole(message):
    near, far = socket.socketpair()
    with far:
        with near:
            wire.send(near, message)
        assert wire.receive(far) == (message, [])
        with pytest.raises(ConnectionError):
            wire.receive(far)


@given(st.lists(texts), st.lists(st.floats(-1e6, 1e6)), st.lists(st.integers(-(2**40), 2**40)))
def test_postgresql_reads_array_literals_as_written(db, strings, floats, integers):
    packed = Texts.pack(["".join(string + "\0" for string in strings).encode()])
    assert db.value("SELECT %s::text[]", array_literal(packed[::-1])) == strings[::-1]
    assert db.value("SELECT %s::text[]", array_literal([*strings, None])) == [*strings, None]
    assert db.value("SELECT %s::float8[]", array_literal(np.array(floats))) == pytest.approx(floats, abs=1e-9)
    assert db.value("SELECT %s::int8[]", array_literal(np.array(integers, np.int64))) == integers
