"""The command line: arguments in, one library call out."""

import atexit
import gc
import inspect
import io
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperCommand

import course_lib
from course_lib.errors import CourseError, needing_memory

app = typer.Typer(
    help="Train and use the models of the book Style, Attention and Translation.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

MethodName = Annotated[str, Argument(help="A method; `course-lib list` names them.")]
Model = Annotated[str, Argument(help="A run folder, a model file or a shipped checkpoint.")]
Data = Annotated[list[str], Option(help="A bundled set, folder or archive; or one per domain.")]
Domains = Annotated[str | None, Option(help="Pick, order and rename, as in photo=B,monet=A.")]
Preset = Annotated[str | None, Option(help="cpu, gpu or paper. The default follows the device.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps. CUDA if there is one.")]
Precision = Annotated[str | None, Option(help="float32, bfloat16 or float16.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Checks = Annotated[list[str] | None, Option(help="A .py file of private checks.")]
Outputs = Annotated[str, Option(help="The folder for the PNGs.")]


@app.command("list")
def list_everything() -> None:
    """Name the methods, bundled data sets and shipped checkpoints."""
    for heading, entries in course_lib.catalogue().items():
        print(heading.capitalize())
        _print_table(list(entries.items()))


@app.command()
def info(method: MethodName, preset: Preset = None, as_json: AsJson = False) -> None:
    """Show a method's settings and parameter counts."""
    found = course_lib.info(method, preset)
    if as_json:
        print(json.dumps(found, indent=2))
        return
    print(f"{found['method']}, {found['preset']} preset. Change a setting with --set key=value.")
    _print_table([(f"{k}={v}", found["about"][k]) for k, v in found["settings"].items()])
    print("Parameters")
    _print_table([(name, f"{count:,}") for name, count in found["parameters"].items()])


@app.command()
def train(
    method: MethodName,
    data: Data,
    out: Annotated[str, Option(help="The run folder.")],
    domains: Domains = None,
    preset: Preset = None,
    steps: Annotated[int | None, Option(help="The run's whole length.")] = None,
    minutes: Annotated[float | None, Option(min=0, help="Pause after this long.")] = None,
    seed: Annotated[int | None, Option(help="Fixes every random draw; 0 by default.")] = None,
    save_every: Annotated[float, Option(min=0, help="Most seconds between saves.")] = 60,
    device: Device = None,
    precision: Precision = None,
    init: Annotated[str | None, Option(help="Start from this model's weights.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the data, then stop.")] = False,
    changes: Annotated[list[str] | None, Option("--set", help="key=value; see `info`.")] = None,
) -> None:
    """Train a model. The same command continues an interrupted run."""
    settings = {} if steps is None else {"steps": str(steps)}
    for change in changes or []:
        key, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise CourseError(f"--set takes key=value, not '{change}'.")
        if key in inspect.signature(course_lib.train).parameters:
            raise CourseError(f"'{key}' is not a setting; see `course-lib train --help`.")
        settings[key] = value
    try:
        course_lib.train(
            method,
            data,
            out,
            domains=domains,
            preset=preset,
            seed=seed,
            init=init,
            minutes=minutes,
            save_every=save_every,
            device=device,
            precision=precision,
            dry_run=dry_run,
            quiet=False,
            **settings,
        )
    except KeyboardInterrupt:
        print("Interrupted. The same command carries on.", file=sys.stderr)
        raise typer.Exit(130) from None


@app.command()
def translate(
    model: Model,
    inputs: Annotated[
        list[str],
        Argument(help="Pictures or folders; DOMAIN=PATH for CollaGAN; tables for RadialGAN."),
    ],
    out: Annotated[str, Option(help="The folder for the results.")],
    source: Annotated[str | None, Option("--from", help="The inputs' domain.")] = None,
    to: Annotated[str | None, Option(help="The outputs' domain; the last by default.")] = None,
    reference: Annotated[str | None, Option(help="A picture whose style to take.")] = None,
    size: Annotated[str | None, Option(help="The short side in pixels, or native.")] = None,
    seed: Annotated[int | None, Option(help="Switch on the model's noise, if any.")] = None,
    count: Annotated[int, Option(min=1, help="Outputs for each input.")] = 1,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Translate pictures with a trained model."""
    written = course_lib.translate(
        model,
        inputs,
        out,
        source=source,
        to=to,
        reference=reference,
        size=size,
        seed=seed,
        count=count,
        device=device,
        precision=precision,
    )
    _print_written(written, out)


@app.command()
def sample(
    model: Model,
    out: Outputs,
    count: Annotated[int, Option(min=1, help="How many pictures.")] = 16,
    seed: Annotated[int, Option(help="The same seed gives the same pictures.")] = 0,
    truncation: Annotated[
        float | None, Option(help="1 for all the variety, less for safer pictures.")
    ] = None,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Draw new pictures with a trained generator."""
    written = course_lib.sample(
        model,
        out,
        count=count,
        seed=seed,
        truncation=truncation,
        device=device,
        precision=precision,
    )
    _print_written(written, out)


class StylesTogether(TyperCommand):
    """Reads `--style a b` as `--style a --style b`, so that `b` is not taken for content."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spelled: list[str] = []
        for word in args:
            if spelled[-2:-1] == ["--style"] and not word.startswith("-"):
                spelled.append("--style")
            spelled.append(word)
        return super().parse_args(ctx, spelled)


@app.command(cls=StylesTogether)
def stylize(
    content: Annotated[list[str], Argument(help="Pictures, or folders of them.")],
    style: Annotated[list[str], Option(help="A picture to imitate, or several to blend.")],
    out: Outputs,
    method: Annotated[str, Option(help="adain, wct, ot or gatys.")] = "adain",
    alpha: Annotated[float, Option(help="From 0, no style, to 1.")] = 1.0,
    weights: Annotated[str | None, Option(help="One for each style, as in 3,1.")] = None,
    mask: Annotated[
        str | None, Option(help="White takes the style. Black stays, or takes a second style.")
    ] = None,
    keep_colour: Annotated[
        bool, Option("--keep-colour", "--keep-color", help="Change only the lightness.")
    ] = False,
    size: Annotated[str | None, Option(help="The short side in pixels, or native.")] = None,
    style_size: Annotated[str | None, Option(help="The style's; it scales the strokes.")] = None,
    model: Annotated[str | None, Option(help="Your own decoder, from `train adain`.")] = None,
    steps: Annotated[int | None, Option(min=1, help="For gatys; 300 by default.")] = None,
    device: Device = None,
    precision: Precision = None,
) -> None:
    """Repaint pictures in the style of another."""
    written = course_lib.stylize(
        content,
        style,
        out,
        method=method,
        alpha=alpha,
        weights=weights,
        mask=mask,
        keep_colour=keep_colour,
        size=size,
        style_size=style_size,
        model=model,
        steps=steps,
        device=device,
        precision=precision,
    )
    _print_written(written, out)


@app.command()
def evaluate(
    model: Model,
    data: Data,
    domains: Domains = None,
    split: Annotated[str, Option(help="val to choose between models, test to report.")] = "test",
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Score a model on held-out data, beside baselines."""
    report = course_lib.evaluate(model, data, domains=domains, split=split, device=device)
    if as_json:
        print(json.dumps(report, indent=2))
        return
    for task, scores in report.items():
        rows = [(name, *(f"{x:.4g}" for x in values.values())) for name, values in scores.items()]
        _print_table([(task, *next(iter(scores.values()))), *rows])


@app.command()
def export(
    model: Model,
    out: Annotated[str, Option(help="The .onnx file.")],
    source: Annotated[str | None, Option("--from", help="The input's domain.")] = None,
    to: Annotated[str | None, Option(help="The output's domain; the last by default.")] = None,
    reference: Annotated[
        bool, Option("--reference", help="StarGAN v2: take the style from a picture.")
    ] = False,
) -> None:
    """Write a picture model's inference network as ONNX."""
    print(course_lib.export(model, out, source=source, to=to, reference=reference))


@app.command()
def handout(
    masters: Annotated[list[str], Argument(help="Assignments' .py masters, or their folder.")],
    out: Annotated[str, Option(help="The folder for the notebooks.")],
    solutions: Annotated[bool, Option("--solutions", help="Keep the solutions.")] = False,
) -> None:
    """Make the students' notebooks, or the solved ones."""
    _print_written(course_lib.handout(masters, out, solutions=solutions), out)


@app.command()
def grade(
    submissions: Annotated[list[str], Argument(help="Notebooks, scripts, folders or zips.")],
    out: Annotated[str, Option(help="The folder for the grades and the feedback.")],
    roster: Annotated[str | None, Option(help="A CSV of the class, as from Canvas.")] = None,
    checks: Checks = None,
    seed: Annotated[int | None, Option(help="By default the one in OUT, or a new one.")] = None,
    seconds: Annotated[float, Option(min=1, help="Processor time for each task.")] = 10,
    gigabytes: Annotated[float, Option(min=0.1, help="Memory for each task.")] = 2,
    jobs: Annotated[int | None, Option(min=1, help="Submissions at once; up to 4.")] = None,
    as_json: AsJson = False,
) -> None:
    """Mark submissions. This runs their code, and is no sandbox."""
    grades = course_lib.grade(
        submissions,
        out,
        roster=roster,
        checks=checks or [],
        seed=seed,
        seconds=seconds,
        gigabytes=gigabytes,
        jobs=jobs,
        quiet=False,
    )
    for line in grades.attention():
        print(line, file=sys.stderr)
    if as_json:
        print(json.dumps([result.summary() for result in grades.results], indent=2))
    else:
        print(f"Graded {len(grades.results)} with seed {grades.seed}: {Path(out, 'grades.csv')}")


@app.command()
def autograder(
    assignment: Annotated[str, Argument(help="Its name: the master's, without .py.")],
    out: Annotated[str, Option(help="The .zip file.")],
    checks: Checks = None,
    seed: Annotated[int | None, Option(help="For the whole class; random by default.")] = None,
) -> None:
    """Build an assignment's autograder for Gradescope."""
    print(course_lib.autograder(assignment, out, checks=checks or [], seed=seed))


def _print_written(written: Sequence[Path], out: str) -> None:
    print(written[0] if len(written) == 1 else f"Wrote {len(written)} files to {out}")


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def main() -> None:
    atexit.register(gc.freeze)  # or the exit spends a fifth of a second searching torch for garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot spell every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with needing_memory("Close other programs, or ask for less, and try again."):
            app(prog_name="course-lib")
    except CourseError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        place = f"{error.filename2 or error.filename}: " if error.filename else ""
        sys.exit(f"Error: {place}{error.strerror or error}")
