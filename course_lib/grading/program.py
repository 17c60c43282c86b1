"""The part of a student's code that one task needs: its imports, definitions and constants.

Statements are chosen by following names back from the task's function, so plots, experiments and
other tasks are never run. Nor is anything that trains, even if the function reads its result.
"""

import __future__

import ast
import dis
import linecache
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import CodeType, ModuleType

from course_lib.grading.tasks import Function, Mistake, explain

DEFINITIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
IMPORTS = ast.Import, ast.ImportFrom
TRAINING = {"backward", "step", "training_steps"}
UNREADABLE = SyntaxError, ValueError, RecursionError, MemoryError
MAGIC = re.compile(r"(\s*)(?:%time +(.+)|(?:[\w, ]+= *)?[%!?].*|[\w.]+\?+ *|pip .*)")
TOP_LEVEL = re.compile(r"""^(?=[A-Za-z_@"'])(?!(?:else|elif|except|finally)\b)""", re.M)


@dataclass(eq=False)
class Statement:
    node: ast.stmt
    code: CodeType
    reads: set[str]  # global names, also inside its functions
    binds: set[str]
    changes: set[str]  # as in `table[0] = 1` or `table.append(1)`
    trains: bool  # by its own text, whatever the functions that it calls may do

    @property
    def defines(self) -> bool:
        return isinstance(self.node, DEFINITIONS)

    @property
    def is_stub(self) -> bool:
        if not isinstance(self.node, ast.FunctionDef):
            return False
        body = self.node.body[ast.get_docstring(self.node) is not None :]
        return [ast.unparse(line) for line in body] == ["raise NotImplementedError"]


class Program:
    """A notebook's code cells, as statements. Reading them runs nothing."""

    def __init__(self, cells: Sequence[str]) -> None:
        self.statements: list[Statement] = []
        self.unreadable: dict[str, str] = {}  # a function's name, and its syntax error
        with warnings.catch_warnings(action="ignore"):  # of "\mu" in a docstring, say
            for index, cell in enumerate(cells):
                self._read(textwrap.dedent(cell), f"cell-{index + 1}")
        self.imported = {n for s in self.statements if isinstance(s.node, IMPORTS) for n in s.binds}

    def function(self, name: str) -> tuple[Function, list[str]]:
        """The named function in a namespace of its own, and notes on how it was found."""
        notes = []
        if name in self.unreadable:
            if all(s.is_stub for s in self.statements if name in s.binds):
                raise Mistake(self.unreadable[name])
            notes.append(f"One version could not be read. {self.unreadable[name]}")
        if sum(s.defines and name in s.binds and not s.is_stub for s in self.statements) > 1:
            notes.append(f"{name} is defined more than once. The last definition was marked.")
        module = sys.modules["submission"] = ModuleType("submission")  # dataclasses look here
        chosen = []
        for statement in self._needed(name):
            if self._trains(statement, name):
                notes.append(f"`{_first_line(statement)}` trains, so it was not run.")
            else:
                chosen.append(statement)
        notes += _execute(chosen, vars(module))
        if not callable(function := getattr(module, name, None)):
            raise Mistake(" ".join([f"No function called {name} was found.", *notes]))
        return function, notes

    def _read(self, source: str, file: str, whole: bool = True) -> None:
        linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
        try:
            self.statements += [_statement(node, file) for node in _parse(source).body]
        except UNREADABLE as error:
            if whole:  # save what can be saved: one slip should not cost a whole script
                for index, piece in enumerate(_pieces(source)):
                    self._read(piece, f"{file}-{index}", whole=False)
            elif found := re.search(r"^(?:def|class) +(\w+)", source, re.M):
                line = (getattr(error, "text", None) or "").strip()
                reason = getattr(error, "msg", error)
                python = "Python {}.{}".format(*sys.version_info)  # the student's may be newer
                self.unreadable[found[1]] = (
                    f"SyntaxError in {python}: {reason}. The line was: {line}"
                )

    def _needed(self, task: str) -> list[Statement]:
        # A constant counts as it stood when the student checked the task, not after later reuse.
        defined = [i for i, s in enumerate(self.statements) if s.defines and task in s.binds]
        last = max(defined, default=0)
        checks = (i for i, s in enumerate(self.statements) if {"check", task} <= s.reads)
        earlier = set(self.statements[: next((i for i in checks if i > last), None)])
        needed: set[Statement] = set()
        seen, names = set(), [task, "*"]
        while names:
            if (name := names.pop()) in seen:
                continue
            seen.add(name)
            found = [s for s in self.statements if name in s.binds | (s.changes - self.imported)]
            found = [s for s in found if not s.is_stub] or found
            if any(name in s.binds for s in earlier.intersection(found)):
                found = [s for s in found if s in earlier or s.defines]
            needed.update(found)
            names += [n for s in found if not self._trains(s, task) for n in s.reads]
        return [s for s in self.statements if s in needed]

    def _trains(self, statement: Statement, task: str) -> bool:
        calls = any(isinstance(part, ast.Call) for part in ast.walk(statement.node))
        if statement.defines or task in statement.binds or not calls:
            return False
        reached, queue = {statement}, [statement]
        while queue:
            if (current := queue.pop()).trains:
                return True
            called = {s for s in self.statements if s.defines and s.binds & current.reads} - reached
            reached |= called
            queue += called
        return False


