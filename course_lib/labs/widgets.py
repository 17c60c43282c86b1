"""Controls and an upload box, from what ipywidgets 7 and 8 have in common."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from html import escape
from typing import Any

from course_lib.errors import CourseError
from course_lib.labs.uploads import Uploads
from course_lib.show.markup import format_value
from course_lib.show.panels import as_panels, panels_png


def controls(
    draw: Callable[..., Any], choices: Mapping[str, Iterable[Any]], keep: Callable[[Any], str]
) -> Any:
    """A control for each of some arguments of `draw`, above its picture."""
    import ipywidgets

    stops = {name: list(values) for name, values in choices.items()}
    parameters = inspect.signature(draw).parameters
    knobs = {name: _knob(name, stops[name], parameters[name].default) for name in stops}
    picture = ipywidgets.Image(format="png", layout={"max_width": "100%"})
    note = ipywidgets.HTML()
    button = ipywidgets.Button(description="Keep this picture")
    drawn = None

    def redraw() -> None:
        nonlocal drawn
        drawn = draw(**{name: stops[name][knob.value] for name, knob in knobs.items()})
        picture.value, width = panels_png(as_panels(drawn))
        picture.layout.width = f"{width}px"

    def on_change(change: object) -> None:
        note.value = _attempt(redraw)
        # The last picture would pass for the answer to the new settings.
        picture.layout.visibility = "hidden" if note.value else "visible"
        button.disabled = bool(note.value)

    redraw()  # here a fault stops the cell
    for knob in knobs.values():
        knob.observe(on_change, "value")
    button.on_click(lambda _: setattr(note, "value", _attempt(lambda: keep(drawn))))
    row = ipywidgets.HBox([*knobs.values(), button], layout={"flex_flow": "row wrap"})
    return ipywidgets.VBox([row, note, picture])


def upload_box(uploads: Uploads) -> Any:
    """A button that waits for nobody: files are taken in whenever they come."""
    import ipywidgets

    button = ipywidgets.FileUpload(multiple=True, description=uploads.folder.name)
    button.layout.width = "240px"
    # A browser's message to the kernel has a size limit, past which it is dropped without a word.
    hint = (
        "Large files may not get through this button (on Colab, even one photo). If the count "
        f"does not rise, drag them into {uploads.inbox} in the Files pane, and run this cell again."
    )
    note = ipywidgets.HTML(_as_html(uploads.collect()))

    def on_upload(change: Mapping[str, Any]) -> None:
        note.value = _attempt(lambda: uploads.collect(uploaded_files(change["new"])))

    button.observe(on_upload, "value")
    return ipywidgets.VBox([button, note, ipywidgets.HTML(_as_html(hint))])


def uploaded_files(value: Any) -> list[tuple[str, bytes]]:
    """Names and contents. ipywidgets 7 gives a dictionary by name, and 8 a tuple."""
    named = value.items() if isinstance(value, Mapping) else ((f["name"], f) for f in value)
    return [(name, bytes(file["content"])) for name, file in named]


def _knob(name: str, stops: list[Any], default: Any) -> Any:
    """Its value is a position in `stops`."""
    import ipywidgets

    shared = dict(
        value=stops.index(default) if default in stops else 0,
        description=name.replace("_", " ").capitalize(),
        style={"description_width": "initial"},
    )
    if stops == [False, True]:
        return ipywidgets.Checkbox(**shared | dict(value=default is True), indent=False)
    options = [(format_value(stop), index) for index, stop in enumerate(stops)]
    if isinstance(stops[0], str):
        return ipywidgets.Dropdown(options=options, **shared)
    return ipywidgets.SelectionSlider(options=options, continuous_update=False, **shared)


def _attempt(action: Callable[[], str | None]) -> str:
    """What it says, or why it failed. A notebook shows no error from a widget's callback."""
    try:
        return _as_html(action() or "")
    except Exception as error:
        return _as_html(str(error) if isinstance(error, CourseError) else repr(error))


def _as_html(text: str) -> str:
    return escape(text).replace("\n", "<br>")
