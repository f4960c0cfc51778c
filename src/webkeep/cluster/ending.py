"""Ends a run: on one node when all have stored their part of it, or from outside if no node is left."""

from webkeep.archive.archive import Archive
from webkeep.archive.shared import SharedFolder
from webkeep.cluster.notes import Notes
from webkeep.cluster.runs import RunRecord, Runs, Stage
from webkeep.crawl.fetching.substitutes import list_substitutes
from webkeep.crawl.late_secrets import LateSecrets
from webkeep.crawl.state.facts import EVERYONE, SecretSeen
from webkeep.frontier.history import CrawlRecord, History
from webkeep.policy.masking import SecretKind


def end_run(archive: Archive, run: RunRecord) -> str | None:
    """Returns why its crawl is incomplete, if it is."""
    crawl = History(archive.catalog).numbered(run.crawl_id)
    list_substitutes(archive, crawl, is_signed_in=crawl.may_have_credentials)
    late = _save_late_secrets(archive, run, crawl)
    reason = Runs(archive.catalog).end(run)
    late.mask()
    return reason


def stop_for_good(archive: Archive, run: RunRecord, reason: str) -> None:
    """With its later rounds. The nodes wind it down, and if none answers, it ends here."""
    runs = Runs(archive.catalog)
    runs.cancel_later_rounds(run)
    runs.stop(run, reason)
    if run.stage is not Stage.ENDED and all(each.health == "silent" for each in runs.members()):
        runs.dismiss_silent_members()
        crawl = History(archive.catalog).numbered(run.crawl_id)
        if crawl.may_have_credentials:  # Otherwise it can end while the store is down.
            _save_late_secrets(archive, run, crawl)
        runs.end(run._replace(stopped_by=run.stopped_by or reason))


def _save_late_secrets(archive: Archive, run: RunRecord, crawl: CrawlRecord) -> LateSecrets:
    """Before the run ends, which deletes the notes that name them."""
    assert isinstance(archive.folder, SharedFolder)
    notes = Notes(archive.catalog, run.id, archive.folder.cluster_key).news([EVERYONE])
    seen = (SecretSeen(**note.value) for note in notes if note.kind == SecretSeen.__name__)
    late = LateSecrets(archive, crawl)
    late.add(each.value for each in seen if each.kind == SecretKind.TOKEN)
    late.save(at_once=True)
    return late
