import pytest

from recognizer.formats import DataChoices
from recognizer.formats.xml import marks, pagexml
from recognizer.formats.xml.parsing import parse_xml
from synthgen.common.errors import UserError
from tests.recognizer.formats.xml.drawn_page import FEET, TEXTS, alto_xml, lines, page_xml


@pytest.mark.parametrize(
    "xml",
    [
        """<PcGts><Page><ReadingOrder><OrderedGroup><RegionRefIndexed index="10" regionRef="a"/>
        <OrderedGroupIndexed index="9"><RegionRefIndexed index="0" regionRef="b"/></OrderedGroupIndexed>
        </OrderedGroup></ReadingOrder>{}</Page></PcGts>""",
        """<alto><ReadingOrder><OrderedGroup><ElementRef REF="b"/><ElementRef REF="a"/></OrderedGroup></ReadingOrder>
        <Layout><Page>{}</Page></Layout></alto>""",
    ],
    ids=["page", "alto"],
)
def test_lines_come_in_the_stated_order(xml, read):
    regions = "".join(
        f'<Region id="{name}"><TextLine HPOS="40" VPOS="{foot - 32}" WIDTH="420" HEIGHT="42">'
        f'<Baseline points="45,{foot} 455,{foot}"/><String CONTENT="{name}"/>'
        f"<TextEquiv><Unicode>{name}</Unicode></TextEquiv></TextLine></Region>"
        for name, foot in zip("cab", FEET, strict=False)
    )
    assert [record.text for record in read(xml.format(regions))] == ["b", "a", "c"]


def one_line(attributes, content, status=None):
    xml = page_xml(lines()[:2], status=status)
    start, end = xml.index("<TextEquiv"), xml.index("</TextLine>")
    return (xml[:start] + content + xml[end:]).replace('id="l0"', attributes)


def equiv(text, attributes=""):
    return f"<TextEquiv {attributes}><Unicode>{text}</Unicode></TextEquiv>"


MARK = marks.page_mark("tlie", "0.400")


@pytest.mark.parametrize(
    ("attributes", "content", "status", "expected"),
    [
        ("", equiv("tlie", 'conf="0.4"'), None, None),
        ("", equiv("tlie", 'index="1"'), None, None),
        ("", f"<Word>{equiv('tlie', 'conf=' + repr('0.9'))}</Word>", None, None),
        ("", equiv("tlie", 'conf="0.4"') + equiv("the"), None, "the"),
        ("", equiv("the", 'conf="0.4"'), "GT", "the"),
        (f'custom="{MARK}"', equiv("tlie"), None, None),
        (f'custom="{MARK}"', equiv("the", 'conf="0.4"'), None, "the"),
        (f'custom="{MARK}"', equiv("the", 'conf="0.4000000059604645"'), None, "the"),
        (f'custom="{MARK}"', equiv("the"), None, "the"),
        (f'custom="{MARK}"', equiv("thee", 'conf="0.93"'), None, None),
        (f'custom="{MARK}"', equiv("thee", 'index="1"'), None, None),
        (f'custom="{MARK}"', equiv("the", 'conf="0.93"'), "GT", "the"),
        (f'custom="{MARK[:-1]}status:DONE;}}"', equiv("thee", 'conf="0.93"'), "DONE", None),
        (f'custom="{MARK[:-1]}status:DONE;}}"', equiv("tlie"), "DONE", None),
        ('custom="textStyle {offset:2; length:3;strikethrough:true;}"', equiv("a big, red hen"), None, "a, red hen"),
        ("", f'<Word>{equiv("a")}</Word><Word>{equiv("b")}<TextStyle strikethrough="true"/></Word>', None, "a"),
        ("", equiv("har\xad"), None, "har-"),
    ],
)
def test_which_text_of_a_line_is_its_label(read, attributes, content, status, expected):
    records = read(one_line(attributes, content, status))
    assert [record.text for record in records] == [*filter(None, [expected]), TEXTS[1]]
    everything = DataChoices(accept_machine_text=True, keep_struck_text=True)
    assert len(read(one_line(attributes, content, status), choices=everything)[0].text) >= len(expected or "tlie")


def strings(*parts):
    """Each part is a tag of its own, or a text with the place where it starts and ends."""
    string = '<String CONTENT="{}" HPOS="{}" WIDTH="{}" HEIGHT="40"/>'
    return "".join(part if isinstance(part, str) else string.format(*part[:2], part[2] - part[1]) for part in parts)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (strings(("sailed", 0, 90), (",", 90, 99), "<SP/>", ("at", 99, 130)), "sailed, at"),
        (strings(("sailed", 0, 90), (",", 90, 99), ("at", 99, 130), ("last", 125, 200)), "sailed, at last"),
        (strings(("quoi", 0, 90), ("?", 110, 120)), "quoi ?"),
        (strings(("har", 0, 90), '<HYP CONTENT="&#173;"/>'), "har-"),
        (strings(("cap-", 0, 90), '<HYP CONTENT="-"/>'), "cap-"),
        ('<String CONTENT="a"/><String CONTENT="b" STYLE="strikethrough"/><String CONTENT="c"/>', "a c"),
    ],
)
def test_the_parts_of_an_alto_line(read, content, expected):
    line = f'<TextLine HPOS="40" VPOS="28" WIDTH="420" HEIGHT="42">{content}</TextLine>'
    assert read(f"<alto><Layout><Page>{line}</Page></Layout></alto>")[0].text == expected


def test_confidences_in_alto_mark_a_machine_unless_they_are_few_and_high(read):
    def scored(count, confidence):
        return alto_xml(4).replace("CONTENT='line'", f"CONTENT='line' WC='{confidence}'", count)

    assert [len(read(scored(2, confidence))) for confidence in (0.98, 0.5)] == [10, 8]
    with pytest.raises(UserError, match="a machine has read"):
        read(scored(10, 0.98))


def test_the_order_in_transkribus_s_custom_attribute(read):
    xml = page_xml(lines())
    for number in range(len(TEXTS)):
        xml = xml.replace(f'id="l{number}"', f'custom="readingOrder {{index:{20 - 2 * number};}}"')
    assert [record.text for record in read(xml)] == TEXTS[::-1]


def test_a_line_that_only_its_pages_status_marks_may_have_been_typed():
    xml = one_line("", equiv("tlie", 'conf="0.4"'), "IN_PROGRESS")
    found = pagexml.parse(parse_xml(xml.encode(), "it")).lines
    assert [(line.is_machine, line.may_be_typed) for line in found] == [(True, False), (True, True)]
