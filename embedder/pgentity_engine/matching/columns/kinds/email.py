"""Email addresses."""

import re

from pgentity_engine.matching.columns.column import Column
from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.blanks import COMMON, DOUBTFUL, WORDS, phrases

_NAMES = names("email mail emailaddress courriel correo eposta epost")
_ADDRESS = re.compile(r"(?:[^@]{0,40}<)?[^@ ]+ ?@ ?[^@ ]+(?:$|[,;])")
_TAG = re.compile(r"\+(?<=[0-9a-z]\+)[^@\x1f ]{0,64}(?=@)")
# Whatever the domain. `test` and `na` are not here, as someone may really have them.
_NOBODY = re.compile(
    r"\x1f *(?:no[-_.]?(?:e-?mail|mail|reply|ne|body|address|tiene)|do[-_.]?not[-_.]?reply"
    r"|unknown|null|dummy|n/a"
    r"|not[-_.]?(?:provided|given|available|known)|keine?(?:mail|email)?|sin[-_.]?correo|sem[-_.]?email"
    r"|refused|declined|placeholder|x{3,})@[^\x1f]*"
)
_LISTED = phrases(
    """test@test.com, test@example.com, test@email.com, test@gmail.com, email@email.com, email@example.com,
    example@example.com, user@example.com, na@na.com, no@no.com, no@email.com, a@a.com, x@x.com, abc@abc.com,
    asdf@asdf.com, fake@fake.com, no email, no mail, noemail"""
)


def _detect(sample: Sample) -> bool:
    return sample.allows(_ADDRESS, 0.3) if sample.named(_NAMES) else sample.mostly(_ADDRESS)


def _rewrite(text: str, column: Column) -> str:
    text = _TAG.sub("", text.replace("mailto:", "").replace("@googlemail.", "@gmail."))
    return _NOBODY.sub("\x1f", "\x1f" + text)[1:]


EMAIL = Kind("email", _detect, _rewrite, placeholders=COMMON + DOUBTFUL + WORDS + _LISTED, personal=True)
