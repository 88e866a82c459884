"""Enough common names, from many countries, to tell that a column holds people."""

from functools import cache

from pgentity_engine.matching.columns.nicknames import formal_and_short
from pgentity_engine.matching.columns.sample import names

_GIVEN = names(
    """aaliyah abdul abdullah adriana agnieszka ahmad ahmed ahmet aiko aisha akira alba alberto alejandra
    alejandro aleksandr aleksandra aleksey alessandra alessandro ali alain alvaro amber amina amir amit ana
    anders andre andrea andreas andres andrey andrzej anil anja anke anna anne annika antoine antonio arjun
    astrid ayse bartosz beatriz bernd birgit bjorn brigitte bruno camille carlos carmen chiara chloe christian
    christophe clara claudia cristina daniela davide deepak diego dieter dirk dmitriy eduardo ekaterina elena
    elif elke emilia emma emre enrique erik ethan eva ewa fabio fatima fatma federico felix fernanda fernando
    florian francesca francesco francisco francois francoise freya gabriela gerhard giorgio giovanni giulia
    giuseppe grzegorz guillaume gunter hana hans hassan heike heinz helga helmut hiroshi horst hugo hussein
    ibrahim igor ines ingrid irina isabel isabelle ivan jacek jacques jakub jan jana javier jean jens jesus
    jiri joanna joao joaquin johan johann jonas jorg jorge jose juan julia julien jurgen kai karin karl
    katarzyna katharina katrin kenji klaus krzysztof lars laura laurent lea lena leon liam lorenzo luca lucas
    lucia luigi luis luisa luiz lukas lukasz magdalena malgorzata manfred manuel marc marcel marcin marco
    marcos marek maria marie mario markus marta martina mateusz mathieu matteo matthias maya mehmet mia michal
    michel miguel mikhail mohamed mohammad mohammed monika monique muhammad mustafa nadia natalia nathalie
    nicolas nikolay nils nina noah nora olga oliver olivia omar oscar pablo paola paolo pascal patrice paula
    paulo pavel pawel pedro petr petra philippe pierre pieter pilar piotr pooja priya rafael rahul raj rajesh
    ralf ramon raquel raul ravi renate ricardo roberto rodrigo rosa sabine sanjay sara sergey sergio silvia
    sofia sophie stefan stefano stephane sunil susanne svetlana sven sylvie takashi tatyana thierry tiago
    tomas tomasz ursula uwe valentina vladimir werner willem wojciech wolfgang yuki yusuf yves zara zeynep zoe
    zofia brian kevin jason justin ryan tyler kyle scott sean ashley brittany heather karen lisa megan nicole
    tiffany"""
)
FAMILY_NAMES = names(
    """smith johnson williams brown jones miller davis wilson anderson taylor moore jackson martin lee
    thompson white harris clark lewis robinson walker young allen wright hill green adams nelson baker hall
    campbell mitchell carter roberts evans davies edwards hughes turner phillips parker collins stewart morris
    murphy kelly cook rogers garcia rodriguez martinez hernandez lopez gonzalez perez sanchez ramirez torres
    flores rivera gomez diaz fernandez ruiz moreno jimenez silva santos oliveira souza pereira costa ferreira
    alves rodrigues muller mueller schmidt schneider fischer weber meyer wagner becker schulz hoffmann koch
    richter bernard dubois durand moreau lefebvre leroy petit rossi russo ferrari esposito bianchi romano
    ricci jansen vries bakker visser nowak kowalski wisniewski wojcik novak ivanov smirnov petrov andersson
    johansson hansen nielsen jensen yilmaz kaya demir wang li zhang liu chen yang huang zhao wu zhou kim choi
    nguyen tran sato suzuki takahashi tanaka watanabe singh kumar sharma patel shah khan"""
)
HAN_FAMILY_NAMES = (
    "王李张張刘劉陈陳杨楊黄黃赵趙周吴吳徐孙孫马馬朱胡郭何林罗羅高郑鄭梁谢謝宋唐许許韩韓冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶"
    "程苏魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛段雷侯龙史陶黎贺顾毛郝龚邵万钱严武戴莫孔汤柳章佐鈴渡伊"
)


@cache
def given_names() -> frozenset[str]:
    # Nicknames are left out, as many are common words: Art, Bill, Red.
    return _GIVEN | {formal for formal, _ in formal_and_short() if len(formal) > 3}
