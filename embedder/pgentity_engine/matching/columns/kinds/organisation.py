"""Firms and institutions. Their legal forms are among the rules that all wordy kinds share."""

import re

from pgentity_engine.matching.columns.kinds.kind import Kind
from pgentity_engine.matching.columns.sample import Sample, names
from pgentity_engine.matching.columns.spelling.wording import common_phrases, rewrite_words

_NAMES = names(
    """company organisation organization org firm business employer supplier vendor manufacturer merchant
    publisher institution affiliation corporation issuer utility brewery factory firma firmenname unternehmen
    hersteller lieferant societe entreprise raisonsociale fournisseur empresa razonsocial razaosocial
    proveedor azienda ragionesociale bedrijf bedrijfsnaam foretag sirket gongsi"""
)
_OTHER = names("type size status category sector industry city town country state description id code")
_MARKERS = names(
    """ltd limited inc incorporated corp corporation co company plc llc llp lp pty pvt gmbh ag kg ohg sa sarl
    sas srl spa sl ltda bv nv ab oy aps sp spolka sro kft ooo oao zao pao sti bhd holdings group partners
    associates university institute foundation association society bank council department ministry agency"""
)
_DOTTED = re.compile(r".* (?:s\.a|s\.l|s\.r\.[lo]|s\.p\.a|[bn]\.v|a/s|e\.v)\b|.*(?:gongsi|huishe)")
_WORDY = re.compile(r".*?[a-z]{2}")


def _detect(sample: Sample) -> bool:
    if sample.length > 12 or not sample.allows(_WORDY):
        return False
    if sample.named(_NAMES) and not sample.ends_with(_OTHER):
        return True
    return sample.length >= 1.5 and sample.share_with(_MARKERS) + sample.share(_DOTTED) >= 0.25


ORGANISATION = Kind("organisation", _detect, rewrite_words, common_phrases)
