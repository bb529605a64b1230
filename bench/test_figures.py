"""Figures with arguments, of many groups and of many replicates."""

import numpy as np
import polars as pl
from contest import US, contest, size
from inputs import probabilities

import fastmetrics as fm

POLARS, AUC, TENTH = "Polars", "ours, the AUC", "ours, on a tenth"
K = 10


def users(count, shuffled=False):
    """Each has 10 to 100 rows, of which a tenth are relevant. No two of a user's scores tie."""
    random = np.random.default_rng(0)
    sizes = random.integers(10, 101, size(count))
    user = np.arange(sizes.size).repeat(sizes)
    true = random.random(user.size, np.float32) < 0.1
    place = np.arange(user.size, dtype=np.int32) % 128
    score = ((random.standard_normal(user.size, np.float32) + true) * 512).round() * 128 + place
    rows = random.permutation(user.size) if shuffled else slice(None)
    return true[rows], score.astype(np.float32)[rows], user[rows]


def mean_ndcg(true, score, user):
    return fm.roc(true, score, by=user).figures(f"mean.ndcg_at({K})").popitem()[1]


def polars_ndcg(frame):
    first = pl.col("true").sort_by("score", descending=True).head(K)
    by_user = frame.group_by("user").agg(first=first, relevant=pl.col("true").sum())
    by_user = by_user.filter(pl.col("relevant") > 0)
    discounts = 1 / np.log2(np.arange(2, K + 2))
    ideal = discounts.cumsum()[by_user["relevant"].to_numpy().clip(max=K) - 1]
    return np.mean(by_user["first"].list.to_array(K).to_numpy() @ discounts / ideal)


def ndcg(order, shuffled):
    @contest(f"`mean.ndcg_at(10)`: 1M users with 10 to 100 rows, {order}", {POLARS: 5}, rounds=3)
    def test(folder):
        true, score, user = users(1e6, shuffled)
        frame = pl.DataFrame({"user": user, "true": true.view(np.uint8), "score": score})
        return {US: lambda: mean_ndcg(true, score, user), POLARS: lambda: polars_ndcg(frame)}

    return test


test_ndcg = ndcg("user by user", shuffled=False)
test_ndcg_shuffled = ndcg("shuffled", shuffled=True)


@contest("`mean.ndcg_at(10)`: 10M users with 10 rows", {TENTH: 1 / 12}, 2500, rounds=2)
def test_ndcg_at_ten_times_the_size(folder):
    true, score = probabilities(samples=100e6)
    user, tenth = np.arange(true.size, dtype=np.int32) // 10, slice(true.size // 10)

    def of_a_tenth():
        mean_ndcg(true[tenth], score[tenth], user[tenth])

    return {US: lambda: mean_ndcg(true, score, user), TENTH: of_a_tenth}


def beside_auc(work, name, figure, samples):
    @contest(f"`{name}` of {work}", {AUC: 1 / 3}, rounds=3)
    def test(folder):
        true, score = probabilities(samples=samples)
        key = np.random.default_rng(1).integers(true.size // 10, size=true.size)

        def yardstick():
            figure(true, score, key, "auc")

        return {US: lambda: figure(true, score, key, name), AUC: yardstick}

    return test


def of_groups(name):
    def column(true, score, key, name):
        return fm.roc(true, score, by=key).groups.column(name)

    return beside_auc("10M float32 in 1M groups", name, column, 10e6)


def of_replicates(name):
    def interval(true, score, key, name):
        return fm.roc(true, score).interval(name, method="bootstrap")

    return beside_auc("1,000 replicates of 1M float32", name, interval, 1e6)


test_recall_of_groups = of_groups("recall_at_fpr(0.01)")
test_ndcg_of_groups = of_groups("ndcg_at(10)")
test_partial_auc_of_groups = of_groups("auc(max_fpr=0.1)")
test_ece_of_groups = of_groups("ece(15)")
test_recall_of_replicates = of_replicates("recall_at_fpr(0.01)")
test_precision_of_replicates = of_replicates("precision_at_recall(0.5)")
test_partial_auc_of_replicates = of_replicates("auc(max_fpr=0.9)")
test_ece_of_replicates = of_replicates("ece(15)")
