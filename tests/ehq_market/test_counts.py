import pytest

from ehq_market import EhqError
from ehq_market.config.settings import Settings, read_config


@pytest.mark.parametrize(
    ("text", "count"),
    [
        *[(text, 1000) for text in ("1000", "1,000", "1_000", "1 000", "1k", "1e3", " 1K ")],
        *[(text, 2_500_000) for text in ("2,500,000", "2.5M", "2.500m", "2.5e6", "2,500k")],
        ("9007199254740993e0", 2**53 + 1),
    ],
)
def test_a_count_is_read_as_people_write_it(text, count):
    assert Settings.of({"steps": text}).steps == count


@pytest.mark.parametrize("text", ["1.000", "1.000.000", "1,5", "1,00", "1.5", "1,5M", "k", "1e999"])
def test_a_count_that_is_ambiguous_or_not_whole_is_refused(text):
    with pytest.raises(EhqError, match="steps should"):
        Settings.of({"steps": text})


def test_a_point_in_a_config_file_is_as_ambiguous_as_in_a_flag(tmp_path):
    config = tmp_path / "run.toml"
    config.write_text("steps = 1e6\ntimeout = 1.000\n[option]\nslip = 0.100")
    settings = Settings.of(read_config(config))
    assert (settings.steps, settings.timeout, settings.options) == (10**6, 1, {"slip": 0.1})
    config.write_text("steps = 1.000")
    with pytest.raises(EhqError, match="1000"):
        Settings.of(read_config(config))
