"""Making the model that answers the recorded requests, and landing it in the store."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedunlearn.audit.figures import Audit
from fedunlearn.catalog import HISTORIES
from fedunlearn.errors import with_remedy
from fedunlearn.steps import Parcel
from fedunlearn.store.ledger import NewModel, Served
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.tensors import Histories, Model
from fedunlearn.store.writer import Writer
from fedunlearn.tables.agreement import Agreement, absent_columns
from server_app.members import Members
from server_app.requests import Work
from strategies.auditing import Before, audit
from strategies.job import Job
from strategies.method import Past
from strategies.recovery import recover


@dataclass(frozen=True)
class Service:
    """`leavers` has their replies from before the request was recorded, if they were asked."""

    work: Work
    members: Members
    manifest: Manifest
    old: Model
    histories: Histories
    leavers: Mapping[str, Parcel]

    def run(self, writer: Writer) -> None:
        work, members, remaining = self.work, self.members, self.work.request.remaining
        members.for_a_model = True
        with members.federation.meter() as cost:
            if work.plan.guarantee == "exact":
                # Nothing old is handed over, so no method can leak it: not even the schema.
                agreement = self.agree()
                schema, job, past = agreement.schema, members.job_on(agreement), Past({}, {})
                columns, start = work.columns.fixed_to(agreement.read), None
                for note in self.changes(agreement):
                    self.members.federation.console.note(f"note: {note}")
            else:
                schema, past = self.old.schema, Past(self.old.weights, self.histories)
                job, columns = members.job_as_before(schema, remaining), work.columns
                start = [self.old.sha256, work.plan.leavers, work.request.holders]
            members.save_rounds_in(writer.path, method=work.plan.method, start=start)
            outcome = work.method.run(job, work.request, past)
        model = Model(outcome.model, work.settings.backbone, schema)
        found = self._audit(job, model) if work.plan.audit else None
        entry = Served(
            **members.describe(model, columns, cost),
            clients=remaining,
            absent=work.plan.absent,
            **members.hand_over(writer, model, remaining, columns, approximate=bool(start)),
            requests=[entry.id for entry in work.entries],
            method=work.plan.method,
            guarantee=work.plan.guarantee,
            details=dict(outcome.details),
            audit=found,
        )
        concerned = {*work.plan.leavers, *(erasure.client for erasure in work.plan.erasures)}
        still_kept = {
            name: {owner: own for owner, own in records.items() if owner not in concerned}
            for name, records in past.kept.items()
            if HISTORIES.load(name).outlives_request
        }
        place = work.entries[-1].model_dump(include={"federation", "superlink"})
        writer.land(entry, model, still_kept, columns=columns, **place)
        if found:
            self.members.federation.console.note(f"Audit: {found.verdict}. {found.meaning}")

    def _audit(self, job: Job, model: Model) -> Audit:
        """The model is final by now, so nothing that is measured can reach it."""
        old, request = self.old, self.work.request
        with with_remedy("That was in the audit. --no-audit goes on without one."):
            self.members.brief(old.schema)
            before = Before(
                old.weights, recover(job, request, old.weights), old.schema.model_dump_json()
            )
            self.members.brief(model.schema)
            (found,) = audit(job, request, before, [model.weights], model.schema.model_dump_json())
        models = [entry for entry in self.manifest.ledger if isinstance(entry, NewModel)]
        then = {name: own.tables for entry in models for name, own in entry.sources.items()}
        now = {name: reply.values["source"]["tables"] for name, reply in self.leavers.items()}
        now |= {name: self.members.sources[name].tables for name in request.holders}
        changed = [name for name, tables in now.items() if then.get(name, tables) != tables]
        return found.model_copy(update={"changed": changed})

    def agree(self) -> Agreement:
        surveys, agreement = self.members.survey(self.work.request.remaining)
        columns = self.work.columns.keyed()
        expected = [key for key in columns.only or () if key not in columns.ignore]
        for key in absent_columns(surveys, expected):
            agreement.findings.refuse(
                f"column '{key}'",
                f"no client has it any more. Put it back, or give --ignore-column {key}.",
            )
        return agreement

    def changes(self, agreement: Agreement) -> list[str]:
        changes = agreement.schema.changes_since(self.old.schema)
        if agreement.unread:
            names = ", ".join(agreement.unread)
            changes.append(f"Left unread: {names}. A new column is used only with --keep-column.")
        return changes
