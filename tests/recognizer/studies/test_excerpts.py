import recognizer
from recognizer.formats import read_dataset
from recognizer.studies.excerpts import excerpts, locate_words


def test_excerpts_show_the_words_of_their_labels_and_stay_within_a_split(model, dataset):
    reader = recognizer.load(model, "cpu")
    data = dataset(["a great basket", "go east", "great oak"], ["train", "train", "valid"])
    located = locate_words(reader, read_dataset(data).records)
    pairs = list(excerpts(located, 2, 1))
    assert [pair.text for pair in pairs] == ["a great", "go east", "great oak"]
    words = [word for word in excerpts(located, 1, 1) if len(word.text) > 2]
    assert [reader.read(word.image(), True, "line").text for word in words] == [word.text for word in words]
    stacks = [(stack.text, stack.split) for stack in excerpts(located, 1, 2)]
    assert stacks == [("a\ngreat", "train"), ("basket\ngo", "train"), ("great\noak", "valid")]
    assert [stack.text for stack in excerpts(located, None, 2)] == ["a great basket\ngo east"]
