"""Text that a person would call the same word matches, in any script or Unicode form."""

import unicodedata

import pytest

from morse_core.service import procedures
from morse_core.types.log import Filter, IdRange
from tests.support import bodies, service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]

SAME = [
    ("🧪pytest failed", "pytest"),
    ("🧪pytest failed", "🧪"),
    ("⚠️careful", "careful"),
    (unicodedata.normalize("NFD", "Café 한글 ガイド"), "cafe 한글 ガイド"),
    ("ＡＰＩ ﬁle 𝐛𝐨𝐥𝐝 ｶﾞｲﾄﾞ", "api file bold ガイド"),
    ("STRASSE", "straße"),
    ("ΟΔΌΣ ЁЛКА", "οδος елка"),
    ("İSTANBUL ışık Łódź", "istanbul ISIK lodz"),
    ("كَتَبَ שָׁלוֹם", "كتب שלום"),
    ("data\u00adbase zero\u200bwidth", "database width"),
    ("“quoted”—and so…", "quoted and so"),
    ("हिन्दी में", "हिन्दी"),
    ("ພາສາລາວ 𠮷野家", "ລາວ 𠮷野"),
    ("snake_case v1.2 Deployed", "SNAKE_CASE v1.2 deploying"),
]
DIFFERENT = [("काम", "कम"), ("ガス", "カス"), ("pytests2", "pytest"), ("runway", "run")]


async def test_the_same_word_matches_and_can_be_deleted(box, api, web, room):
    for body, query in SAME:
        await api.send("web", body)
        assert body in bodies(await box.history(query=query)), query
    for body, query in DIFFERENT:
        await api.send("web", body)
        assert body not in bodies(await box.history(query=query)), query
    service = service_of(box)
    await procedures.carry_out(service, await service.maintenance.plan_reset())
    sql = "SELECT count(*) FROM search WHERE search MATCH 'pytest OR cafe OR api OR 한'"
    assert room.sql("SELECT count(*) FROM search" if room.database else sql) == [(0,)]


@pytest.mark.parametrize(
    "word", ["running", "deployment", "configuration", "Überprüfung", "policy"]
)
async def test_each_start_of_a_word_matches_as_it_is_typed(box, api, web, word):
    await api.send("web", f"the {word}")
    await api.send("web", "the other")
    for length in range(1, len(word) + 1):
        chosen = Filter(query=f"the {word[:length]}", unfinished=True)
        found = await service_of(box).queries.messages(chosen, IdRange(5))
        assert bodies(found) == [f"the {word}"], chosen.query
