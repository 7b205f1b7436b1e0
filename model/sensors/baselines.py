"""Simple classifiers that put a network's score in proportion."""

from sklearn.tree import DecisionTreeClassifier

from pyrospike.model.sensors.protocols import Split

INTERVALS = 8


def best_single_feature(split: Split) -> tuple[str, float]:
    """The feature that best fits the training rows when cut into intervals; its test accuracy."""

    def accuracies(feature: int) -> tuple[float, float]:
        train, test = split.train_x[:, [feature]], split.test_x[:, [feature]]
        tree = DecisionTreeClassifier(max_leaf_nodes=INTERVALS, random_state=0)
        tree.fit(train, split.train_y)
        return tree.score(train, split.train_y), tree.score(test, split.test_y)

    scores = {name: accuracies(at) for at, name in enumerate(split.frontend.features)}
    best = max(scores, key=lambda name: scores[name][0])
    return best, float(scores[best][1])
