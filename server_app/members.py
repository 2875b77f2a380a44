"""The clients with tables, on this machine or their own, as the life cycle's tasks reach them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from flwr.serverapp import Grid

from fedunlearn.console import Console
from fedunlearn.errors import FedunlearnError, InputError
from fedunlearn.member import holding
from fedunlearn.member.site import end_task
from fedunlearn.settings import StoreSettings
from fedunlearn.steps import Parcel, Step
from fedunlearn.store.checkpoints import Checkpoints
from fedunlearn.store.manifest import CHECKPOINTS, Manifest
from fedunlearn.store.standing import bound_keys
from fedunlearn.tables.agreement import Agreement, agree
from fedunlearn.tables.columns import Columns
from fedunlearn.tables.findings import refusal
from fedunlearn.tables.schema import Schema
from fedunlearn.tables.survey import Survey
from fedunlearn.versions import library_versions
from fedunlearn.vocabulary import Marks, Provenance
from strategies.federation import Call, Federation
from strategies.job import Job
from strategies.roster import Roster
from strategies.seating import Seating


class Members:
    """`sources` says what each client that has been asked had, when the task began.

    A client without `marks` goes by all the erasures that it has filed by then.
    """

    def __init__(
        self,
        grid: Grid,
        seating: Seating,
        settings: StoreSettings,
        columns: Columns,
        console: Console,
        marks: Mapping[str, Marks] | None = None,
    ) -> None:
        self.settings, self.columns = settings, columns
        self.sources: dict[str, Provenance] = {}
        self.federation = Federation(grid, seating, settings.timeout, console, settings.seed)
        self.federation.marks, self.console = dict(marks or {}), console
        self.for_a_model = False
        self.brief(None)

    def brief(self, schema: Schema | None) -> None:
        """Have the clients read their tables by this schema from now on."""
        backbone, device = self.settings.backbone, self.settings.device
        briefing = holding.Briefing(
            columns=self.columns,
            backbone=backbone,
            device=device,
            agreed=schema,
            for_a_model=self.for_a_model,
        )
        self.federation.briefing = briefing.model_dump_json()

    def survey(self, clients: Sequence[str]) -> tuple[dict[str, Survey], Agreement]:
        self.brief(None)
        replies = self._begin(holding.survey, clients)
        surveys = {name: Survey.model_validate(own["survey"]) for name, own in replies.items()}
        return surveys, agree(surveys)

    def job_on(self, agreement: Agreement) -> Job:
        """A job for a new model. It knows only of the clients that were surveyed."""
        if agreement.findings.problems:
            raise refusal(agreement.findings.problems)
        self.console.notes(agreement.findings.notes)
        owners: dict[str, str] = {}
        for name, source in self.sources.items():
            if (first := owners.setdefault(source.tables, name)) != name:
                self.console.note(f"note: {first} and {name} have the very same tables")
        self.brief(agreement.schema)
        return self._job(agreement.schema, {n: own["train"] for n, own in agreement.parts.items()})

    def job_as_before(self, schema: Schema, clients: Sequence[str]) -> Job:
        """A job on the current model, for which the clients' tables must still fit its schema."""
        self.brief(schema)
        replies = self._begin(holding.count_examples, clients)
        sizes = {name: own["examples"] for name, own in replies.items()}
        if not any(sizes.values()):
            raise InputError(f"{', '.join(clients)}: no labelled nodes to train on.")
        return self._job(schema, sizes)

    def require_leavers(self, schema: Schema, leavers: Sequence[str]) -> dict[str, Parcel]:
        """Have them count their nodes. They cache nothing, since none would purge it."""
        self.brief(schema)
        return self.federation.ask(Call(holding.count_examples, leavers))

    def require_online(self, clients: Sequence[str]) -> None:
        """Without waiting, for those that are known to be off."""
        seating = self.federation.seating
        unseated = sorted(set(clients) - set(seating.find(clients)))
        if unseated and (why := seating.explain(unseated)):
            raise FedunlearnError(f"{', '.join(unseated)}: {why}.")

    def binding(self, manifest: Manifest, names: Sequence[str]) -> Manifest:
        """In a deployment, record the keys that these members were found by."""
        if not isinstance(roster := self.federation.seating, Roster):
            return manifest
        keys = {name: roster.keys.get(name, "") for name in names}
        known = bound_keys(manifest.ledger)
        for name in self.sources:
            if known.get(name) != keys[name]:
                self.console.note(f"{name} is bound to {keys[name] or 'its name alone'}")
        return manifest.binding(keys)

    def dismiss(self, clients: Sequence[str]) -> None:
        self.federation.ask(Call(end_task, clients))

    def save_rounds_in(self, store: Path, **work: object) -> None:
        """From now on. They serve a later run with the same tables, settings and `work`."""
        federation = self.federation
        work |= {
            "sources": {name: source.model_dump() for name, source in self.sources.items()},
            "briefing": federation.briefing,
            "settings": self.settings.as_json() | {"timeout": None},
            "versions": library_versions(),
        }
        federation.checkpoints = Checkpoints(store / CHECKPOINTS, work)
        if federation.checkpoints.drop_others():
            self.console.note(
                "note: the members, their tables or the settings have changed since the rounds "
                "that were saved, so the work starts again."
            )

    def _begin(self, step: Step, clients: Sequence[str]) -> dict[str, Mapping[str, Any]]:
        """Every later order holds these clients to the tables that they have now."""
        fingerprints = self.federation.fingerprints
        fingerprints.clear()
        replies = self.federation.ask(Call(step, clients))
        self.sources = {n: Provenance(**reply.values["source"]) for n, reply in replies.items()}
        fingerprints |= {name: source.tables for name, source in self.sources.items()}
        for name, source in self.sources.items():
            self.federation.marks.setdefault(name, Marks(source.mark, source.mark))
        return {name: reply.values for name, reply in replies.items()}

    def _job(self, schema: Schema, sizes: Mapping[str, int]) -> Job:
        classes, weights = len(schema.classes), schema.class_weights or ()
        return Job(
            self.federation,
            self.settings,
            schema.features,
            classes,
            sizes,
            has_categories=bool(schema.categories),
            class_weights=weights,
            keeps_lowest_loss=classes == 2 or bool(weights),
        )
