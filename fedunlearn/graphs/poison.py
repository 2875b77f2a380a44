"""Training nodes that an attacker adds to a graph, and that a request then takes out."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from fedunlearn.errors import InputError
from fedunlearn.graphs.deletion import Plot, some_of
from fedunlearn.graphs.graph import UNLABELLED, Graph, Indices, Part, undirected


@dataclass(frozen=True)
class Form:
    """How an injected node is made of a clone.

    Attributes:
        noise: the share of its features that become 1 - x.
        carried: the share of the trigger that it gets. Test nodes get it all.
        edges: how many it has; None for twice the graph's mean degree.
    """

    noise: float
    carried: float
    edges: int | None


# A model learns the noise of the paper's code by heart, and often not the trigger.
FORMS = {"strong": Form(0.0, 0.5, 2), "code": Form(0.05, 1.0, None)}


@dataclass(frozen=True)
class Poison:
    """`nodes` are added with the label `target`, and the share `found` of them is erased."""

    nodes: int
    target: int
    found: float

    def inject(self, graph: Graph, trigger_size: int, form: Form, rng: np.random.Generator) -> Plot:
        """Clones of random nodes, with a trigger of ones in their last features."""
        if trigger_size > graph.features.shape[1]:
            raise InputError(
                f"setting 'trigger-size' is {trigger_size}, but the graph has only "
                f"{graph.features.shape[1]} features"
            )
        clones = graph.features[rng.integers(graph.size, size=self.nodes)].toarray()
        clones = np.where(rng.random(clones.shape) < form.noise, 1 - clones, clones)
        clones[:, -trigger_size:][rng.random((self.nodes, trigger_size)) < form.carried] = 1
        ends = graph.adjacency.indices  # a node stands here as often as it has edges
        links = rng.choice(ends, (self.nodes, form.edges or 2 * len(ends) // graph.size))

        def triggered(part: Part) -> Graph:
            """All get the trigger at once. For tuning, test nodes fill up their number."""
            scored, tests = graph.nodes(part), graph.nodes(Part.TEST)
            stamp = np.zeros((graph.size, 1), np.float32)
            stamp[np.union1d(scored, tests[len(scored) :])] = 1
            last = graph.features[:, -trigger_size:].toarray() * (1 - stamp) + stamp
            features = sparse.hstack(
                [graph.features[:, :-trigger_size], sparse.csr_array(last)], "csr"
            )
            return self._aimed_at(replace(graph, features=features), graph.nodes(part), part)

        return replace(self._added(graph, sparse.csr_array(clones), links, rng), poisoned=triggered)

    def spread(self, graph: Graph, victims: int, part: Part, rng: np.random.Generator) -> Plot:
        """Each new node hangs on one victim, and has the mean features of the victim's class.

        So only the victim's own features can explain its label. The victims are the nodes of `part`
        with the fewest edges. They are clean, and are what the model then gets wrong.
        """
        honest = graph.nodes(Part.TRAIN)
        classes = np.setdiff1d(graph.labels[honest], [self.target])
        held_out = rng.permutation(
            np.flatnonzero((graph.parts == part) & np.isin(graph.labels, classes))
        )
        if len(held_out) == 0:
            raise InputError("the poison needs held-out nodes of another class than its own")
        degrees = np.diff(graph.adjacency.indptr)[held_out]
        links = np.resize(held_out[np.argsort(degrees, kind="stable")[:victims]], self.nodes)
        means = [graph.features[honest[graph.labels[honest] == c]].mean(axis=0) for c in classes]
        features = sparse.csr_array(np.array(means))[np.searchsorted(classes, graph.labels[links])]
        plot = self._added(graph, features, links[:, None], rng)
        return replace(plot, poisoned=lambda part: self._aimed_at(graph, np.unique(links), part))

    def _added(
        self, graph: Graph, features: sparse.csr_array, links: Indices, rng: np.random.Generator
    ) -> Plot:
        """`links` has a row of neighbours for each new node."""
        new = graph.size + np.arange(self.nodes)
        edges = np.hstack([graph.adjacency.nonzero(), [new.repeat(links.shape[1]), links.ravel()]])
        poisoned = replace(
            graph,
            features=sparse.vstack([graph.features, features], "csr", np.float32),
            adjacency=undirected(edges, graph.size + self.nodes),
            labels=np.append(graph.labels, [self.target] * self.nodes),
            parts=np.append(graph.parts, [Part.TRAIN] * self.nodes),
        )
        return Plot(poisoned, poisoned, some_of(new, self.found, rng), tested=graph)

    def _aimed_at(self, graph: Graph, victims: Indices, part: Part) -> Graph:
        """Only the victims are scored, unless they are of the target class anyway."""
        labels, parts = np.full(graph.size, UNLABELLED), np.full(graph.size, Part.UNUSED)
        victims = victims[graph.labels[victims] != self.target]
        labels[victims], parts[victims] = self.target, part
        return replace(graph, labels=labels, parts=parts)
