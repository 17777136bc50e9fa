"""The stored forms of a trained model, at a party and at the miner. See docs/formats.md."""

from typing import Self

import numpy as np
from pydantic import model_validator

from ppdt_core.config import FormatVersion
from ppdt_core.job import Job
from ppdt_core.options import Partition, Settings, TrainingOptions
from ppdt_core.schema import Feature, NominalFeature, NumericFeature, Schema
from ppdt_core.shape import ShapeNode, Sizes, children_of
from ppdt_core.tree import Node, Split, Tree


class Stored(Settings):
    version: FormatVersion = 1
    run: str
    partition: Partition
    training: TrainingOptions


class Shape(Stored):
    """The miner's record of a model."""

    sizes: Sizes
    nodes: tuple[ShapeNode, ...]


class StoredNode(Settings):
    branches: int = 0
    column: str | None = None
    threshold: float | None = None
    counts: tuple[float, ...]


class Model(Stored):
    """A party's record of a model. It keeps only the columns and thresholds that are tested."""

    label: str
    classes: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    nodes: tuple[StoredNode, ...]  # level by level

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        children_of([node.branches for node in self.nodes])
        for node in self.nodes:
            values = self.categories.get(node.column, ()) if node.column else ()
            if node.branches != (len(values) if node.threshold is None else 2):
                raise ValueError("a node's branches do not fit its test")
            if len(node.counts) != len(self.classes):
                raise ValueError("a node's counts do not fit the classes")
        return self

    @classmethod
    def of_tree(cls, job: Job, tree: Tree) -> "Model":
        nodes, categories = [], {}
        for node in tree.root.walk():
            column, threshold = None, None
            if node.split:
                feature = tree.schema.features[node.split.column]
                column = feature.name
                if isinstance(feature, NominalFeature):
                    categories[column] = feature.values
                else:
                    threshold = float(feature.edges[node.split.cut])
            nodes.append(
                StoredNode(
                    branches=len(node.children),
                    column=column,
                    threshold=threshold,
                    counts=tuple(node.counts.tolist()),
                )
            )
        return cls(
            run=job.run,
            partition=job.partition,
            training=job.training,
            label=tree.schema.label,
            classes=tree.schema.classes,
            categories=categories,
            nodes=tuple(nodes),
        )

    def tree(self) -> Tree:
        names = list(dict.fromkeys(node.column for node in self.nodes if node.column))
        features = tuple(map(self._feature, names))
        nodes = [Node(np.array(node.counts)) for node in self.nodes]
        children = children_of([node.branches for node in self.nodes])
        for node, stored, below in zip(nodes, self.nodes, children, strict=True):
            if stored.column:
                feature, cut = features[position := names.index(stored.column)], None
                if isinstance(feature, NumericFeature):
                    cut = feature.edges.tolist().index(stored.threshold)
                node.split, node.children = Split(position, cut), [nodes[k] for k in below]
        return Tree(Schema(features, self.label, self.classes), nodes[0])

    def _feature(self, name: str) -> Feature:
        if name in self.categories:
            return NominalFeature(name, self.categories[name])
        thresholds = [node.threshold for node in self.nodes if node.column == name]
        return NumericFeature(name, np.unique(np.array(thresholds, np.float64)))
