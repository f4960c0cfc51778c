"""What one node does for a run when all have stored their part of it."""

from webkeep.cluster.archive import SharedArchive
from webkeep.cluster.notes import Notes
from webkeep.cluster.runs import RunRecord, Runs
from webkeep.crawl.fetching.substitutes import list_substitutes
from webkeep.crawl.late_secrets import LateSecrets
from webkeep.crawl.state.facts import EVERYONE, SecretSeen
from webkeep.frontier.history import History
from webkeep.policy.masking import SecretKind


def end_run(archive: SharedArchive, run: RunRecord) -> str | None:
    """Returns why its crawl is incomplete, if it is."""
    crawl = History(archive.catalog).numbered(run.crawl_id)
    list_substitutes(archive, crawl, is_signed_in=not crawl.settings)
    notes = Notes(archive.catalog, run.id, archive.folder.cluster_key).news([EVERYONE])
    seen = (SecretSeen(**note.value) for note in notes if note.kind == SecretSeen.__name__)
    late = LateSecrets(archive, crawl)
    late.add(each.value for each in seen if each.kind == SecretKind.TOKEN)
    late.save(at_once=True)
    reason = Runs(archive.catalog).end(run)
    late.mask()
    return reason
