from PIL.ImageDraw import ImageDraw

from course_lib.training.curve import draw_scores


def test_only_the_score_that_picks_the_model_is_said_to_be_better_when_lower(monkeypatch):
    written = []
    monkeypatch.setattr(ImageDraw, "text", lambda pen, place, text, *_, **__: written.append(text))
    draw_scores([{"step": 10, "held_out_paired_l1": 0.25, "held_out_psnr": 31.0, "cycle": 2}])
    titles = [text for text in written if ":" in text]
    assert titles == ["held out paired l1: 0.25 (lower is better)", "held out psnr: 31"]
