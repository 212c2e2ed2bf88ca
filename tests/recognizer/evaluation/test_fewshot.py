from recognizer.evaluation.fewshot import REPORT, run_study
from recognizer.evaluation.tables import fewshot_table


def test_only_a_model_that_has_a_language_model_is_shown_with_one(model, dataset, phrases, options, tmp_path):
    settings = options("synthetic.share=0", "language_model=false", steps=1)
    study = run_study(dataset(phrases(25)), tmp_path, model, [4], options=settings)
    table = fewshot_table(study)
    assert table.header[2:] == ["Pretrained, greedy", "Scratch, greedy", "Pretrained, with LM"]
    assert [row[-1] == "-" for row in table.rows] == [False, True]  # only the starting model has one
    assert "scratch, with LM" not in (tmp_path / REPORT).read_text("utf-8")
