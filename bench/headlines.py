"""The rows that a user would choose by, as a short table and as a chart."""

from typing import NamedTuple

from contest import CONTESTS, US, duration, lead

# What the row is called, the contest, and the peers that a user would otherwise run.
ROWS = [
    (
        "Confusion matrix of 50M pairs",
        "50M uint8 pairs, 10 classes",
        "scikit-learn",
        "OpenCV calcHist",
    ),
    (
        "Exact AUC of 10M scores",
        "AUC, 10M float32 probabilities",
        "scikit-learn",
        "rapidstats",
        "scors",
    ),
    ("`classification_report` of 10M", "`classification_report`, 10M", "scikit-learn"),
    (
        "A batch of segmentation logits",
        "8 × 19 × 512 × 1024 float32 logits",
        "torchmetrics",
        "`argmax` and np.bincount",
    ),
    ("The AUC of each of 1M groups", "AUC by group: 10M float32 in 1M groups", "Polars rank sum"),
    (
        "1,000 bootstrap replicates of 1M scores",
        "1,000 replicates of `auc`, 1M float32",
        "rapidstats, only 100 replicates",
    ),
    (
        "The command on two GeoTIFFs of 419M pixels",
        "20,480² GeoTIFF pair, whole process",
        "GRASS r.kappa",
        "Orfeo ToolBox",
    ),
    (
        "The command's AUC of 50M rows of Parquet",
        "`roc` on 50M rows of Parquet, whole process",
        "pandas and scikit-learn",
    ),
    (
        "A new process to its first AUC",
        "A new process to its first AUC, cache warm",
        "scikit-learn",
    ),
    ("AUC of 1,000 scores", "One AUC of 1,000 samples", "scikit-learn", "scors"),
    ("Accuracy of 1,000 pairs", "One accuracy of 1,000 int64 pairs", "np.bincount and a trace"),
    ("Logits of 1,000 classes", "50,000 × 1,000 float32 logits", "`argmax` and np.bincount"),
]


class Headline(NamedTuple):
    work: str
    ours: float
    peers: dict


def measured():
    """Each row, with the peers that ran."""
    seconds = {entry.work: entry.seconds for entry in CONTESTS}
    for title, work, *peers in ROWS:
        if US in (own := seconds.get(work, {})):
            yield Headline(title, own[US], {peer: own[peer] for peer in peers if peer in own})


def table():
    lines = ["| Work | Our time | How many times as long a peer takes |", "|---|--:|---|"]
    for work, ours, peers in measured():
        leads = "; ".join(f"{peer}: {lead(theirs, ours)}" for peer, theirs in peers.items())
        lines.append(f"| {work} | {duration(ours)} | {leads} |")
    return "\n".join(lines)


def draw(path):
    """A bar for each row, against the faster of its peers."""
    from matplotlib.figure import Figure

    rows = [(row, min(row.peers, key=row.peers.get)) for row in measured() if row.peers]
    rows.sort(key=lambda pair: pair[0].peers[pair[1]] / pair[0].ours)
    figure = Figure(figsize=(9, 0.36 * len(rows) + 1.1), layout="constrained")
    ax = figure.subplots()
    for place, ((_, ours, peers), peer) in enumerate(rows):
        ratio = peers[peer] / ours
        ax.barh(place, ratio - 1, 0.65, left=1, color="#0072b2" if ratio >= 1 else "#d55e00")
        text = f"  {lead(peers[peer], ours)}  {peer}".replace("`", "")
        ax.text(max(ratio, 1), place, text, va="center")
    ax.set_yticks(range(len(rows)), [row.work.replace("`", "") for row, _ in rows])
    ax.set(xscale="log", xlim=(0.05, 10_000))
    ax.set_xticks([0.1, 1, 10, 100], ["0.1×", "1×", "10×", "100×"])
    ax.set_xlabel("The peer's time over ours. Below 1×, the peer wins.")
    ax.axvline(1, color="#444444", linewidth=0.8)
    ax.tick_params(which="both", length=0)
    ax.spines[:].set_visible(False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
