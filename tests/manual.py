"""Run the examples on a page of the manual, in a folder that has the files of `demo --files`.

A `python` block must run. A `pycon` block is a doctest. A `console` block has commands after `$`,
each with the output that it must give, if any is shown. In output, `...` stands for any text.
"""

import doctest
import re
import shlex
from pathlib import Path

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def output_of(command, shown, cli):
    """What a command prints. `cat` of a file that does not exist yet makes it, as shown."""
    program, *words = shlex.split(command.replace("\\\n", ""))
    if program == "cat" and not Path(words[0]).exists():
        Path(words[0]).write_text(shown, "utf-8")
    if program in ("cat", "head"):
        lines = Path(words[-1]).read_text("utf-8").splitlines(keepends=True)
        return "".join(lines[: -int(words[0])] if program == "head" else lines)
    assert program == "fastmetrics", command
    words, target = (words[:-2], words[-1]) if words[-2:-1] == [">"] else (words, None)
    status, out, err = cli(*words)
    said = re.findall("^(error|failed):", shown, re.MULTILINE)
    assert status == (2 if "error" in said else 1 if said else 0), f"{command}\n{err}"
    if target:
        Path(target).write_text(out, "utf-8")
    return err if target else out + err


def check(page, cli):
    names = {}
    for kind, code in BLOCK.findall(page.read_text("utf-8")):
        if kind == "python":
            exec(code, names)
        elif kind == "pycon":
            test, said = doctest.DocTestParser().get_doctest(code, names, page.name, None, 0), []
            runner = doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
            assert not runner.run(test, out=said.append, clear_globs=False).failed, "".join(said)
            names = test.globs
        else:
            for command, shown in COMMAND.findall(code):
                got = output_of(command, shown, cli)
                fits = doctest.OutputChecker().check_output(shown, got, FLAGS)
                assert fits or not shown, f"$ {command}\n{got}"
