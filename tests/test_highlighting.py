"""The HTML of entities, as a parser reads it."""

from html.parser import HTMLParser

import pytest

from fastcrf import Entity, Span, plot
from fastcrf._data.highlighting import choose_hues


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.open, self.parts, self.attributes = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.open.append(tag)
        self.attributes.append((tag, dict(attributes)))

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.parts.append((self.open[-1], data))


def test_a_script_stays_text():
    script = "<script>alert('&amp;\"{0}')</script>"
    text = f"{script} Ana{script}"
    picture = plot.entities(text, [Entity(len(script) + 1, len(text), script, f"Ana{script}", 0.25)])
    page = Page(str(picture))
    assert page.parts == [("div", f"{script} "), ("mark", f"Ana{script}"), ("bdi", script)]
    assert [tag for tag, _ in page.attributes] == ["div", "mark", "bdi"]
    assert page.attributes[1][1]["title"] == "probability 0.250"
    assert picture._repr_html_() == str(picture)


def test_gold_spans_in_any_order_and_a_tables_rows():
    page = Page(str(plot.entities("ab \ud800", iter([(1, 2, 7), {"start": 0, "end": 1, "label": "X", "text": "a"}]))))
    assert page.parts == [("mark", "a"), ("bdi", "X"), ("mark", "b"), ("bdi", "7"), ("div", " ?")]


def test_overlapping_entities_nest():
    page = Page(str(plot.entities("abcdef", [(2, 3, "in"), (0, 3, "out"), (2, 5, "across"), (5, 6, None)])))
    assert [data for _, data in page.parts] == ["ab", "c", "in", "out", "de", "across", "f", "?"]
    assert [tag for tag, _ in page.attributes].count("mark") == 5  # the one that crosses is in two parts
    assert page.open == []


def test_labels_have_their_own_colours_while_those_last():
    assert [len(set(choose_hues(range(count)).values())) for count in (5, 12, 40)] == [5, 12, 12]


@pytest.mark.parametrize(
    ("entities", "message"),
    [
        ([(0, 9, "A")], "does not lie"),
        ([Entity(0, 2, "A", "Bo", 1.0)], "another text"),
        ([Span(0, 1, "A", 1.0)], "counts tokens"),
        ([[(0, 1, "A")]], "not an entity"),
    ],
)
def test_entities_that_do_not_fit(entities, message):
    with pytest.raises(ValueError, match=message):
        plot.entities("Ana", entities)
