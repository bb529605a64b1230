"""Time fastmetrics here and at another commit, on this machine, and list the rows that got slower.

    python bench/compare.py COMMIT [pytest's options, such as -k auc --files FOLDER]

Both run today's benchmarks, without the peers. The exit status is 1 if a row is slower.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1].absolute()
TOLERANCE = 1.1
ROUNDS = 3
"""A row that seems slower is measured again, since one run's time can be off by more than that."""


def seconds(tree, options, rows, work):
    """The time of each row with the package in a folder. One that fails there is left out."""
    results, chosen = work / "results.json", work / "rows.json"
    results.unlink(missing_ok=True)
    chosen.write_text(json.dumps(rows))
    flags = [f"--benchmark-json={results}", f"--ours-in={chosen}", f"--files={work}", "--tb=line"]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", ROOT / "bench", *flags, *options],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(tree), str(tree / "kernels")])},
        stdout=subprocess.DEVNULL,
        check=False,
    )
    found = json.loads(results.read_text() or "{}").get("benchmarks", [])
    return {row["group"]: row["stats"]["min"] for row in found}


def slower(before, after):
    """The rows that take longer than the tolerance allows, or that no longer run."""
    return [row for row in before if after.get(row, float("inf")) > TOLERANCE * before[row]]


def main(commit, *options):
    before, after, rows = {}, {}, None
    with tempfile.TemporaryDirectory() as folder:
        (other := Path(folder, "other")).mkdir()
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=other, check=True)
        for _ in range(ROUNDS):
            for tree, best in (other, before), (ROOT, after):
                for row, time in seconds(tree, options, rows, Path(folder)).items():
                    best[row] = min(time, best.get(row, time))
            if not (rows := slower(before, after)):
                break
    if not before:
        sys.exit(f"No benchmark ran at {commit}.")
    print(f"| Work | At {commit} | Now | Ratio |\n|---|--:|--:|--:|")
    for row, time in after.items():
        earlier = f"{before[row]:.4g} s" if row in before else "does not run"
        ratio = f"{time / before[row]:.2f}" if row in before else ""
        print(f"| {row} | {earlier} | {time:.4g} s | {ratio} |")
    print(f"\nSlower by more than {TOLERANCE - 1:.0%}:", *(rows or ["none"]), sep="\n  ")
    return int(bool(rows))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
