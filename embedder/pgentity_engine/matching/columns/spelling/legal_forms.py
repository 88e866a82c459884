"""The legal forms of firms, each as one short word."""

from pgentity_engine.matching.columns.spelling.phrases import LATER, Phrases, listed

_FORMS = """ltd: limited, ltee, limitee; inc: incorporated, incorporee; corp: corporation, corpn; co: company,
    compagnie, compania, companhia, cie, cia; plc: public limited company, public ltd co; llc: limited
    liability company, limited liability co, ltd liability co; llp: limited liability partnership; lp: limited
    partnership; pllc: professional limited liability company; pty: proprietary; pvt: private; cic: community
    interest company; bhd: berhad; sdn: sendirian; gmbh: gesellschaft mit beschrankter haftung, gesellschaft
    mit beschraenkter haftung, gesellschaft mbh, ges mbh, ges m b h, gesmbh, mbh; ag: aktiengesellschaft; kg:
    kommanditgesellschaft; kgaa: kommanditgesellschaft auf aktien; ohg: offene handelsgesellschaft; ev:
    eingetragener verein; ug: unternehmergesellschaft, ug haftungsbeschrankt; gbr: gesellschaft burgerlichen
    rechts; eg: eingetragene genossenschaft; se: societas europaea; sa: societe anonyme, sociedad anonima,
    sociedade anonima, spolka akcyjna, societate pe actiuni; sarl: societe a responsabilite limitee, sa rl;
    sas: societe par actions simplifiee; eurl: entreprise unipersonnelle a responsabilite limitee; snc:
    societe en nom collectif, societa in nome collettivo; sl: sociedad limitada; slu: sociedad limitada
    unipersonal; srl: societa a responsabilita limitata, sociedad de responsabilidad limitada, s de rl, s de r
    l, societate cu raspundere limitata; spa: societa per azioni; ltda: limitada, lda; cv: de cv, de c v, de
    capital variable, commanditaire vennootschap; bv: besloten vennootschap; nv: naamloze vennootschap; vof:
    vennootschap onder firma; ab: aktiebolag, aktiebolaget; oy: osakeyhtio; oyj: julkinen osakeyhtio; as:
    aktieselskab, aksjeselskap, akciova spolecnost, anonim sirketi; asa: allmennaksjeselskap; aps:
    anpartsselskab; spzoo: spolka z ograniczona odpowiedzialnoscia, sp z o o, sp z oo, sp zoo, sp zo o, spolka
    z o o; spj: spolka jawna, sp j; spk: spolka komandytowa, sp k; sro: spolecnost s rucenim omezenym,
    spolocnost s rucenim obmedzenym, spol s r o, spol sro; kft: korlatolt felelossegu tarsasag; zrt:
    zartkoruen mukodo reszvenytarsasag; doo: drustvo s ogranicenom odgovornoscu; sti: sirketi; jsc: joint
    stock company; ojsc: open joint stock company; pjsc: public joint stock company; kk: kabushiki kaisha,
    kabushiki gaisha; ooo: obshchestvo s ogranichennoy otvetstvennostyu; oao: otkrytoe aktsionernoe
    obshchestvo; zao: zakrytoe aktsionernoe obshchestvo; pao: publichnoe aktsionernoe obshchestvo"""


def legal_forms() -> Phrases:
    found = listed(_FORMS)
    # Dotted letters that open a value are someone's initials.
    return found | {" ".join(short): (short, LATER) for short, _ in found.values()}
