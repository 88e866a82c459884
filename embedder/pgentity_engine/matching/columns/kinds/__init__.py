"""The kinds of column. Each says how it is told, and how its values are brought to one spelling."""

from pgentity_engine.matching.columns.kinds import (
    address,
    bookkeeping,
    category,
    coordinate,
    date,
    email,
    identifier,
    locality,
    number,
    organisation,
    person,
    phone,
    postcode,
    text,
)

#: In the order in which they are tried: those that values can prove come first.
IN_ORDER = (
    bookkeeping.BOOKKEEPING,
    email.EMAIL,
    postcode.POSTCODE,
    date.BIRTH_DATE,
    date.DATE,
    coordinate.COORDINATE,
    phone.PHONE,
    address.ADDRESS,
    number.AMOUNT,
    identifier.IDENTIFIER,
    organisation.ORGANISATION,
    locality.LOCALITY,
    person.GIVEN_NAME,
    person.FAMILY_NAME,
    person.PERSON_NAME,
    category.CATEGORY,
    number.NUMBER,
    text.FREE_TEXT,
    text.TITLE,
    text.TEXT,
    bookkeeping.IGNORE,
)
BY_NAME = {kind.name: kind for kind in IN_ORDER}
