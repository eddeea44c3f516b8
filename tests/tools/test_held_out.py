import onnx

from tests.rules.inline import inline
from tools.scoreboard.cases import Case
from tools.scoreboard.held_out import unseen
from tools.scoreboard.predictions import predicted_refusals


def saved(folder, name, text):
    onnx.save(inline(text), folder / f"{name}.onnx")
    return Case(name, folder / f"{name}.onnx")


def test_a_model_that_was_tuned_on_is_dropped_under_any_name(tmp_path):
    tuned = saved(tmp_path, "tuned", "y = Add(%a:f32[2], $f32[2]{1})")
    renamed = saved(tmp_path, "renamed", "y = Add(%b:f32[2], $f32[2]{5})")
    new, again = (saved(tmp_path, name, "y = Add(%a:f32[3], $f32[3]{1})") for name in ("new", "again"))
    assert unseen([renamed, new, again], [tuned]) == [again]


def test_a_stray_settings_file_changes_no_score(tmp_path):
    (tmp_path / "onnxlint.toml").write_text('ignore = ["unsupported-operator"]\n')
    errors, _ = predicted_refusals(saved(tmp_path, "det", "y = Det(%f32[2,2])"), ["sm_89@rtx-1.7"], shapes=True)
    assert [error.rule for error in errors] == ["unsupported-operator"]
