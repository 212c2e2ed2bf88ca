import pytest

from recognizer.evaluation.score_tables import fewshot_table
from recognizer.studies.fewshot_study import REPORT, run_study
from recognizer.training import adapt, finetune
from synthgen.common.errors import UserError


def test_only_a_model_that_has_a_language_model_is_shown_with_one(model, dataset, phrases, options, tmp_path):
    settings = options("synthetic.share=0", "language_model=false", steps=1)
    study = run_study(dataset(phrases(25)), tmp_path, model, [4], options=settings)
    table = fewshot_table(study)
    assert table.header[2:] == ["Pretrained, greedy", "Scratch, greedy", "Pretrained, with LM"]
    assert [row[-1] == "-" for row in table.rows] == [False, True]  # only the starting model has one
    assert "scratch, with LM" not in (tmp_path / REPORT).read_text("utf-8")


def test_the_model_may_have_seen_the_images_but_no_label(model, dataset, phrases, options, tmp_path):
    texts = [" ".join(phrases(3, seed)) for seed in range(15)]
    data, settings = dataset(texts), options("synthetic.share=0", "language_model=true", steps=1)
    finetune(data, tmp_path / "tuned", model, None, settings)
    for known in (data, dataset([*texts, "one more line"])):
        with pytest.raises(UserError, match="was trained on labels of"):
            run_study(known, tmp_path / "study", tmp_path / "tuned", [2], options=settings)
    assert adapt(data, tmp_path / "adapted", model, settings)["adapted"]
    assert run_study(data, tmp_path / "study", tmp_path / "adapted", [2], options=settings)["scored_lines"]