def _execute(statements: list[Statement], namespace: dict[str, object]) -> list[str]:
    """Run in order. Cells may have been moved, so whatever lacks a name gets another turn."""
    notes: dict[Statement, str] = {}
    while statements:
        waiting = []
        for statement in statements:
            try:
                exec(statement.code, namespace)
                notes.pop(statement, None)
            except (Exception, SystemExit) as error:
                notes[statement] = f"`{_first_line(statement)}` failed. {explain(error)}"
                if isinstance(error, NameError):
                    waiting.append(statement)
        statements = waiting if len(waiting) < len(statements) else []
    return list(notes.values())


def _parse(source: str) -> ast.Module:
    """Drop the notebook's magics. A line such as `!= 0` is one only if Python cannot read it."""
    lines = source.split("\n")
    while True:
        try:
            return ast.parse("\n".join(lines))
        except SyntaxError as error:
            index = min(error.lineno or 1, len(lines)) - 1
            if not (magic := MAGIC.fullmatch(lines[index])):
                raise
            lines[index] = magic[1] + (magic[2] or "pass")


def _pieces(source: str) -> Iterator[str]:
    """Cut before each statement at the left margin, keeping decorators with their function."""
    held = ""
    for piece in TOP_LEVEL.split(source):
        held += piece
        if not piece.startswith("@"):
            yield held
            held = ""


def _statement(node: ast.stmt, file: str) -> Statement:
    # Annotations are left unevaluated, as a cell elsewhere may have asked.
    code = compile(ast.Module([node], []), file, "exec", __future__.annotations.compiler_flag)
    loads = ("LOAD_NAME", "LOAD_GLOBAL")
    reads = {i.argval for c in _nested(code) for i in dis.get_instructions(c) if i.opname in loads}
    binds = {i.argval for i in dis.get_instructions(code) if i.opname == "STORE_NAME"}
    if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
        binds.add("*")
    changes, trains = set(), False
    for part in ast.walk(node):
        if isinstance(part, ast.Call):
            called = ast.unparse(part.func)
            trains |= called.rpartition(".")[2] in TRAINING or called == "course_lib.train"
        elif isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            changes.update(re.findall(r"^(\w+)[.\[]", ast.unparse(part.value.func)))
        elif isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            changes.update(re.findall(r"^\w+", ast.unparse(part)))
    return Statement(
        node, code, reads, binds, set() if isinstance(node, DEFINITIONS) else changes, trains
    )


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _first_line(statement: Statement) -> str:
    return ast.unparse(statement.node).splitlines()[0][:80]
