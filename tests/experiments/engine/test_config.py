import pytest

from kinlearn.experiments.engine.config import read_toml
from kinlearn.inputs import InputError


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        *((title, "utf-8") for title in ("√T", "é", "ζ → 0", "日本")),
        ("√T", "utf-8-sig"),
        ("√T", "utf-16"),
        ("Müller €5", "cp1252"),
    ],
)
@pytest.mark.parametrize("comments", [0, 30_000])
def test_a_title_is_read_as_typed(tmp_path, title, encoding, comments):
    text = (
        "# a comment\n" * comments + f'title = "{title}"\nproblem = "oboe"\nlearners.Uniform = {{}}'
    )
    (tmp_path / "mine.toml").write_text(text, encoding=encoding)
    assert read_toml(tmp_path / "mine.toml").title == title


def test_a_file_that_is_not_text_is_refused(tmp_path):
    (tmp_path / "mine.toml").write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="not text"):
        read_toml(tmp_path / "mine.toml")
