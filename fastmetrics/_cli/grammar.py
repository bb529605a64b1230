"""The grammar of a rule, as each command's help shows it: by examples that the command takes."""

_OPENING = """A rule is a figure, one of >= > <= < ==, and a number. Put it in quotes.
An undefined figure fails."""

_OF_CLASSES = {
    "accuracy>=0.9": "Overall; also kappa, mcc, n, skipped.share",
    "recall[Water]>=0.8": "Of one class, by its label or name",
    "macro.f1>=0.8": "An average; also micro., weighted.",
    "fbeta(beta=2)[Water]>=0.8": "A figure with arguments",
}
_OF_SCORES = {
    "auc>=0.8": "Overall; also gini, ks, n, skipped.share",
    "recall_at_fpr(0.01)>=0.3": "A figure with arguments",
    "auc[Water]>=0.8": "Of one class of --class-scores",
    "macro.auc>=0.8": "An average over those; also weighted.",
}
_OF_AREAS = {
    "accuracy>=0.9": "Overall; also n, skipped.share",
    "area[Water]>=1000": "Of a class; also users_accuracy[Water]",
    "accuracy.low>=0.75": "An end of its interval; also .high, .se",
}
_OF_INTERVALS = {"{}.low>=0.75": "An end of --intervals; also .high, .se"}
_OF_GROUPS_AND_BASELINES = {
    "each.{}>=0.7": "In every group",
    "mean.{}>=0.8": "The mean over groups; also weighted_mean.",
    "gap.{}<=0.05": "The highest group less the lowest",
    "ratio.{}>=0.9": "The lowest group over the highest",
    "change.{}>=-0.01": "This result less that of --baseline",
    "each.change.{}>=-0.05": "That change in every group",
}
_OF_CHALLENGERS = {
    "challenger[new].{}>=0.8": "Of another model, by its column or file",
    "challenger[new].difference<0": "The first model less that; also p_value",
}
_OF_MATRICES = _OF_CLASSES | _OF_INTERVALS
_OF_JOBS = _OF_GROUPS_AND_BASELINES | _OF_CHALLENGERS


def _grammar(figure: str, examples: dict[str, str]) -> str:
    """The form of a rule, and then a line for each example, to fit a panel of 80 columns."""
    lines = [f"  {rule.format(figure):<31}{meaning}" for rule, meaning in examples.items()]
    return "\n".join([_OPENING, *lines])


CONFUSION = _grammar("accuracy", _OF_MATRICES | _OF_JOBS)
ROC = _grammar("auc", _OF_SCORES | _OF_INTERVALS | _OF_JOBS)
AREA = _grammar("accuracy", _OF_AREAS | _OF_JOBS)
MERGE = _grammar(
    "accuracy",
    _OF_MATRICES | {"auc>=0.8": "Overall, where roc saved the results"} | _OF_GROUPS_AND_BASELINES,
)
DEMO = _grammar("accuracy", _OF_MATRICES)
