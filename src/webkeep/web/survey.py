"""A survey of mobile versions: one page that needs no other file."""

from collections import Counter
from collections.abc import Sequence

from webkeep.mobile.survey import shares_of
from webkeep.model import clock
from webkeep.model.verdict import Verdict
from webkeep.web.render import fill, own_style


def survey_page(verdicts: Sequence[Verdict]) -> str:
    return fill(
        "survey.html",
        style=own_style(),
        now=clock.now(),
        total=len(verdicts),
        charts=shares_of(verdicts),
        errors=Counter(
            each.evidence.partition(" (")[0] for each in verdicts if not each.method
        ).most_common(),
    )
