"""Making the model that answers the recorded requests or an update, and landing it in the store."""

from collections.abc import Mapping
from dataclasses import dataclass

from fedunlearn.audit.figures import Audit
from fedunlearn.catalog import HISTORIES
from fedunlearn.engines.processes import under_superlink_with_database
from fedunlearn.errors import with_remedy
from fedunlearn.steps import Parcel
from fedunlearn.store.ledger import Served, Updating
from fedunlearn.store.manifest import Manifest
from fedunlearn.store.plan import changed_tables
from fedunlearn.store.tensors import Histories, Model
from fedunlearn.store.writer import Writer
from fedunlearn.tables.agreement import Agreement, absent_columns, check_learnable
from fedunlearn.vocabulary import Provenance
from server_app.delivery import deliver
from server_app.members import Members
from server_app.work import Work
from strategies.auditing import Before, audit
from strategies.choosing import threshold_for
from strategies.history import WatchedTraining
from strategies.job import Job
from strategies.method import Outcome, Past, histories_to_keep
from strategies.recovery import recover

DATABASE = (
    "warning: this SuperLink has a --database, whose files still hold old models. Stop it, delete "
    "them, and run it without one."
)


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
        work, plan, members = self.work, self.work.plan, self.members
        members.for_a_model = True
        with members.federation.meter() as cost:
            if plan.guarantee == "exact":
                # Nothing old is handed over, so no method can leak it: not even the schema.
                agreement = self.agree()
                schema, job, past = agreement.schema, members.job_on(agreement), Past({}, {})
                columns, start = work.columns.fixed_to(agreement.read), None
                members.console.notes(self.changes(agreement))
            else:
                schema, past = self.old.schema, Past(self.old.weights, self.histories)
                job, columns = members.job_as_before(schema, plan.remaining), work.columns
                start = [self.old.sha256, plan.leavers, work.request.holders]
            members.console.notes(changed_tables(self.changed))
            members.save_rounds_in(writer.path, method=plan.method, start=start)
            outcome, kept = self._train(writer, job) if plan.is_update else self._serve(job, past)
            threshold = threshold_for(job, plan.remaining, outcome.model)

        model = Model(outcome.model, work.settings.backbone, schema, threshold)
        found = self._audit(job, model) if plan.audit else None
        quality, made = deliver(
            members, writer, model, plan.remaining, columns, cost, approximate=bool(start)
        )
        entry = Served(
            **made,
            event="updated" if plan.is_update else "served",
            absent=plan.absent,
            joiners=plan.joiners,
            requests=[entry.id for entry in work.entries],
            method=plan.method,
            guarantee=plan.guarantee,
            details=dict(outcome.details),
            audit=found,
        )
        settings = entry.settings if plan.is_update else self.manifest.settings
        changes = {"columns": columns, "quality": quality, "settings": settings, **work.place}
        writer.land(entry, model, kept, **changes)
        if plan.is_update:
            members.console.note("The model is updated.")
        if plan.subject:
            members.console.note(f"Forgotten: {plan.subject}. That was {plan.guarantee}.")
        if found:
            members.console.note(f"Audit: {found.verdict}. {found.meaning}")
        if not work.place["federation"] and under_superlink_with_database():
            members.console.note(DATABASE)

    def _serve(self, job: Job, past: Past) -> tuple[Outcome, Histories]:
        """Also return what may still be kept of the histories."""
        plan = self.work.plan
        concerned = {*plan.leavers, *(erasure.client for erasure in plan.erasures)}
        return self.work.method.serve(plan.method, job, self.work.request, past), {
            name: {owner: own for owner, own in records.items() if owner not in concerned}
            for name, records in past.kept.items()
            if HISTORIES.load(name).outlives_request
        }

    def _train(self, writer: Writer, job: Job) -> tuple[Outcome, Histories]:
        """As `retrain` does, but with the histories that the settings keep."""
        plan, kinds = self.work.plan, histories_to_keep(self.work.settings)
        manifest = self.members.binding(writer.manifest, plan.remaining)
        writer.commit(manifest.adding(Updating(joiners=plan.joiners)))
        trained = WatchedTraining(job, plan.remaining, kinds)
        return Outcome(trained.model), trained.kept(job, kinds).records

    def _audit(self, job: Job, model: Model) -> Audit:
        """The model is final by now, so nothing that is measured can reach it."""
        old, request = self.old, self.work.request
        with with_remedy("That was in the audit. `forget --resume --no-audit` goes without one."):
            self.members.brief(old.schema)
            before = Before(
                old.weights, recover(job, request, old.weights), old.schema.model_dump_json()
            )
            self.members.brief(model.schema)
            (found,) = audit(job, request, before, [model.weights], model.schema.model_dump_json())

        now = {name: Provenance(**reply.values["source"]) for name, reply in self.leavers.items()}
        now |= {name: self.members.sources[name] for name in request.holders}
        return found.model_copy(update={"changed": self.manifest.changed(now)})

    def agree(self) -> Agreement:
        surveys, agreement = self.members.survey(self.work.request.remaining)
        columns = self.work.columns.keyed()
        expected = [key for key in columns.only or () if key not in columns.ignore]
        for key in absent_columns(surveys, expected):
            agreement.findings.refuse(
                f"column '{key}'",
                f"no client has it any more. Put it back, or give --ignore-column {key}.",
            )
        if self.work.plan.is_update:
            check_learnable(agreement)
        return agreement

    @property
    def changed(self) -> list[str]:
        """The members with other tables than for the last model, once they have been asked."""
        changed = self.manifest.changed(self.members.sources)
        return [name for name in changed if name not in self.work.plan.joiners]

    def changes(self, agreement: Agreement) -> list[str]:
        changes = agreement.schema.changes_since(self.old.schema)
        if agreement.unread and (self.changed or self.work.plan.joiners):
            names = ", ".join(agreement.unread)
            changes.append(f"Left unread: {names}. If one is new, --keep-column brings it in.")
        if self.work.plan.is_update and not self.changed:
            changes.append("No member's tables have changed since the last model.")
        tested = self.manifest.models[-1].tested
        for name in sorted(set(self.changed).intersection(tested, agreement.parts)):
            if 2 * (now := agreement.parts[name]["test"]) < (before := tested[name].nodes):
                changes.append(
                    f"{name} is down from {before:,} test nodes to {now:,}. Is its export whole?"
                )
        return changes
