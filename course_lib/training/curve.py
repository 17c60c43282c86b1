"""The held-out score curve, drawn with Pillow so that training needs no plotting library."""

from collections.abc import Mapping, Sequence

from PIL import Image, ImageDraw, ImageFont

HELD_OUT = "held_out_"  # starts the name of each score in the log
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 1000, 640, 130, 950, 90, 540
INK, FAINT, LINE = "#20242b", "#dfe3e8", "#1f5fbf"


def draw_scores(rows: Sequence[Mapping[str, float]]) -> Image.Image:
    """One panel for each held-out score in the log. Only the first is sure to be an error."""
    names = list(dict.fromkeys(name for row in rows for name in row if name.startswith(HELD_OUT)))
    page = Image.new("RGB", (WIDTH * len(names), HEIGHT), "white")
    for index, name in enumerate(names):
        points = [(row["step"], row[name]) for row in rows if name in row]
        title = f"{name.replace('_', ' ')}: {points[-1][1]:.3g}"
        note = " (lower is better)" if index == 0 else ""
        page.paste(_panel(title + note, points), (WIDTH * index, 0))
    return page.reduce(2)  # drawn at twice the size, for smooth lines


def _panel(title: str, points: Sequence[tuple[float, float]]) -> Image.Image:
    panel = Image.new("RGB", (WIDTH, HEIGHT), "white")
    pen, font = ImageDraw.Draw(panel), ImageFont.load_default(26)
    values = [value for _, value in points]
    last, low, high = max(points[-1][0], 1), min(0, *values), max(*values, 1e-9)

    def place(step: float, value: float) -> tuple[float, float]:
        height = (value - low) / (high - low)
        return LEFT + (RIGHT - LEFT) * step / last, BOTTOM - (BOTTOM - TOP) * height

    for quarter in range(5):
        step, value = round(last * quarter / 4), low + (high - low) * quarter / 4
        x, y = place(step, value)
        pen.line([(LEFT, y), (RIGHT, y)], FAINT, 2)
        pen.text((LEFT - 14, y), f"{value:.3g}", INK, font, anchor="rm")
        pen.text((x, BOTTOM + 16), str(step), INK, font, anchor="mt")
    pen.text((LEFT, 30), title, INK, font)
    pen.text(((LEFT + RIGHT) / 2, BOTTOM + 56), "step", INK, font, anchor="mt")
    places = [place(*point) for point in points]
    pen.line(places, LINE, 4, joint="curve")
    for centre in places:
        pen.circle(centre, 6, LINE)
    return panel
