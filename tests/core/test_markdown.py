"""Users' text stays text in Markdown."""

from impasto_core.markdown import escape, table


def test_syntax_is_escaped_but_an_underscore_inside_a_word_is_not():
    assert escape("_a_b_ [x](y)\n#1 @me") == r"\_a_b\_ \[x\](y) \#1 \@me"


def test_rows_past_the_limit_are_counted():
    assert table(["n"], [["a|b"], [2], [3]], limit=1) == "| n |\n|---|\n| a\\|b |\n\nAnd 2 more."
