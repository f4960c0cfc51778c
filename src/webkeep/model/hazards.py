"""Why a request is held back, in the words of the crawl's reports."""

from enum import StrEnum


class Hazard(StrEnum):
    LOGS_OUT = "it would log out"
    DELETES = "it would delete something"
    ACTS = "it would act in the reader's name"
    EDITS = "it would open an edit form"
    HAS_TOKEN = "it carries an action token"
    CHANGES = "its method would change something"
    FORM = "it would submit a POST form"
    UNPROVEN_POST = "a POST with no sign that it only reads"
