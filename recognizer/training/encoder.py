"""Starting a paragraph reader from the encoder of a line reader."""

from collections.abc import Sequence
from pathlib import Path

from recognizer import storage
from recognizer.models.mdlstm.line_network import MdlstmCtcConfig
from recognizer.models.mdlstm.paragraph_network import MdlstmAttentionConfig
from recognizer.training.recipe import Recipe, load_recipe
from synthgen.common.errors import UserError


def recipe_and_encoder(preset: str, overrides: Sequence[str]) -> tuple[Recipe, Path | None]:
    """Return the recipe of a new model, and the model that `encoder_from` names, whose settings it then has."""
    recipe = load_recipe(preset, overrides)
    if recipe.encoder_from is None:
        return recipe, None
    if not isinstance(recipe.network, MdlstmAttentionConfig):
        raise UserError(f"encoder_from is for mdlstm-attention. To go on with a {preset} model, use `finetune`.")
    folder = storage.model_folder(recipe.encoder_from)
    parent = storage.load_config(folder)
    if not isinstance(parent.network, MdlstmCtcConfig):
        raise UserError(f"{folder} is a {parent.preset} model. Give encoder_from one trained with --preset mdlstm-ctc.")
    inherited = {"network.encoder": parent.network.encoder, "preparation": parent.preparation}
    recipe = load_recipe(preset, [*(f"{key}={part.model_dump_json()}" for key, part in inherited.items()), *overrides])
    assert isinstance(recipe.network, MdlstmAttentionConfig)
    if [recipe.network.encoder, recipe.preparation] != list(inherited.values()):
        raise UserError(f"The encoder of {folder} keeps its network.encoder and preparation settings. Leave them out.")
    return recipe, folder
