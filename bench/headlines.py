"""The rows that a user would choose by, as a short table and as a chart."""

from typing import NamedTuple

from contest import CONTESTS, US, duration, lead

# What each row is called, and its contest.
ROWS = {
    "Confusion matrix of 50M pairs": "50M uint8 pairs, 10 classes",
    "Exact AUC of 10M scores": "AUC, 10M float32 probabilities",
    "A batch of segmentation logits": "8 × 19 × 512 × 1024 float32 logits",
    "Accuracy, top-5 and loss of 4,096 tokens": (
        "Accuracy, top-5 and log loss of 4,096 × 50,257 float32 logits"
    ),
    "The AUC of each of 1M groups": "AUC by group: 10M float32 in 1M groups",
    "1,000 bootstrap replicates of 1M scores": "1,000 replicates of `auc`, 1M float32",
    "The command on two GeoTIFFs of 419M pixels": "20,480² GeoTIFF pair, whole process",
    "The command's AUC of 50M rows of Parquet": "`roc` on 50M rows of Parquet, whole process",
    "The command's matrix of 20M rows of Parquet": (
        "`confusion` on 20M rows of Parquet, against a query, whole process"
    ),
    "Logits of 1,000 classes": "50,000 × 1,000 float32 logits",
    "AUC of 1,000 scores": "One AUC of 1,000 samples",
    "Accuracy of 1,000 pairs": "One accuracy of 1,000 int64 pairs",
    "A new process to its first AUC": "A new process to its first AUC, cache warm",
}


class Headline(NamedTuple):
    work: str
    ours: float
    peer: str
    """The fastest of those that give the answer, unlike a yardstick such as reading the data."""
    theirs: float
    scikit_learn: float | None


def measured():
    """Each row that ran with a peer."""
    contests = {entry.work: entry for entry in CONTESTS}
    for title, work in ROWS.items():
        if (entry := contests.get(work)) and entry.peers:
            seconds = entry.seconds
            fastest = min(entry.peers, key=seconds.get)
            usual = next((seconds[peer] for peer in entry.peers if "scikit-learn" in peer), None)
            yield Headline(title, seconds[US], fastest, seconds[fastest], usual)


def table():
    lines = [
        "| Work | Our time | The fastest peer | Our lead | Over scikit-learn |",
        "|---|--:|---|--:|--:|",
    ]
    for work, ours, peer, theirs, scikit_learn in measured():
        usual = lead(scikit_learn, ours) if scikit_learn else ""
        lines.append(f"| {work} | {duration(ours)} | {peer} | {lead(theirs, ours)} | {usual} |")
    return "\n".join(lines)


def draw(path):
    """A bar for each row, against its fastest peer."""
    from matplotlib.figure import Figure

    rows = sorted(measured(), key=lambda row: row.theirs / row.ours)
    figure = Figure(figsize=(9, 0.36 * len(rows) + 1.1), layout="constrained")
    ax = figure.subplots()
    for place, (_, ours, peer, theirs, _) in enumerate(rows):
        ratio = theirs / ours
        ax.barh(place, ratio - 1, 0.65, left=1, color="#0072b2" if ratio >= 1 else "#d55e00")
        text = f"  {lead(theirs, ours)}  {peer}".replace("`", "")
        ax.text(max(ratio, 1), place, text, va="center")
    ax.set_yticks(range(len(rows)), [row.work for row in rows])
    ax.set(xscale="log", xlim=(0.2, 2000))
    ax.set_xticks([0.3, 1, 3, 10, 30], ["0.3×", "1×", "3×", "10×", "30×"])
    ax.set_xlabel("The fastest peer's time over ours. Below 1×, the peer wins.")
    ax.axvline(1, color="#444444", linewidth=0.8)
    ax.tick_params(which="both", length=0)
    ax.minorticks_off()
    ax.spines[:].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
