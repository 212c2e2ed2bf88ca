import base64

from recognizer.leaks import LABELS, LearntLabels, label_filter
from recognizer.records import Dataset, Record

SPELT = str.maketrans("0123456789", "abcdefghij")
LINES = [f"Dear Ann, the {number}th parcel came".translate(SPELT) for number in range(500)]


def records(texts, split=None, **fields):
    return [Record(str(number), text, b"", split, **fields) for number, text in enumerate(texts)]


def test_a_filter_knows_its_lines_and_few_others_and_holds_no_text():
    stored = label_filter([*LINES, "Dear Sir"])
    learnt = LearntLabels.of([{"steps": 1}, {LABELS: stored}])
    assert learnt.share_of(records(LINES)) == 1
    others = (f"Dear Bob, the {number}th parcel came".translate(SPELT) for number in range(10_000))
    assert 0 < learnt.share_of(records(others)) < 0.003
    assert learnt.share_of(records(["Dear Sir"])) == 0
    assert b"Dear" not in base64.b64decode(stored)


def test_a_filter_cannot_be_asked_for_a_date():
    assert label_filter([*LINES, "Mary Smith was admitted in 1913"]) == label_filter(LINES)


def test_learnt_lines_are_found_in_a_page_wherever_its_lines_break():
    learnt = LearntLabels.of(texts=LINES)
    for page in ("\n".join(LINES[:4]), " ".join(LINES[:4])):
        assert learnt.leak_into(records([page], is_page=True))
    assert not learnt.leak_into(records([" ".join(LINES[:20]).replace("Ann", "Bob")], is_page=True))


def test_a_test_split_is_judged_by_its_text_and_not_by_its_dataset():
    dataset = Dataset(records(["short"], "train") + records(LINES[:5], "test"))
    run = {"data": [dataset.fingerprint]}
    assert LearntLabels.of([run]).leak_into(dataset.split("train"), dataset)
    assert not LearntLabels.of([run]).leak_into(dataset.split("test"), dataset)
    assert LearntLabels.of([run], LINES).leak_into(dataset.split("test"), dataset)
