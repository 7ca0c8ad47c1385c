import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from toolgate.core.tools.tokens import estimate

DEFINITION = (
    '{"name":"get_weather","description":"Get the current weather and a three-day forecast for a'
    ' city.","inputSchema":{"type":"object","properties":{"city":{"type":"string","description":'
    '"The name of the city"},"maxDays":{"type":"integer","minimum":1,"maximum":14}},'
    '"required":["city"]}}'
)
PROSE = (
    "Reads a file from the disk and returns its text. Long files are cut after 2000 lines, so pass"
    " an offset to read on from where the last call ended."
)
CHINESE = (
    "查询指定城市今天的天气，并返回温度、湿度和未来三天的预报。"
    "如果没有提供城市，则使用用户当前所在的位置。"
)
JAPANESE = "指定した都市の今日の天気を調べて、気温と湿度、三日間の予報を返します。"


@pytest.mark.parametrize(
    ("text", "o200k", "tolerance"),
    [(DEFINITION, 66, 0.1), (PROSE, 35, 0.1), (CHINESE, 31, 0.2), (JAPANESE, 29, 0.2)],
    ids=["definition", "prose", "chinese", "japanese"],
)
def test_the_estimate_is_near_the_real_count(text, o200k, tolerance):
    assert estimate(text) == pytest.approx(o200k, rel=tolerance)


@pytest.mark.parametrize("unit", ["a", "A", "7", "-", " ", "\n", "字", "🙂"])
def test_a_long_run_is_never_cheap(unit):
    assert estimate(unit * 1600) >= 100


@given(st.text(st.characters()))
@example("\ud800")
def test_any_text_costs_at_most_its_bytes(text):
    assert 0 <= estimate(text) <= len(text.encode(errors="surrogatepass"))
